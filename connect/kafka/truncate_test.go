package kafka

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func truncateOf(s *reel.Schema) reel.Record { return reel.Record{Op: reel.OpTruncate, Schema: s} }

// eras spells records as the sets of keys between the truncates.
func eras(records []reel.Record) (text string) {
	keys := map[string]bool{}
	for _, r := range append(slices.Clip(records), truncateOf(nil)) {
		if r.Op != reel.OpTruncate {
			keys[string(r.Key)] = true
			continue
		}
		text += fmt.Sprintf("%v %s%s%s| ", slices.Sorted(maps.Keys(keys)), r.Table(), r.Key, r.Value)
		clear(keys)
	}
	return text
}

// aroundATruncate returns a topic of three partitions with rows in each, before a truncate and after it.
func aroundATruncate(t *testing.T, b broker) (topic string, s *Sink, m reel.Mark) {
	topic = b.topic(3)
	s, m = b.begun(topic, SinkOptions{})
	var records []reel.Record
	for id := range 40 {
		records = append(records, row(typed("t"), id))
	}
	write(t, s, &m, slices.Insert(records, 20, truncateOf(typed("t")))...)
	return topic, s, m
}

func TestTruncateComesOnceAndInItsPlace(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, random := b.topic(3), rand.New(rand.NewPCG(1, 2))
		s, m := b.begun(topic, SinkOptions{})
		var written []reel.Record
		for range 4 {
			var records []reel.Record
			for range 25 {
				if records = append(records, row(typed("t"), len(written)+len(records))); random.IntN(6) == 0 {
					records[len(records)-1] = truncateOf(typed("t"))
				}
			}
			write(t, s, &m, records...)
			written = append(written, records...)
		}
		for _, size := range []int{1, 7, 1000} {
			source, again := b.source(topic, SourceOptions{}), b.source(topic, SourceOptions{})
			want, err := source.Bounds(t.Context())
			must(t, err)
			if size == 7 {
				for i := range want {
					want[i].Until = ""
				}
			}
			var read []reel.Record
			for len(read) < len(written) {
				batch := new(reel.Batch)
				batch.Reset(reel.Limits{Records: size})
				got, err := source.Read(t.Context(), want, batch)
				if must(t, err); len(got) == 0 {
					t.Fatalf("in steps of %d, reading ends after %d records", size, len(read))
				}
				advance(want, got)
				read = append(read, batch.Records...)
				// Another source, as after a restart, accepts the witnesses and finds the same step.
				ends := slices.Clone(got)
				for i := range ends {
					ends[i].From = ends[i].Until
				}
				_, err = again.Measure(t.Context(), ends)
				must(t, err)
				if replayed := readAll(t, again, got, reel.Limits{}); eras(replayed) != eras(batch.Records) {
					t.Fatalf("a step had %s, and read again %s", eras(batch.Records), eras(replayed))
				}
			}
			if len(read) != len(written) || eras(read) != eras(written) {
				t.Errorf("in steps of %d, read %s, want %s", size, eras(read), eras(written))
			}
		}
	})
}

func TestCompactionKeepsATruncate(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	_, err := b.admin().CreateTopic(t.Context(), 2, 1, map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new("0")}, "t")
	must(t, err)
	s, m := b.begun("t", SinkOptions{})
	for _, r := range []reel.Record{row(typed("t"), 1), row(typed("t"), 2), truncateOf(typed("t")), truncateOf(typed("t")), row(typed("t"), 1), row(typed("t"), 3)} {
		write(t, s, &m, r)
	}
	cluster.Compact()
	if read := b.all("t"); eras(read) != "[2] t| [] t| [1 3] | " || read[0].Schema != typed("t") {
		t.Errorf("read %s", eras(read))
	}
}

func TestTruncateThatCannotBeHeldStopsTheSource(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, _, _ := aroundATruncate(t, b)
		for cause, change := range map[string]func(*Source, []reel.Range) []reel.Range{
			"began past it": func(_ *Source, all []reel.Range) []reel.Range {
				end, _ := all[1].Until.Int()
				all[1].From, all[1].Until = reel.IntPosition(end-2), ""
				return all
			},
			"does not have it": func(_ *Source, all []reel.Range) []reel.Range { all[1].Until = "1"; return all },
			"only 2 of its 3":  func(_ *Source, all []reel.Range) []reel.Range { return all[:2] },
			"other workers": func(s *Source, all []reel.Range) []reel.Range {
				s.member = newMember(s.client, "unused", s.names)
				return all[:1]
			},
		} {
			source := b.source(topic, SourceOptions{})
			all, err := source.Bounds(t.Context())
			must(t, err)
			wantError(t, follow(t, source, change(source, all)), true, cause, `table "t"`, "skip_truncates")
		}
		if read := readAll(t, b.source(topic, SourceOptions{SkipTruncates: true}), nil, reel.Limits{}); len(read) != 40 || strings.Count(eras(read), "|") != 1 {
			t.Errorf("skipping, read %s", eras(read))
		}
	})
}

func TestTruncateAndNewPartitions(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, s, m := aroundATruncate(t, b)
		added, err := b.admin().CreatePartitions(t.Context(), 1, topic)
		must(t, err)
		must(t, added.Error())
		testenv.Eventually(t, "the new partition", func() bool {
			topics, err := s.client.Topics(t.Context(), topic)
			return err == nil && topics[topic].Size() == 4
		})
		b.produce(texts(topic, 3, "later")...)
		wantError(t, s.Write(t.Context(), &reel.Batch{Mark: m, Records: []reel.Record{truncateOf(typed("t"))}}), false, "now has 4 partitions")

		source := b.source(topic, SourceOptions{})
		all, err := source.Bounds(t.Context())
		must(t, err)
		all[3].From = "1"
		wantError(t, follow(t, source, all), true, "was added after it")

		// Another worker may have written the new partition's rows, while a redo has no others.
		source = b.source(topic, SourceOptions{})
		all, err = source.Bounds(t.Context())
		must(t, err)
		source.member = newMember(source.client, "unused", source.names)
		if read := readAll(t, source, slices.Clone(all[:3]), reel.Limits{}); len(read) != 41 {
			t.Errorf("read again, the step has %s", eras(read))
		}
		source.member.latest.partitions = []string{topic + "/0", topic + "/1", topic + "/2"}
		wantError(t, follow(t, source, all[:3]), true, "other workers")
	})
}

func TestChangesWithoutAKeyKeepTheirOrder(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	topic := b.topic(4)
	s, m := b.begun(topic, SinkOptions{})
	write(t, s, &m, slices.Repeat([]reel.Record{{Value: noise(40 << 10), Op: reel.OpInsert}}, 20)...)
	if read := b.all(topic); len(read) != 20 || slices.ContainsFunc(read, func(r reel.Record) bool { return r.Partition != topic+"/0" }) {
		t.Error("they lie in several partitions")
	}
}
