package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/testenv"
)

func newLedger(t testing.TB) *reel.Ledger {
	db, err := sqlite.Open("sqlite:" + filepath.Join(t.TempDir(), "ledger.db"))
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	ledger, err := reel.OpenLedger(t.Context(), db)
	must(t, err)
	return ledger
}

// A relay copies a topic of a stand-in broker to the real one, a record a step.
type relay struct {
	*reel.Pipeline
	from, to         broker
	in, out, commits string
	partitions       int
	sent             []string
}

func newRelay(t *testing.T, partitions int) *relay {
	r := &relay{to: realBroker(t), from: fakeBroker(t), partitions: partitions}
	r.in, r.out, r.commits = r.from.topic(partitions), r.to.topic(1), r.to.unusedTopic()
	r.Pipeline = &reel.Pipeline{Name: "relay", Ledger: newLedger(t), UntilEmpty: true, Limits: reel.Limits{Records: 1},
		Source: r.from.source(r.in, SourceOptions{}), Sink: r.to.sink(r.out, SinkOptions{CommitsTopic: r.commits}),
		Logger: slog.New(slog.DiscardHandler)}
	return r
}

func (r *relay) send(n int) {
	var records []*kgo.Record
	for range n {
		r.sent = append(r.sent, strconv.Itoa(len(r.sent)))
		records = append(records, texts(r.in, int32(len(r.sent)*7%r.partitions), r.sent[len(r.sent)-1])...)
	}
	r.from.produce(records...)
}

func (r *relay) copy(n int) {
	r.to.Helper()
	r.send(n)
	must(r.to, r.Run(r.to.Context()))
}

func (r *relay) wantEachOnce() {
	r.to.Helper()
	counts := map[string]int{}
	for _, record := range readAll(r.to, r.to.source(r.out, SourceOptions{}), nil, reel.Limits{}) {
		counts[string(record.Value)]++
	}
	for _, value := range r.sent {
		if counts[value] != 1 {
			r.to.Errorf("record %s arrived %d times", value, counts[value])
		}
	}
}

// markers returns the bytes written to the commits topic, and how many records compaction would leave.
func (r *relay) markers() (written, left int) {
	keys := map[string]bool{}
	for _, record := range readAll(r.to, r.to.source(r.commits, SourceOptions{}), nil, reel.Limits{}) {
		written += len(record.Key) + len(record.Value)
		if keys[string(record.Key)] = true; record.Value == nil {
			delete(keys, string(record.Key))
		}
	}
	return written, len(keys)
}

// loseLedger goes on from the markers alone.
func (r *relay) loseLedger() {
	r.to.Helper()
	r.Ledger = newLedger(r.to)
	_, err := r.Reset(r.to.Context(), reel.ToSink())
	must(r.to, err)
	r.copy(2)
	r.wantEachOnce()
}

func TestMarkerFollowsItsStepAmongAThousandPartitions(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 1000)
	r.copy(10)
	r.copy(10)
	if written, _ := r.markers(); written > 20*1500 {
		t.Errorf("the markers of 20 steps take %d bytes", written)
	}
	r.loseLedger()
}

func TestMarkersStayBoundedWithoutKeep(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 17)
	r.copy(25)
	r.copy(25)
	if _, left := r.markers(); left > 17+1 {
		t.Errorf("%d markers of 50 steps are left, want those since a checkpoint and one for each earlier run", left)
	}
	r.loseLedger()
}

func TestKeepPrunesTheMarkersOfEarlierRuns(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 2)
	for range 4 {
		r.copy(1)
	}
	r.Keep = time.Nanosecond
	r.copy(2)
	if _, left := r.markers(); left != 1 {
		t.Errorf("%d markers are left, want 1", left)
	}
	r.loseLedger()
}

func TestLostCommitsTopic(t *testing.T) {
	t.Parallel()
	r := newRelay(t, 17)
	r.copy(3)
	admin := r.to.admin()
	_, err := admin.DeleteTopic(t.Context(), r.commits)
	must(t, err)
	testenv.Eventually(t, "the topic to go", func() bool {
		topics, err := r.Sink.(*Sink).client.Topics(t.Context(), r.commits)
		return err == nil && len(topics) == 0
	})
	r.send(2)
	wantError(t, r.Run(t.Context()), true, "reel reset --to-ledger")
	_, err = r.Reset(t.Context(), reel.ToLedger())
	must(t, err)
	r.copy(1)
	r.loseLedger()
}

