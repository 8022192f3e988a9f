package reel_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// intoTable returns a pipeline into the table "copy", beside the ledger.
func (r *rig) intoTable() *reel.Pipeline {
	return r.into(r.db, sqlite.SinkOptions{Table: "copy"})
}

func (r *rig) into(db *sql.DB, o sqlite.SinkOptions) *reel.Pipeline {
	p := r.pipeline()
	scheme, _, _ := strings.Cut(r.url, ":")
	var err error
	p.Sink, err = map[string]func() (reel.Sink, error){
		"postgres": func() (reel.Sink, error) { return postgres.NewSink(db, postgres.SinkOptions(o)) },
		"mysql":    func() (reel.Sink, error) { return mysql.NewSink(db, mysql.SinkOptions(o)) },
		"sqlite":   func() (reel.Sink, error) { return sqlite.NewSink(db, o) },
	}[scheme]()
	must(r, err)
	return p
}

func (r *rig) number(db *sql.DB, query string) (n int64) {
	r.Helper()
	must(r, db.QueryRowContext(r.Context(), query).Scan(&n))
	return n
}

func TestStepsFromBeforeTheStepColumnCannotBeUndone(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.exec("CREATE TABLE copy (id INTEGER)")
	r.log.Append(0, 1, 2)
	r.drain(r.intoTable())
	r.exec("ALTER TABLE copy ADD _reel_step INTEGER")
	r.log.Append(0, 3)
	r.drain(r.intoTable())
	refused(t, second(r.intoTable().Rewind(t.Context(), reel.ToStep(0).WithUndo())), nil, "step 1 wrote")
	refused(t, second(r.intoTable().Redo(t.Context(), reel.StepFilter{First: 1})), nil, "step 1 wrote")
	must(t, second(r.intoTable().Rewind(t.Context(), reel.ToStep(1).WithUndo())))
}

func TestSinkRestoredUnderAnIdleWorkerIsNoticed(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1, 2, 3, 4)
	p := r.intoTable()
	done := make(chan reel.Step, 3)
	p.OnStep = func(s reel.Step) { done <- s }
	running := r.start(p)
	<-done
	<-done
	r.exec("DELETE FROM copy WHERE _reel_step = 2", "DELETE FROM reel_commits WHERE step = 2")
	r.log.Append(0, 5)
	refused(t, running.wait(), reel.ErrChanged, "restored from a backup")
}

// following starts a pipeline and waits for its first step.
func (r *rig) following(p *reel.Pipeline) *run {
	done := make(chan reel.Step, 9)
	p.OnStep = func(s reel.Step) { done <- s }
	running := r.start(p)
	select {
	case <-done:
	case <-running.ended:
		r.Fatal(running.err)
	}
	return running
}

func TestADroppedTableStopsTheRun(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1, 2)
		running := r.following(r.intoTable())
		r.exec("ALTER TABLE copy RENAME TO aside")
		r.log.Append(0, 3)
		refused(r, running.wait(), reel.ErrChanged, "dropped or renamed", "reset --to-earliest")
		r.exec("ALTER TABLE aside RENAME TO copy")
		r.drain(r.intoTable())
		equal(r, r.number(r.db, "SELECT count(*) FROM copy"), 3)

		r.exec("DROP TABLE copy")
		refused(r, r.drainErr(r.intoTable()), reel.ErrChanged, "dropped or renamed")
		refused(r, second(r.intoTable().Redo(r.Context(), reel.StepFilter{First: 1})), reel.ErrChanged, "dropped or renamed")
		must(r, second(r.intoTable().Reset(r.Context(), reel.ToEarliest())))
		r.drain(r.intoTable())
		equal(r, r.number(r.db, "SELECT count(*) FROM copy"), 3)
	})
}

func TestATableDroppedAroundAResetIsMissed(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		reset := func(to reel.Target) error { return second(r.intoTable().Reset(r.Context(), to)) }
		missed := func() {
			r.Helper()
			r.exec("ALTER TABLE copy RENAME TO aside")
			refused(r, r.drainErr(r.intoTable()), reel.ErrChanged)
			refused(r, reset(reel.ToLedger()), reel.ErrChanged, "dropped or renamed")
			r.exec("ALTER TABLE aside RENAME TO copy")
		}
		r.log.Append(0, 1, 2)
		r.drain(r.intoTable())
		r.log.Append(0, 3)
		must(r, reset(reel.ToSink()))
		missed()
		r.drain(r.intoTable())

		r.exec("DELETE FROM reel_commits")
		r.log.Append(0, 4)
		missed()
		must(r, reset(reel.ToLedger()))
		missed()
		r.drain(r.intoTable())

		r.exec("DROP TABLE copy")
		refused(r, reset(reel.ToSink()), reel.ErrChanged, "dropped or renamed")
		must(r, reset(reel.ToEarliest()))
		r.drain(r.intoTable())
		equal(r, r.number(r.db, "SELECT count(*) FROM copy"), 4)
	})
}

