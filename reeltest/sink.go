package reeltest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reel/reel"
)

// A SinkFixture gives the suite a destination that is empty at first.
type SinkFixture struct {
	// Open returns a new instance of the sink. It gets values like
	// {"id":7,"text":"…"} with the key "7".
	Open func() reel.Sink
	// IDs returns the ids that a reader of the destination sees as committed, in
	// any order, repeats included.
	IDs func() []int64
	// Unstorable, if set, is a record that the sink must reject.
	Unstorable *reel.Record
	// Changes says that the sink applies inserts, updates, deletes and truncates by the
	// key "id", so that IDs has each row once.
	Changes bool
	// TableIDs, if set, says that the sink writes each record to the table that it names.
	// It takes the place of IDs, for one table, which may not exist yet. Every check
	// then spreads each step over the tables "a", "b" and "c".
	TableIDs func(table string) []int64
	// CannotFence skips the checks that a resolved step can never commit later.
	// It is for a stand-in server that lacks what the real one fences with.
	CannotFence bool
}

// Sink checks a sink against the contract of [reel.Sink], and of
// [reel.Describer], [reel.Resolver], [reel.MarkerKeeper], [reel.Undoer] and
// [reel.Trier] if it has them. It calls setup once for each subtest.
func Sink(t *testing.T, setup func(t *testing.T) SinkFixture) {
	for _, c := range slices.Concat(writeChecks, resolveChecks, keeperChecks, undoChecks, changeChecks) {
		t.Run(c.name, func(t *testing.T) {
			fixture := setup(t)
			if fixture.TableIDs != nil {
				fixture.IDs = func() []int64 { return idsOfTables(t, fixture.TableIDs) }
			}
			// Pipelines of other tests may keep their markers in the same place.
			c.run(&sinkTrial{trial: newTrial(t), SinkFixture: fixture, pipeline: "reeltest-" + randomID()[:12], id: randomID()})
		})
	}
}

// A sinkTrial plays the part of one pipeline's ledger.
type sinkTrial struct {
	trial
	SinkFixture
	pipeline, id string
	epoch        int64
}

func randomID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

const partition = "reeltest/0"

// A writer is one instance of the sink.
type writer struct {
	*sinkTrial
	sink reel.Sink
	info reel.SinkInfo
	// opened is the mark that began the writer's epoch, and newest the answer.
	opened, newest reel.Mark
}

// open returns a new instance that has begun no epoch.
func (t *sinkTrial) open() *writer {
	t.Helper()
	w := &writer{sinkTrial: t, sink: t.Open()}
	t.closeAtEnd(w.sink)
	if describer, ok := w.sink.(reel.Describer); ok {
		var err error
		w.info, err = describer.Describe(t.ctx, reel.SourceInfo{
			Identity: "reeltest", Start: map[string]reel.Position{partition: "0"}, Offsets: true, Rereads: true,
		})
		t.must("Describe", err)
	}
	return w
}

// nextEpoch returns the mark of a new claim.
func (t *sinkTrial) nextEpoch() reel.Mark {
	t.epoch++
	return reel.Mark{Pipeline: t.pipeline, ID: t.id, Epoch: t.epoch}
}

// begin moves the writer to a new epoch.
func (w *writer) begin() *writer {
	w.Helper()
	w.opened = w.nextEpoch()
	if resolver, ok := w.sink.(reel.Resolver); ok {
		var err error
		w.newest, err = resolver.Begin(w.ctx, w.opened)
		w.must("Begin", err)
	}
	return w
}

// markOf returns the marker of a step in an epoch. Its Detail is spelled in a
// way that would not survive being parsed and printed.
func markOf(epoch reel.Mark, step int64) reel.Mark {
	epoch.Step = step
	epoch.Detail = fmt.Sprintf(`{"z/0": %d,  "a/0":["it's \\ \"é\"",1.50]}`, step)
	return epoch
}

// batch returns a step of the writer's epoch.
func (w *writer) batch(step int64, ids ...int64) *reel.Batch {
	now, count := time.Now(), int64(len(ids))
	b := &reel.Batch{Mark: markOf(w.opened, step), Step: reel.Step{
		Number: step, Kind: reel.KindData, State: reel.StatePending, Time: now, Count: count,
		Ranges: []reel.Range{{Partition: partition, From: "0", Until: "1000", Count: count}},
	}}
	for _, id := range ids {
		b.Add(reel.Record{
			Key:   strconv.AppendInt(nil, id, 10),
			Value: fmt.Appendf(nil, `{"id":%d,"text":"it's \"%d\"\t\\ é"}`, id, id),
			Time:  now, Partition: partition, Offset: id, Schema: w.schemaOf(id),
		})
	}
	return b
}

// try calls Write and checks that it leaves the batch unchanged. Like a
// pipeline, it then reuses the batch's memory.
func (w *writer) try(ctx context.Context, b *reel.Batch) error {
	w.Helper()
	given := reel.Batch{Step: b.Step, Mark: b.Mark}
	for _, record := range b.Records {
		given.Add(record)
	}
	err := w.sink.Write(ctx, &given)
	if given.Mark != b.Mark || !slices.EqualFunc(given.Records, b.Records, sameRecord) {
		w.Errorf("Write changed the batch of step %d", b.Step.Number)
	}
	if err == nil {
		for _, record := range given.Records {
			clear(record.Key)
			clear(record.Value)
			clear(record.Before)
		}
	}
	return err
}

func sameRecord(a, b reel.Record) bool { return reflect.DeepEqual(a, b) }

// write commits a step and returns its marker.
func (w *writer) write(step int64, ids ...int64) reel.Mark {
	w.Helper()
	b := w.batch(step, ids...)
	w.must(fmt.Sprintf("Write of step %d", step), w.try(w.ctx, b))
	return b.Mark
}

// expectStored checks that the destination holds exactly the ids. A commit may
// take a moment to show, so it waits while some are missing and none is extra.
func (t *sinkTrial) expectStored(when string, want ...int64) {
	t.Helper()
	want = slices.Sorted(slices.Values(want))
	for deadline := time.Now().Add(patience / 4); ; {
		got := slices.Sorted(slices.Values(t.IDs()))
		if slices.Equal(got, want) {
			return
		}
		extra := slices.ContainsFunc(got, func(id int64) bool { return !slices.Contains(want, id) })
		if extra || len(got) >= len(want) || time.Now().After(deadline) {
			t.Fatalf("%s the destination holds %v, want %v", when, got, want)
		}
		time.Sleep(pause)
	}
}
