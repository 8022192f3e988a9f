// Package kfkoffset lets a pipeline stand in for a Spark job that keeps the offsets
// of its steps in the MySQL table kfk_offset. It is a [ledger.Hook]: the pipeline
// imports the job's steps, writes its own there, and takes a DELETE as a rewind.
package kfkoffset

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/sql/dialect"
)

// Options say whose place a pipeline takes.
type Options struct {
	Group string
	// OwnsOffsets is set if the source has offsets and is not shared.
	OwnsOffsets bool
	// HasStart is set if the user has said where to begin if the table has no rows.
	HasStart bool
}

// A table is kfk_offset as seen by one consumer group.
type table struct {
	Options
	// zone is SQL for the zone in which the column `datetime` is read and written.
	zone string
}

// Open checks that the pipeline can stand in for the job, and returns its hook.
func (o Options) Open(tx *ledger.Tx) (ledger.Hook, error) {
	switch {
	case tx.Dialect != dialect.MySQL:
		return nil, fault.Permanentf("kfk_offset needs the ledger in the MySQL database that holds that table: set `ledger: mysql://…`")
	case !o.OwnsOffsets:
		return nil, fault.Permanentf("kfk_offset needs a Kafka source that is not shared")
	}
	var engine, timeType string
	found, err := tx.One(`SELECT COALESCE(t.ENGINE, 'a view'), c.DATA_TYPE
		FROM information_schema.TABLES t, information_schema.COLUMNS c
		WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = 'kfk_offset'
		AND c.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME = 'kfk_offset' AND c.COLUMN_NAME = 'datetime'`, nil, &engine, &timeType)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, fault.Permanentf("the ledger's database has no table kfk_offset with a column `datetime`: " +
			"point `ledger` at the database in which the job keeps its offsets")
	case !strings.EqualFold(engine, "InnoDB"):
		return nil, fault.Permanentf("kfk_offset is %s, which has no transactions: run ALTER TABLE kfk_offset ENGINE=InnoDB", engine)
	case strings.EqualFold(timeType, "timestamp"): // an instant, which the server shows in the session's zone
		return &table{o, "@@session.time_zone"}, nil
	}
	return &table{o, "@@global.time_zone"}, nil // the job writes the server's wall clock
}

// Start begins a new pipeline's history where the job began, and numbers a reset's
// step after all that the table has.
func (t *table) Start(tx *ledger.Tx, start *ledger.Step) error {
	at := ledger.Untils(start.Ranges)
	where, args := t.ofPipeline(at)
	if start.Number > 0 {
		var last int64
		_, err := tx.One("SELECT COALESCE(MAX(step), 0) FROM kfk_offset WHERE "+where, args, &last)
		start.Number = max(start.Number, last+1)
		return err
	}
	var topic string
	var number, rows int
	var offset int64
	// Step 0 is the ledger's start step, so rows of that number are folded into it.
	err := tx.Each("SELECT topic, `partition`, IF(step > 0, `from`, `until`) FROM kfk_offset JOIN ("+
		"SELECT topic, `group`, `partition`, MIN(step) AS step FROM kfk_offset WHERE "+where+
		" GROUP BY topic, `group`, `partition`) earliest USING (topic, `group`, `partition`, step)",
		args, []any{&topic, &number, &offset}, func() {
			if name := topic + "/" + strconv.Itoa(number); at[name] != "" {
				at[name] = ledger.Offset(offset)
				rows++
			}
		})
	if err == nil && rows == 0 && !t.HasStart {
		return fault.Permanentf("kfk_offset has no rows for group %q and this source's topics: check `group`, "+
			"or set `start` to begin without any", t.Group)
	}
	start.Ranges = ledger.StandingAt(at)
	return err
}