func TestARemovalThatCascadesIsALoss(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.exec("CREATE TABLE copy (id int PRIMARY KEY, parent int, _reel_step bigint, UNIQUE (id, _reel_step), FOREIGN KEY (parent) REFERENCES copy (id) ON DELETE CASCADE)",
			"CREATE TABLE notes (id int, step bigint, CONSTRAINT noted FOREIGN KEY (id, step) REFERENCES copy (id, _reel_step) ON DELETE SET NULL)")
		r.log.Append(0, 1, 2, 3, 4, 5, 6)
		r.drain(r.intoTable())
		redo := func(step int64) error {
			return second(r.intoTable().Redo(r.Context(), reel.StepFilter{First: step, Last: step}))
		}
		undo := func(to int64) error { return second(r.intoTable().Rewind(r.Context(), reel.ToStep(to).WithUndo())) }
		r.exec("UPDATE copy SET parent = 1 WHERE id = 2")
		must(r, redo(1)) // only its own rows refer to it

		r.exec("UPDATE copy SET parent = 3 WHERE id > 4")
		plan, err := r.intoTable().PlanRedo(r.Context(), reel.StepFilter{First: 2, Last: 2})
		refused(r, err, reel.ErrLoss, "ON DELETE CASCADE", "2 rows", "--accept-loss")
		equal(r, plan.Lost, 2)
		refused(r, redo(2), reel.ErrLoss)
		r.exec("UPDATE copy SET parent = 5 WHERE id = 1")
		refused(r, undo(1), reel.ErrLoss, "1 rows")
		equal(r, r.number(r.db, "SELECT count(*) FROM copy"), 6)
		r.exec("UPDATE copy SET parent = NULL WHERE id = 1", "INSERT INTO notes VALUES (1, 1)")
		must(r, undo(1)) // it removes the referring rows too

		refused(r, undo(0), reel.ErrLoss, `"notes" is ON DELETE SET NULL`)
		p := r.intoTable()
		p.AcceptLoss = true
		plan, err = p.Rewind(r.Context(), reel.ToStep(0).WithUndo())
		must(r, err)
		equal(r, plan.Lost, 1)
		equal(r, r.number(r.db, "SELECT count(*) FROM copy"), 0)
	})
}

func TestATableThatWasNeverMadeIsNotMissed(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	upsert := func(transform reel.TransformFunc) *reel.Pipeline {
		p := r.into(r.db, sqlite.SinkOptions{Table: "copy", Upsert: true, Key: []string{"id"}})
		if transform != nil {
			p.Transform = transform
		}
		return p
	}
	r.log.Append(0, 1)
	r.drain(upsert(func(context.Context, *reel.Batch, *reel.Batch) error { return nil }))
	r.exec("UPDATE reel_commits SET step_column = ''") // as older markers have it
	r.log.Append(0, 2)
	r.drain(upsert(func(_ context.Context, _, out *reel.Batch) error { out.Add(reel.Record{Key: []byte("1")}); return nil }))
	r.log.Append(0, 3)
	r.drain(upsert(nil))
	equal(t, r.number(r.db, "SELECT count(*) FROM copy"), 1)
}

func TestADeletedFileStopsTheRun(t *testing.T) {
	r, url := newRig(t, testenv.SQLite(t)), testenv.SQLite(t)
	db, options := openDB(t, url), sqlite.SinkOptions{Table: "copy"}
	r.log.Append(0, 1, 2)
	running := r.following(r.into(db, options))
	if err := os.Remove(strings.TrimPrefix(url, "sqlite:")); err != nil {
		t.Skip("this system keeps an open file:", err)
	}
	r.log.Append(0, 3)
	refused(t, running.wait(), reel.ErrChanged, "deleted, moved or replaced", "reset --to-earliest")
	must(t, db.Close())

	db = openDB(t, url)
	refused(t, r.drainErr(r.into(db, options)), reel.ErrChanged, "reset --to-earliest")
	must(t, second(r.into(db, options).Reset(t.Context(), reel.ToEarliest())))
	r.drain(r.into(db, options))
	equal(t, r.number(db, "SELECT count(*) FROM copy"), 3)
}

