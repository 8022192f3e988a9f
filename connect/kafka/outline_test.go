package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func outline(t testing.TB, s *Source, want []reel.Range, records int) (string, error) {
	b := new(reel.Batch)
	b.Reset(reel.Limits{Records: records, RangesOnly: true})
	got, err := s.Read(t.Context(), want, b)
	if len(b.Records) > 0 {
		t.Errorf("%d records were added", len(b.Records))
	}
	var ranges []string
	for _, r := range got {
		ranges = append(ranges, fmt.Sprintf("%s-%s=%d", r.From, r.Until, r.Count))
	}
	return strings.Join(ranges, " "), err
}

func wantOutline(t testing.TB, s *Source, want []reel.Range, records int, ranges string) {
	t.Helper()
	got, err := outline(t, s, want, records)
	if must(t, err); got != ranges {
		t.Errorf("got the ranges %q, want %q", got, ranges)
	}
}

func TestOutlineSharesAStepAndStopsAtAnOpenTransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(2)
		b.produce(texts(topic, 0, strings.Split("abcdefghijkl", "")...)...)
		b.produce(texts(topic, 1, "m", "n", "o", "p")...)
		end := b.begin(testenv.Name(t), texts(topic, 1, "open")...)
		defer end(kgo.TryAbort)
		s, both := b.source(topic, SourceOptions{}), append(span(topic+"/0", "0", ""), span(topic+"/1", "0", "")...)
		wantOutline(t, s, both, 4, "0-3=3 0-1=1")
		wantOutline(t, s, both, 100, "0-12=12 0-4=4")
	})
}

func TestOutlineRefusesOffsetsOutsideTheLog(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		b.produce(texts(topic, 0, "a", "b", "c", "d")...)
		var cut kadm.Offsets
		cut.AddOffset(topic, 0, 2, -1)
		_, err := b.admin().DeleteRecords(t.Context(), cut)
		must(t, err)
		s := b.source(topic, SourceOptions{})
		_, err = outline(t, s, span(topic+"/0", "1", ""), 10)
		wantError(t, err, true, "reel rewind --skip-lost")
		_, err = outline(t, s, span(topic+"/0", "2", "9"), 10)
		wantError(t, err, true, "beyond the log's end at 4")
	})
}

func TestOutlineCountsWhatCompactionLeft(t *testing.T) {
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic := b.configured("cleanup.policy", "compact")
	for _, key := range []string{"a", "b", "b", "c"} {
		b.produce(&kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(key)})
	}
	cluster.Compact()
	wantOutline(t, b.source(topic, SourceOptions{}), span(topic+"/0", "0", "4"), 10, "0-4=3")
}
