package kafka

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/reel/reel"
)

func TestArrangingChangesNoRecord(t *testing.T) {
	data := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Just([]byte{}),
		rapid.SliceOfN(rapid.Byte(), 1, 8), rapid.SliceOfN(rapid.Byte(), 250, 270))
	record := rapid.Custom(func(t *rapid.T) reel.Record {
		r := reel.Record{Key: data.Draw(t, "key"), Value: data.Draw(t, "value")}
		for range rapid.IntRange(0, 2).Draw(t, "headers") {
			r.Headers = append(r.Headers, reel.Header{Key: "h", Value: data.Draw(t, "header")})
		}
		return r
	})
	b := fakeBroker(t)
	var sized []*topic
	for _, partitions := range []int{3, 1, 7} {
		name := b.topic(partitions)
		found, err := b.source(name, SourceOptions{}).lookUp(t.Context())
		must(t, err)
		sized = append(sized, &topic{name: name, Topic: found[name]})
	}
	rapid.Check(t, func(t *rapid.T) {
		var a arranger
		topics := sized[:rapid.IntRange(1, len(sized)).Draw(t, "topics")]
		for _, step := range rapid.SliceOfN(rapid.SliceOfN(record, 0, 30), 1, 4).Draw(t, "steps") {
			var produced []*kgo.Record
			var shapeOf []*shape
			for i := range step {
				step[i].Time = time.UnixMilli(int64(i)) // by which it is known
				shapeOf = append(shapeOf, &shape{topic: rapid.SampledFrom(topics).Draw(t, "topic")})
			}
			if a.each(step, shapeOf, topics, func(r *kgo.Record) { produced = append(produced, r) }); len(produced) != len(step) {
				t.Fatalf("%d records became %d", len(step), len(produced))
			}
			// Compared only now, so that one record cannot overwrite another unseen.
			last := map[string]int64{} // by partition
			for _, r := range produced {
				i, place := r.Timestamp.UnixMilli(), fmt.Sprint(r.Topic, "/", r.Partition)
				if before, ok := last[place]; ok && before >= i {
					t.Fatalf("in %s, record %d comes after %d", place, i, before)
				}
				last[place] = i
				got := reel.Record{Key: r.Key, Value: r.Value, Time: r.Timestamp}
				for _, h := range r.Headers {
					got.Headers = append(got.Headers, reel.Header(h))
				}
				if r.Topic != shapeOf[i].topic.name || !reflect.DeepEqual(got, step[i]) {
					t.Fatalf("record %d became %+v, want %+v", i, r, step[i])
				}
			}
		}
	})
}