func TestMarkersOfManyPartitionsStaySmallAndEnough(t *testing.T) {
	const partitions = 1000
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	r.log = model.NewLog(partitions)
	for i := range partitions {
		r.log.Append(i, int64(i+1))
	}
	drain := func(records int, keep time.Duration) {
		p := r.intoTable()
		p.Limits.Records, p.Keep = records, keep
		r.drain(p)
	}
	drain(partitions/4, 0)
	for i := range 6 {
		r.log.Append(i, int64(-i-1))
	}
	drain(1, 0)
	if size := r.number(r.db, "SELECT sum(length(detail)) FROM reel_commits WHERE step > 5"); size > 5*200 {
		r.Errorf("five markers of one record each take %d bytes", size)
	}
	r.log.Append(7, 2001)
	for _, again := range []int64{2002, 2003} { // two steps of all partitions, which make a checkpoint
		for i := range partitions {
			r.log.Append(i, again*partitions+int64(i))
		}
		drain(partitions+1, 0)
	}
	r.log.Append(8, 2004, 2005)
	drain(1, time.Nanosecond)
	equal(r, r.number(r.db, "SELECT count(*) FROM reel_commits WHERE step BETWEEN 1 AND 10 AND state = 'committed'"), 0)

	rows := r.number(r.db, "SELECT count(*) FROM copy")
	lost := newRig(t, testenv.SQLite(t))
	r.ledger = lost.ledger
	must(r, second(r.intoTable().Reset(r.Context(), reel.ToSink())))
	r.log.Append(9, 2006)
	drain(partitions, 0)
	equal(r, r.number(r.db, "SELECT count(*) FROM copy"), rows+1)
}

// The pool has one connection, so that its own statistics tell of all scans.
func TestRedoReadsAboutItsStep(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Postgres(t))
	db := openDB(t, r.url)
	db.SetMaxOpenConns(1)
	if r.number(db, "SELECT current_setting('server_version_num')::int") < 150000 {
		t.Skip("the server cannot flush its statistics")
	}
	const perStep, steps = 4000, 8
	pipeline := func() *reel.Pipeline {
		p := r.into(db, sqlite.SinkOptions{Table: "copy"})
		p.KeepRejects, p.Limits.Records = true, perStep
		p.Transform = reel.TransformFunc(func(_ context.Context, in, out *reel.Batch) error {
			for _, record := range in.Records {
				record.Value = fmt.Appendf(nil, `{"at":%d,"text":"%0900d"}`, record.Offset, 0)
				out.Add(record)
			}
			return nil
		})
		return p
	}
	for step := range steps {
		r.log.Append(0, make([]int64, []int{perStep, 10}[step%2])...)
		r.drain(pipeline())
	}
	r.exec("ALTER TABLE copy SET (autovacuum_enabled = false)")
	rows := r.number(db, "SELECT count(*) FROM copy")
	scanned := func() int64 {
		r.number(db, "SELECT count(*) FROM pg_stat_force_next_flush()")
		return r.number(db, "SELECT heap_blks_read + heap_blks_hit FROM pg_statio_user_tables WHERE relname = 'copy'")
	}
	pages := r.number(db, "SELECT pg_relation_size('copy') / 8192")
	redo := func(first, last int64) (scans float64) {
		before := scanned()
		p := pipeline()
		p.AcceptLoss = true // no survey
		must(t, second(p.Redo(t.Context(), reel.StepFilter{First: first, Last: last})))
		scans = float64(scanned()-before) / float64(pages)
		equal(t, r.number(db, "SELECT count(*) FROM copy"), rows)
		equal(t, r.number(db, "SELECT count(DISTINCT at) FROM copy"), rows)
		return scans
	}
	for range 2 { // the second finds its rows at the end
		if scans := redo(4, 4); scans > 0.6 {
			t.Errorf("a redo of 10 rows read the table %.1f times", scans)
		}
	}
	// Rows that have strayed are found all the same.
	r.exec("CREATE INDEX shuffled ON copy (md5(at::text))", "CLUSTER copy USING shuffled", "DROP INDEX shuffled")
	redo(1, steps)
	r.exec("DELETE FROM copy WHERE at = 4000")
	must(t, second(pipeline().Redo(t.Context(), reel.StepFilter{First: 2, Last: 2})))
	equal(t, r.number(db, "SELECT count(*) FROM copy"), rows)
}
