package series

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/test/testenv"
)

func TestRecordsComeBackExact(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		at := time.Unix(0, 1).UTC()
		records := []reel.Record{
			{Time: time.Unix(0, 0).UTC(), Value: []byte{0, 255}},
			{Time: at},
			{Time: at, Value: []byte{}},
			{Time: at, Key: []byte{}},
			{Time: at, Headers: []reel.Header{{Key: "h", Value: []byte("1")}}},
			{Time: at, Headers: []reel.Header{{Key: "h", Value: []byte("2")}}},
			{Time: at.Add(999_998), Key: []byte("k"), Value: []byte("v")},
		}
		for n := range 4 { // each run adds one record that differs only a little
			w := r.backfill(BackfillOptions{})
			r.offer(w, records[min(n, 1)*(n+1):n+2])
			r.equal(strings.Contains(r.finish(w), "skipped 0"), "true")
		}
		live := r.recorder(RecordOptions{})
		r.offer(live, records[1:])
		r.equal(r.finish(live), "written 2, skipped 4, parked 0")
		r.equal(fmt.Sprintf("%#v", r.stored(r.mainLog())) == fmt.Sprintf("%#v", records), "true")
	})
}

func TestHeadersOfAPipelineAreNeitherShownNorCompared(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		r.create(r.name, 1, kafkaconn.KeepAnyTime())
		table, own := kgo.RecordHeader{Key: "reel-table", Value: []byte("t")}, kgo.RecordHeader{Key: "own", Value: []byte("x")}
		r.must(r.client.ProduceSync(r.Context(),
			&kgo.Record{Topic: r.name, Timestamp: second(1), Key: []byte("reel-truncate/A/1"), Value: []byte{},
				Headers: []kgo.RecordHeader{table, {Key: "reel-op", Value: []byte("truncate")}}},
			&kgo.Record{Topic: r.name, Timestamp: second(2), Value: []byte("a"), Headers: []kgo.RecordHeader{own, table}}).FirstErr())
		w := r.backfill(BackfillOptions{})
		r.offer(w, []reel.Record{{Time: second(2), Value: []byte("a"), Headers: []reel.Header{reel.Header(own)}}, {Time: second(3), Value: []byte("b")}})
		r.equal(r.finish(w), "written 1, skipped 1, parked 0")
		var read []string
		for record, err := range r.Read(r.Context(), Query{Logger: quiet}) {
			r.must(err)
			read = append(read, fmt.Sprintf("%s%s%s%s", record.Op, record.Key, record.Value, record.Headers))
		}
		r.equal(read, "[truncate[] a[{own x}] b[]]")
	})
}

func TestBadRecordIsRefusedAndTheRestKept(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		r.create(r.name, 1, map[string]string{"retention.ms": "-1", "message.timestamp.after.max.ms": "3600000", "max.message.bytes": "2000"})
		r.load("5")
		w := r.backfill(BackfillOptions{})
		r.offer(w, events("6 8"))
		for want, record := range map[string]reel.Record{
			"has no time":                    {},
			"before 1970":                    {Time: time.Unix(0, -1)},
			"after April 2262":               {Time: dawn.AddDate(300, 0, 0)},
			"more than 1h0m0s ahead":         {Time: time.Now().Add(2 * time.Hour)},
			"--add-config max.message.bytes": {Time: second(9), Value: make([]byte, 1801)},
			"header reel-nanos":              {Time: second(9), Headers: []reel.Header{{Key: nanosHeader}}},
			"header reel-op":                 {Time: second(9), Headers: []reel.Header{{Key: "reel-op", Value: []byte("delete")}}},
			"goes back 1s":                   {Time: second(7)},
			"older than the first record":    {Time: second(4)},
		} {
			r.refused(w.AppendAsync(r.Context(), record, func(error) { r.Error("a refused record was reported") }), want)
		}
		r.must(w.Close())
		r.holds("5 6 8")
		r.refused(w.Append(r.Context(), events("9")[0]), "closed")

		largest := r.recorder(RecordOptions{MaxGap: time.Hour})
		r.must(largest.Append(r.Context(), reel.Record{Time: second(9).Add(999_999), Value: make([]byte, 1800)}))
		r.equal(r.finish(largest), "written 1, skipped 0, parked 0")
	})
}

