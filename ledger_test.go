package reel_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

func TestManyProcessesCreateOneLedger(t *testing.T) {
	t.Parallel()
	for _, server := range testenv.Databases {
		t.Run(server.Name, func(t *testing.T) {
			url := server.URL(t)
			r := &rig{T: t, log: model.NewLog(1), table: model.NewTable()}
			r.log.Append(0, 1, 2, 3)
			var all sync.WaitGroup
			for range 4 {
				db, p := openDB(t, url), r.pipeline()
				all.Go(func() {
					var err error
					if p.Ledger, err = reel.OpenLedger(t.Context(), db); err == nil {
						err = r.drainErr(p)
					}
					if err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			r.holds(1, 2, 3)
		})
	}
}

func TestInterruptedMigrationIsCompleted(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.exec("DELETE FROM reel_migrations", "DROP TABLE reel_workers")
		must(r, second(reel.OpenLedger(r.Context(), r.db)))
		r.threeSteps()
	})
}

func TestRejectsAreKeptWhole(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		a := reel.Schema{Namespace: "shop", Table: "a\x00é", Columns: reel.Columns{{Name: "id", Type: reel.TypeInteger, Key: 1}}}.Shared()
		b := reel.Schema{Table: "b"}.Shared()
		kinds := []reel.Record{
			{Op: reel.OpTruncate, Schema: b}, {Value: []byte("plain")},
			{Op: reel.OpDelete, Key: []byte("1"), Before: []byte(`{"id":1}`), Schema: a,
				Headers: []reel.Header{{Key: "\xff", Value: []byte{0}}, {Key: "none"}, {Key: "", Value: []byte{}}}},
		}
		want := slices.Repeat(kinds, 70) // more than a page
		r.log.Append(0, 1)
		p := r.pipeline()
		p.KeepRejects, p.Transform, p.Sink = true, emit(want...), rejectAll
		r.drain(p)
		if got := r.rejected(r.ledger); !reflect.DeepEqual(got, want) {
			r.Errorf("got %d rejects, which start %+v", len(got), got[:min(len(got), 3)])
		}
		equal(r, r.number(r.db, "SELECT COUNT(record_schema) FROM reel_rejects"), 2)
	})
}

func TestLedgerOfFormat2IsReadAndThenUpgraded(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		plain, change := reel.Record{Value: []byte("1")}, reel.Record{Op: reel.OpTruncate, Schema: reel.Schema{Table: "t"}.Shared()}
		rejectOne := func(record reel.Record, id int64) {
			r.log.Append(0, id)
			p := r.pipeline()
			p.KeepRejects, p.Transform, p.Sink = true, emit(record), rejectAll
			r.drain(p)
		}
		rejectOne(plain, 1)
		r.exec("DELETE FROM reel_migrations WHERE version_id = 3")
		for _, column := range []string{"record_op", "record_before", "record_headers", "record_schema", "schema_number"} {
			r.exec("ALTER TABLE reel_rejects DROP COLUMN " + column)
		}
		var err error
		r.ledger, err = reel.FindLedger(r.Context(), openDB(r, r.url))
		must(r, err)
		equal(r, r.rejected(r.ledger), []reel.Record{plain})
		equal(r, r.number(r.db, "SELECT MAX(version_id) FROM reel_migrations"), 2)
		r.exec("ALTER TABLE reel_rejects ADD COLUMN schema_number BIGINT") // as an upgrade that died has left it
		var others sync.WaitGroup
		for range 2 {
			db := openDB(r, r.url)
			others.Go(func() {
				if _, err := reel.OpenLedger(r.Context(), db); err != nil {
					r.Error(err)
				}
			})
		}
		defer others.Wait()
		rejectOne(change, 2)
		equal(r, r.rejected(r.ledger), []reel.Record{plain, change})
		equal(r, r.number(r.db, "SELECT MAX(version_id) FROM reel_migrations"), 3)
	})
}

// emit returns a transform that gives these records for any step.
func emit(records ...reel.Record) reel.TransformFunc {
	return func(_ context.Context, _, out *reel.Batch) error {
		out.Typed = true
		for _, r := range records {
			out.Add(r)
		}
		return nil
	}
}

var rejectAll = reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
	var rejects reel.Rejects
	for i := range b.Records {
		rejects = append(rejects, reel.Reject{Index: i, Cause: errors.New("no")})
	}
	if rejects == nil {
		return nil
	}
	return rejects
})

func (r *rig) rejected(l *reel.Ledger) (records []reel.Record) {
	for reject, err := range l.Rejects(r.Context(), "test", reel.StepFilter{}) {
		must(r, err)
		records = append(records, reject.Record)
	}
	return records
}

