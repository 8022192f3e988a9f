package kafka

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// readToEnd returns the empty range at which a reader of a partition then stands.
func readToEnd(t testing.TB, s *Source, limits reel.Limits) reel.Range {
	t.Helper()
	want, err := s.Bounds(t.Context())
	must(t, err)
	b := new(reel.Batch)
	b.Reset(limits)
	got, err := s.Read(t.Context(), want, b)
	must(t, err)
	return reel.Range{Partition: got[0].Partition, From: got[0].Until, Until: got[0].Until, Witness: got[0].Witness}
}

// goOn gives a range to new sources in each way that a pipeline does.
func (b broker) goOn(topic string, at reel.Range, limits reel.Limits) (errs []error) {
	for _, until := range []reel.Position{at.From, ""} {
		at.Until = until
		_, measured := b.source(topic, SourceOptions{}).Measure(b.Context(), []reel.Range{at})
		batch := new(reel.Batch)
		batch.Reset(limits)
		_, read := b.source(topic, SourceOptions{}).Read(b.Context(), []reel.Range{at}, batch)
		errs = append(errs, measured, read)
	}
	return errs
}

func wantReplaced(t testing.TB, errs []error, parts ...string) {
	t.Helper()
	for _, err := range errs {
		if wantError(t, err, true, parts...); !errors.Is(err, reel.ErrChanged) || !errors.Is(err, reel.ErrRecordsGone) {
			t.Errorf("%v is not both ErrChanged and ErrRecordsGone", err)
		}
	}
}

func TestRestoredLogIsNoticed(t *testing.T) {
	t.Parallel()
	outlines := reel.Limits{RangesOnly: true}
	for name, c := range map[string]struct {
		limits reel.Limits
		// Leaders change this often after the backup, and after it is restored.
		before, after int
		grown         []string
		want          string
	}{
		"under a new leader":        {after: 1, grown: []string{"x", "y", "z"}, want: "cut back to offset 2"},
		"under the same epoch":      {grown: []string{"x", "y", "z"}, want: "offset 3 holds another record"},
		"still shorter":             {want: "2"},
		"outlined":                  {limits: outlines, after: 1, grown: []string{"x", "y", "z"}, want: "cut back to offset 2"},
		"outlined in a later epoch": {limits: outlines, before: 2, grown: []string{"x", "y", "z"}, want: "epoch has gone back"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			live, backup := t.TempDir(), t.TempDir()
			open := func(dir string, elections int) (broker, *kfake.Cluster) {
				url, cluster := testenv.FakeKafka(t, kfake.DataDir(dir))
				for range elections {
					cluster.ShufflePartitionLeaders()
				}
				return broker{t, url, true}, cluster
			}
			b, cluster := open(live, 0)
			must(t, cluster.CreateTopic("t", 1, nil))
			b.produce(texts("t", 0, "a", "b")...)
			cluster.Close()
			must(t, os.CopyFS(backup, os.DirFS(live)))

			b, _ = open(live, c.before)
			b.produce(texts("t", 0, "c", "d")...)
			at := readToEnd(t, b.source("t", SourceOptions{}), c.limits)
			must(t, errors.Join(b.goOn("t", at, c.limits)...))

			b, _ = open(backup, c.after)
			b.produce(texts("t", 0, c.grown...)...)
			wantReplaced(t, b.goOn("t", at, c.limits), "t/0 was read up to offset 4", c.want, "reel rewind --keep-output --to-step")
		})
	}
}

func TestWitnessOfAnEarlierTopicOfTheSameName(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		b.produce(texts(topic, 0, "a")...)
		at := readToEnd(t, b.source(topic, SourceOptions{}), reel.Limits{})
		b.recreate(topic)
		b.produce(texts(topic, 0, "a", "b")...)
		wantReplaced(t, b.goOn(topic, at, reel.Limits{}), "recreated", "reel reset --to-earliest")
	})
}

func TestWitnessOutlivesElectionsCompactionAndRetention(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t, kfake.NumBrokers(3))
	b := broker{t, url, true}
	for _, policy := range []string{"compact", "delete"} {
		for _, limits := range []reel.Limits{{}, {RangesOnly: true}} {
			topic := b.configured("cleanup.policy", policy)
			produce := func(keys ...string) {
				for _, key := range keys {
					b.produce(&kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("v")})
				}
			}
			produce("a", "b")
			cluster.ShufflePartitionLeaders()
			b.transact(kgo.TryAbort, &kgo.Record{Topic: topic, Key: []byte("c")})
			at := readToEnd(t, b.source(topic, SourceOptions{}), limits)
			events := []func(){cluster.ShufflePartitionLeaders, func() { produce("b", "d", "e") }, cluster.Compact}
			if policy == "delete" {
				events[2] = func() { must(t, cluster.DeleteRecords(topic, 0, 2)) }
				events = append(events, func() { must(t, cluster.DeleteRecords(topic, 0, 4)) })
			}
			for i, event := range events {
				event()
				if err := errors.Join(b.goOn(topic, at, limits)...); err != nil {
					t.Errorf("%s, %+v, after event %d: %v", policy, limits, i, err)
				}
			}
		}
	}
}

func TestBrokerWithoutLeaderEpochsIsStillRead(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.OffsetForLeaderEpoch), -1)
	url, _ := testenv.FakeKafka(t, kfake.MaxVersions(versions))
	b := broker{t, url, true}
	topic := b.topic(1)
	b.produce(texts(topic, 0, "a")...)
	must(t, errors.Join(b.goOn(topic, readToEnd(t, b.source(topic, SourceOptions{}), reel.Limits{}), reel.Limits{})...))
}

// An idle partition has had no batch since the start, by which a fetch could tell.
func TestRunningSourceChecksAgainAfterAnElection(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic := b.topic(1)
	b.produce(texts(topic, 0, "a", "b")...)
	at := readToEnd(t, b.source(topic, SourceOptions{}), reel.Limits{})
	at.Until = ""
	s := b.source(topic, SourceOptions{})
	_, err := s.Read(t.Context(), []reel.Range{at}, new(reel.Batch))
	must(t, err)
	cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		response := r.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}}}
		return response, nil, true
	})
	_, err = s.Read(t.Context(), []reel.Range{at}, new(reel.Batch))
	must(t, err) // it has not asked again
	cluster.ShufflePartitionLeaders()
	_, err = s.Read(t.Context(), []reel.Range{at}, new(reel.Batch))
	wantReplaced(t, []error{err}, "cut back to offset 1")
}

// A ledger may hold a position without a witness, which a run to the end must not take for "nothing new".
func TestPositionPastTheEndOfARun(t *testing.T) {
	b := fakeBroker(t)
	topic := b.topic(1)
	b.produce(texts(topic, 0, "a")...)
	s := b.source(topic, SourceOptions{})
	_, err := s.Read(t.Context(), span(topic+"/0", "1", "0"), new(reel.Batch))
	must(t, err)
	_, err = s.Read(t.Context(), span(topic+"/0", "5", "1"), new(reel.Batch))
	wantReplaced(t, []error{err}, "beyond the log's end at 1")
}

func TestWitnessFormat(t *testing.T) {
	w := witness{"AbCd-_01", 3, 41, checksum(time.UnixMilli(1), []byte("k"), []byte("v"))}
	if got := w.String(); got != "AbCd-_01 3 41 38ca9fd7" || parseWitness(got) != w {
		t.Errorf("got %q, which reads as %v", got, parseWitness(got))
	}
}