func TestUnsuitableTopicsAreRefused(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		broker := strings.TrimSuffix(r.url, "/"+r.name)
		for _, c := range []struct {
			suffix     string
			partitions int
			config     map[string]string
			want       string
		}{
			{"", 1, map[string]string{"message.timestamp.type": "LogAppendTime"}, "--add-config message.timestamp.type=CreateTime"},
			{"", 1, map[string]string{"cleanup.policy": "compact"}, "--add-config cleanup.policy=delete"},
			{"", 2, nil, "has 2 partitions"},
			{"-state", 1, nil, "give the series another name"},
			{"-head", 2, nil, "give the series another name"},
		} {
			r := newRig(r.TB, broker)
			r.create(r.name+c.suffix, c.partitions, c.config)
			_, err := r.Record(r.Context(), RecordOptions{})
			r.refused(err, c.want, r.name+c.suffix)
			r.equal(reel.IsPermanent(err), "true")
		}
	})
}

func TestSomeoneElsesHeadIsLeftAlone(t *testing.T) {
	r := fakeRig(t)
	other := (&rig{TB: t, url: r.url + "-head"}).another()
	other.finish(other.feed(other.keepOpen(other.Write(t.Context())), "1"))
	_, err := r.Record(t.Context(), RecordOptions{})
	r.refused(err, "reel did not write what it holds")
}

func TestRetentionThatWouldDeleteHistoryIsRefused(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		r.create(r.name, 1, map[string]string{"retention.ms": "86400000"})
		for _, w := range []*Writer{r.keepOpen(r.Write(r.Context())), r.backfill(BackfillOptions{})} {
			r.refused(w.Append(r.Context(), reel.Record{Time: time.Now().AddDate(0, 0, -90)}), "--topic "+r.name+" --add-config retention.ms=-1")
			r.must(w.Append(r.Context(), reel.Record{Time: time.Now(), Value: []byte("new")}))
		}
		r.holds("new new")
	})
}

func TestCreatedTopicsKeepEverything(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		r.finish(r.recorder(RecordOptions{}))
		for _, name := range []string{r.name, r.headLog().Topic} {
			config, err := r.client.Config(r.Context(), name)
			r.must(err)
			r.equal([]string{config["retention.ms"], config["message.timestamp.type"]}, "[-1 CreateTime]")
		}
	})
}

func TestReorder(t *testing.T) {
	r := fakeRig(t)
	w := r.backfill(BackfillOptions{Reorder: 2 * time.Second})
	r.offer(w, events("3b 1 3a 2 5 3c"))
	r.refused(w.AppendAsync(t.Context(), events("2")[0], nil), "--reorder 3s")
	r.must(w.Append(t.Context(), events("4")[0]))
	r.refused(w.AppendAsync(t.Context(), events("3")[0], nil), "had to be stored")
	r.finish(w)
	r.holds("1 2 3b 3a 3c 4 5")

	w = r.backfill(BackfillOptions{Reorder: time.Second, DropLate: true})
	r.equal(r.finish(r.feed(w, "8 7 6 9")), "written 3, skipped 0, parked 0, late 1")
}

func TestInterruptedReorderingResumesWhole(t *testing.T) {
	r, o := fakeRig(t), BackfillOptions{Reorder: 2 * time.Second}
	w := r.backfill(o)
	r.offer(w, events("1"))
	var outcome error
	r.must(w.AppendAsync(t.Context(), events("4")[0], func(err error) { outcome = err }))
	r.must(w.Close())
	r.refused(outcome, "closed")
	r.finish(r.feed(r.backfill(o), "1 4 3"))
	r.holds("1 3 4")
}

func TestQuietFeedIsNotHeldForEver(t *testing.T) {
	r := fakeRig(t)
	r.offer(r.recorder(RecordOptions{Reorder: 50 * time.Millisecond, NoHistory: true}), events("1"))
	r.comesToHold("1")
}