func TestNewerLedgerIsRefused(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.exec("INSERT INTO reel_migrations (version_id, is_applied) VALUES (99, TRUE)")
		refused(r, second(reel.OpenLedger(r.Context(), r.db)), nil, "version 99", "upgrade reel")
	})
}

func TestStepFilters(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		at := r.steps(reel.StepFilter{First: 2})[0].Time
		for want, filter := range map[string]reel.StepFilter{
			"[1 2]":   {First: 1, Last: 2},
			"[2 3]":   {Since: at},
			"[0 1 2]": {Until: at},
			"[2]":     {Partition: "0", Offset: 1},
			"[3]":     {Partition: "0", Offset: 3},
			"[]":      {Partition: "1", Offset: 2},
		} {
			var numbers []int64
			for _, step := range r.steps(filter) {
				numbers = append(numbers, step.Number)
			}
			equal(r, numbers, want)
		}
	})
}

func TestStepsComeInPages(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	r.drain(r.pipeline())
	r.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
		INSERT INTO reel_steps (pipeline, step, kind, state, committed_at, records, written, rejected, worker, epoch, undoes)
		SELECT pipeline, i, 'data', state, committed_at, 0, 0, 0, '', 1, 0 FROM reel_steps, n`,
		"UPDATE reel_pipelines SET last_step = 1200")
	steps := r.steps(reel.StepFilter{})
	equal(t, len(steps), 1201)
	for i, step := range steps {
		equal(t, step.Number, i)
	}
}

// cursors is a source whose positions are not integers, under an awkward name.
type cursors struct{ *model.Log }

const awkward = `Ünï 'q' "?" @now`

func (c cursors) Describe(context.Context) (reel.SourceInfo, error) {
	return reel.SourceInfo{Identity: awkward, Start: map[string]reel.Position{awkward: ""}, Rereads: true}, nil
}

func (c cursors) Bounds(context.Context) ([]reel.Range, error) {
	return []reel.Range{{Partition: awkward, Until: `["😀\\",18446744073709551615]`}}, nil
}

func (c cursors) Read(_ context.Context, want []reel.Range, _ *reel.Batch) ([]reel.Range, error) {
	if want[0].From == want[0].Until {
		return nil, nil
	}
	return want, nil
}

func TestNamesAndPositionsAreStoredExactly(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		for _, name := range []string{"test", "TEST"} {
			p := r.pipeline()
			p.Name, p.Source = name, cursors{}
			r.drain(p)
			r.drain(p)
		}
		equal(r, r.history(), "0 start, 1 data")
		at := r.status().Partitions[0]
		equal(r, fmt.Sprint(at.Partition, at.Position), awkward+`["😀\\",18446744073709551615]`)
	})
}

func TestMissingLedgerTableEndsTheRun(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1)
		running := r.start(r.pipeline())
		r.comesToHold(1)
		r.exec("DROP TABLE reel_ranges")
		r.log.Append(0, 2)
		refused(r, running.wait(), nil, "reel_ranges")
	})
}

func TestLateUpgradeFailsForGoodOnlyIfRefused(t *testing.T) {
	t.Parallel()
	for condition, permanent := range map[string]bool{"cannot_connect_now": false, "insufficient_privilege": true} {
		t.Run(condition, func(t *testing.T) {
			r := newRig(t, testenv.Postgres(t))
			r.exec("DELETE FROM reel_migrations WHERE version_id >= 2",
				"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE "+condition+"; END $$",
				"CREATE TRIGGER fail BEFORE INSERT ON reel_migrations FOR EACH ROW EXECUTE FUNCTION fail()")
			var err error
			r.ledger, err = reel.FindLedger(t.Context(), r.db)
			must(t, err)
			r.log.Append(0, 1)
			if err := r.drainErr(r.pipeline()); !strings.Contains(fmt.Sprint(err), condition) || reel.IsPermanent(err) != permanent {
				t.Errorf("got %v, permanent: %t", err, reel.IsPermanent(err))
			}
			r.exec("DROP TRIGGER fail ON reel_migrations")
			r.drain(r.pipeline())
			r.holds(1)
		})
	}
}

func TestFindLedgerCreatesNothing(t *testing.T) {
	t.Parallel()
	for _, server := range testenv.Databases {
		t.Run(server.Name, func(t *testing.T) {
			db := openDB(t, server.URL(t))
			for range 2 {
				refused(t, second(reel.FindLedger(t.Context(), db)), reel.ErrNotStarted)
			}
			must(t, second(reel.OpenLedger(t.Context(), db)))
			must(t, second(reel.FindLedger(t.Context(), db)))
		})
	}
}