// A worker whose only marker is old wakes while that marker is being removed.
func TestPruningSparesAMarkerThatComesMeanwhile(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic, o := b.topic(1), SinkOptions{CommitsTopic: b.unusedTopic()}
	idle, m := b.begun(topic, o)
	must(t, idle.Write(t.Context(), step(m, "one")))
	pruner := b.sink(topic, o)
	log, err := pruner.openMarkerLog(t.Context())
	must(t, err)
	old, err := log.find(t.Context(), func(marker) bool { return true })
	must(t, err)
	m.Step = 9
	must(t, idle.Write(t.Context(), step(m, "nine")))
	if err := pruner.remove(t.Context(), log, old); !errors.Is(err, errReplaced) {
		t.Errorf("the removal gave %v", err)
	}
	if got, err := pruner.Resolve(t.Context(), m); err != nil || got != m {
		t.Errorf("the new step resolved to %v, %v", got, err)
	}
}

func TestFencedWriterStaysFencedWhenItsMarkersArePruned(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic, o := b.topic(1), SinkOptions{CommitsTopic: b.unusedTopic()}
	frozen, m := b.begun(topic, o)
	must(t, frozen.Write(t.Context(), step(m, "one")))
	m.Step++
	heir, next := b.sink(topic, o), reel.Mark{Pipeline: m.Pipeline, ID: m.ID, Epoch: 2}
	_, err := heir.Begin(t.Context(), next)
	must(t, err)
	_, err = heir.Resolve(t.Context(), m)
	must(t, err)
	next.Step = 3
	must(t, heir.Write(t.Context(), step(next, "two")))
	must(t, heir.Prune(t.Context(), next))
	if left, err := heir.Markers(t.Context(), reel.Mark{ID: m.ID}); err != nil || len(left) != 1 {
		t.Fatalf("the markers are %v, %v; want the heir's", left, err)
	}
	wantError(t, frozen.Write(t.Context(), step(m, "two")), false)
	wantValues(t, readAll(t, b.source(topic, SourceOptions{}), nil, reel.Limits{}), "one two")
}

// Azure Event Hubs allows no name that starts with an underscore.
func TestCommitsTopicCanBeNamed(t *testing.T) {
	url, cluster := testenv.FakeKafka(t)
	cluster.ControlKey(int16(kmsg.CreateTopics), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		name, response := r.(*kmsg.CreateTopicsRequest).Topics[0].Topic, r.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: name, ErrorCode: kerr.InvalidTopicException.Code}}
		return response, nil, strings.HasPrefix(name, "_")
	})
	b := broker{t, url, true}
	_, err := b.sink("out", SinkOptions{}).Begin(t.Context(), reel.Mark{ID: "a", Epoch: 1})
	wantError(t, err, true, "set commits_topic")
	s, m := b.begun("out", SinkOptions{CommitsTopic: "reel-commits"})
	must(t, s.Write(t.Context(), step(m, "one")))
	if got := readAll(t, b.source("reel-commits", SourceOptions{}), nil, reel.Limits{}); len(got) != 1 {
		t.Errorf("the named topic holds %v", got)
	}
	for name, want := range map[string]string{"out": "topic of its own", "a b": "commits_topic"} {
		_, err := NewSink(Connection{URL: url + "/out"}, SinkOptions{CommitsTopic: name})
		wantError(t, err, false, want)
	}
}

func TestKeysOfAChainOfMarkers(t *testing.T) {
	var written trail
	for i, c := range []struct {
		since int64
		want  string
	}{
		{1, "[reel-ab-2]"},
		{1, "[reel-ab-2/1 reel-ab-2]"},
		{1, "[reel-ab-2/2 reel-ab-2]"},
		{2, "[-reel-ab-2/1 reel-ab-2/3 reel-ab-2]"},
		{5, "[-reel-ab-2/2 -reel-ab-2/3 reel-ab-2]"},
		{0, "[reel-ab-2]"},
	} {
		var keys []string
		for _, r := range written.advance("c", marker{Mark: reel.Mark{ID: "ab", Epoch: 2, Step: int64(i + 1), Since: c.since}}) {
			if keys = append(keys, string(r.Key)); r.Value == nil {
				keys[len(keys)-1] = "-" + string(r.Key)
			}
		}
		if got := fmt.Sprint(keys); got != c.want {
			t.Errorf("step %d writes %s, want %s", i+1, got, c.want)
		}
	}
}