func TestSorterIsBounded(t *testing.T) {
	s, out, value := &sorter{window: time.Hour}, newLoad(), make([]byte, 1<<20)
	for n := range 70 {
		s.add(&reel.Record{Time: second(n), Value: value}, nil, dawn, out)
	}
	if s.bytes > sorterBytes || len(out.Records) != 7 || s.check(second(5)) == nil || s.check(second(6)) != nil {
		t.Fatalf("it holds %d bytes, and released %d records up to %s", s.bytes, len(out.Records), s.released)
	}
}

func TestFullWriterWaits(t *testing.T) {
	url, cluster := testenv.FakeKafka(t)
	r := newRig(t, url)
	w, resume := r.unhurried().backfill(BackfillOptions{}), make(chan struct{})
	cluster.ControlKey(kmsg.Produce.Int16(), stallUntil(cluster, resume))
	taken, record := 0, reel.Record{Time: dawn, Value: make([]byte, 512<<10)}
	for ; ; taken++ {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		err := w.AppendAsync(ctx, record, nil)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			break
		}
		if r.must(err); taken*len(record.Value) > 2*loadLimits.Bytes {
			t.Fatal("the writer took more than two loads")
		}
	}
	close(resume)
	r.equal(r.finish(w), fmt.Sprintf("written %d, skipped 0, parked 0", taken))
}

func stallUntil(cluster *kfake.Cluster, resume <-chan struct{}) func(kmsg.Request) (kmsg.Response, error, bool) {
	return func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		cluster.SleepControl(func() { <-resume })
		return nil, nil, false
	}
}

func TestDeletedTopicEndsTheWriter(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		w := r.feed(r.backfill(BackfillOptions{}), "1")
		_, err := r.admin().DeleteTopic(r.Context(), r.name)
		r.must(err)
		r.awaitEnd(w)
		r.refused(w.Close(), "was deleted")
		r.equal(r.load("0 1"), "written 2, skipped 0, parked 0")
		r.equal(r.status().Ordered, "true")
	})
}

func TestStatusAndLastTime(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		lastTime := func() time.Time {
			last, err := r.LastTime(r.Context())
			r.must(err)
			return last
		}
		_, err := r.Status(r.Context())
		r.refused(err, "does not exist")
		r.equal(lastTime().IsZero(), "true")

		history, live := r.feed(r.backfill(BackfillOptions{}), "1 2"), r.feed(r.recorder(RecordOptions{}), "8 9")
		status := r.unhurried().status()
		r.equal([]any{status.First, status.Last, lastTime()}, fmt.Sprint([]any{second(1), second(2), second(2)}))
		r.equal([]any{status.Ordered, status.Spans[2].Records}, "[true 2]")
		r.equal([]string{status.Writers[0].Role, status.Writers[0].State, status.Writers[1].Role, status.Writers[1].State}, "[backfill writing record waiting]")
		r.finish(live)

		stray := r.feed(r.keepOpen(r.Write(r.Context())), "0 0")
		r.equal(r.finish(stray), "written 2, skipped 0, parked 0")
		r.equal(r.status().Ordered, "false")
		r.finish(r.feed(history, "3"))
		r.holds("1 2 0 0 3")
		r.equal([]any{r.status().Ordered, r.status().Writers}, "[false []]")
	})
}

func TestWriteSpreadsKeysOverPartitions(t *testing.T) {
	r := fakeRig(t)
	r.create(r.name, 3, map[string]string{"retention.ms": "-1"})
	w := r.keepOpen(r.Write(t.Context()))
	for n := range 30 {
		r.must(w.AppendAsync(t.Context(), reel.Record{Time: second(n % 10), Key: fmt.Append(nil, n%10)}, nil))
	}
	summary, err := w.Finish(t.Context())
	r.must(err)
	r.equal([]any{summary.Written, summary.Last}, fmt.Sprint([]any{30, second(9)}))
	if n := len(r.stored(r.mainLog())); n == 0 || n == 30 || n%3 != 0 {
		t.Fatalf("partition 0 has %d records", n)
	}
}