// Reconcile turns rows deleted from the table into a pending rewind. Rows that
// another job has added are welcome only to adopt: their steps are imported under
// their own numbers, and the pipeline goes on from each partition's latest row.
func (t *table) Reconcile(tx *ledger.Tx, adopt bool) (more bool, err error) {
	if adopt {
		if more, err = t.importSteps(tx); more || err != nil {
			return more, err
		}
	}
	positions, err := tx.Positions()
	if err != nil {
		return false, err
	}
	known, err := t.knownRows(tx)
	if err != nil {
		return false, err
	}
	latest, err := t.latestRows(tx, positions, func(name string) bool { _, ok := known[name]; return ok || adopt })
	if err != nil || maps.Equal(latest, known) {
		return false, err
	}
	for name, row := range latest {
		if was, ok := known[name]; !adopt && (!ok || row.step > was.step) {
			return false, fault.Permanentf("another job has added step %d of group %q to kfk_offset: stop that job, "+
				"then `reel run` imports its steps and goes on after them", row.step, t.Group)
		}
	}
	return false, t.follow(tx, positions, latest)
}

// follow takes the table's latest rows as known, and adds a rewind to them
// unless the pipeline stands there and no pending step can move it away. A
// partition without a row goes back to the start.
func (t *table) follow(tx *ledger.Tx, now ledger.Positions, latest map[string]offsetRow) error {
	if err := t.remember(tx, latest); err != nil {
		return err
	}
	pending, err := tx.PendingSteps()
	for i := 0; err == nil && i < len(pending); i++ {
		if pending[i].Undo {
			latest, err = t.dropUndone(tx, now, &pending[i])
		}
	}
	if err != nil {
		return err
	}
	to, err := tx.EarliestPositions()
	if err != nil {
		return err
	}
	for name, row := range latest {
		to[name] = ledger.Offset(row.until)
	}
	if len(pending) == 0 && maps.Equal(now, to) {
		return nil
	}
	return tx.AddRewind(&ledger.Step{Kind: ledger.KindRewind, Worker: ledger.HookWorker, Ranges: ledger.Moves(now, to)})
}

// dropUndone deletes the rows of the steps that an undo removes, or a DELETE could go
// to a step whose output is gone. It returns the latest rows that are left.
func (t *table) dropUndone(tx *ledger.Tx, positions ledger.Positions, undo *ledger.Step) (map[string]offsetRow, error) {
	where, args := t.ofPipeline(positions)
	if err := tx.Exec("DELETE FROM kfk_offset WHERE "+where+" AND step > ?", append(args, *undo.Target)...); err != nil {
		return nil, err
	}
	latest, err := t.latestRows(tx, positions, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	return latest, t.remember(tx, latest)
}

// StepDone writes a row for every partition once a step has moved the
// positions. A step that a pending rewind will override gets none: they would
// put back what a DELETE has just taken out.
func (t *table) StepDone(tx *ledger.Tx, s *ledger.Step) error {
	positions, err := tx.Positions()
	if err == nil && s.Undo {
		_, err = t.dropUndone(tx, positions, s)
	}
	if err != nil {
		return err
	}
	pending, err := tx.PendingSteps()
	if err != nil || slices.ContainsFunc(pending, func(other ledger.Step) bool { return other.Kind == ledger.KindRewind && other.Number > s.Number }) {
		return err
	}
	read := map[string]ledger.Range{}
	if s.Kind == ledger.KindData {
		for _, r := range s.Ranges {
			read[r.Partition] = r
		}
	}
	latest := map[string]offsetRow{}
	var tuples []string
	var args []any
	for _, r := range ledger.StandingAt(positions) {
		if moved, ok := read[r.Partition]; ok {
			r = moved
		}
		topic, number := splitPartition(r.Partition)
		from, _ := r.From.Int()
		until, _ := r.Until.Int()
		latest[r.Partition] = offsetRow{s.Number, until}
		tuples = append(tuples, "(?, ?, ?, ?, ?, ?, ?, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', "+t.zone+"))")
		args = append(args, topic, t.Group, s.Number, number, from, until, r.Count)
	}
	if err := tx.Exec("INSERT INTO kfk_offset (topic, `group`, step, `partition`, `from`, `until`, `count`, `datetime`) VALUES "+
		strings.Join(tuples, ", "), args...); err != nil {
		return err
	}
	return t.remember(tx, latest)
}
