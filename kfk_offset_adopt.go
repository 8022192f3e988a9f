package reel

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"strconv"
	"strings"
)

// openOffsetTable checks that the pipeline can stand in for a kfk_offset job.
func (s *session) openOffsetTable(ctx context.Context) error {
	switch {
	case s.KfkOffsetGroup == "":
		return nil
	case s.Ledger.dialect != &mysqlDialect:
		return Permanentf("kfk_offset needs the ledger in the MySQL database that holds that table: set `ledger: mysql://…`")
	case !s.source.Offsets || s.source.Shared:
		return Permanentf("kfk_offset needs a Kafka source that is not shared")
	}
	return s.book.transact(ctx, nil, func(tx *bookTx) error {
		var engine, timeType string
		found, err := tx.one(`SELECT COALESCE(t.ENGINE, 'a view'), c.DATA_TYPE
			FROM information_schema.TABLES t, information_schema.COLUMNS c
			WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = 'kfk_offset'
			AND c.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME = 'kfk_offset' AND c.COLUMN_NAME = 'datetime'`, nil, &engine, &timeType)
		switch {
		case err != nil:
			return err
		case !found:
			return Permanentf("the ledger's database has no table kfk_offset with a column `datetime`: " +
				"point `ledger` at the database in which the job keeps its offsets")
		case !strings.EqualFold(engine, "InnoDB"):
			return Permanentf("kfk_offset is %s, which has no transactions: run ALTER TABLE kfk_offset ENGINE=InnoDB", engine)
		}
		// The job writes the server's wall clock. A TIMESTAMP is an instant, which
		// the server shows in the session's zone instead.
		s.book.offsets = &offsetTable{group: s.KfkOffsetGroup, zone: "@@global.time_zone"}
		if strings.EqualFold(timeType, "timestamp") {
			s.book.offsets.zone = "@@session.time_zone"
		}
		return nil
	})
}

// ofPipeline returns the condition that picks the pipeline's rows of kfk_offset.
func (t *offsetTable) ofPipeline(positions map[string]Position) (string, []any) {
	args := list(t.group)
	for topic := range partitionsByTopic(positions) {
		args = append(args, topic)
	}
	return "`group` = ? AND topic IN (" + placeholders(len(args)-1) + ")", args
}

// startingPositions returns where a new pipeline's history begins: where the job
// that it replaces began, or else where the source says.
func (s *session) startingPositions(ctx context.Context) (map[string]Position, error) {
	start := maps.Clone(s.source.Start)
	if s.book.offsets == nil {
		return start, nil
	}
	if err := s.book.view(ctx, func(*bookTx) error { return nil }); !errors.Is(err, ErrNotStarted) {
		return start, err
	}
	return start, s.book.transact(ctx, nil, func(tx *bookTx) error {
		where, args := tx.offsets.ofPipeline(start)
		var topic string
		var number, rows int
		var offset int64
		// Step 0 is the ledger's start step, so rows of that number are folded into it.
		err := tx.each("SELECT topic, `partition`, IF(step > 0, `from`, `until`) FROM kfk_offset JOIN ("+
			"SELECT topic, `group`, `partition`, MIN(step) AS step FROM kfk_offset WHERE "+where+
			" GROUP BY topic, `group`, `partition`) earliest USING (topic, `group`, `partition`, step)",
			args, list(&topic, &number, &offset), func() {
				if name := topic + "/" + strconv.Itoa(number); start[name] != "" {
					start[name] = IntPosition(offset)
					rows++
				}
			})
		if err == nil && rows == 0 && s.source.StartSetting == "" {
			return Permanentf("kfk_offset has no rows for group %q and this source's topics: check `group`, "+
				"or set `start` to begin without any", tx.offsets.group)
		}
		return err
	})
}

// adoptOffsets imports the steps that the table has beyond the ledger's, under
// their own numbers, and goes on from each partition's latest row.
func (b book) adoptOffsets(ctx context.Context) error {
	for more := b.offsets != nil; more; {
		if err := b.update(ctx, func(tx *bookTx) (err error) {
			if more, err = tx.importSteps(); more || err != nil {
				return err
			}
			positions, err := tx.positions()
			if err != nil {
				return err
			}
			known, err := tx.knownOffsets()
			if err != nil {
				return err
			}
			latest, err := tx.latestOffsets(positions, func(string) bool { return true })
			if err != nil || maps.Equal(latest, known) {
				return err
			}
			return tx.followOffsets(latest)
		}); err != nil {
			return err
		}
	}
	return nil
}

// importSteps imports a bounded number of steps, and reports whether it found any.
func (tx *bookTx) importSteps() (bool, error) {
	const mostSteps = 5000
	positions, err := tx.positions()
	if err != nil {
		return false, err
	}
	where, args := tx.offsets.ofPipeline(positions)
	var first sql.NullInt64
	if _, err := tx.one("SELECT MIN(step) FROM kfk_offset WHERE "+where+" AND step > ?",
		append(args, tx.entry.lastStep), &first); err != nil || !first.Valid {
		return false, err
	}
	rows := " FROM kfk_offset WHERE " + where + " AND step BETWEEN ? AND ?"
	args = append(args, first.Int64, first.Int64+mostSteps)
	const count = "COALESCE(`count`, `until` - `from`)"
	if err := tx.exec("INSERT INTO reel_steps (pipeline, step, kind, state, committed_at, records, written, rejected, worker, epoch, undoes)"+
		" SELECT @pipeline, step, 'data', 'done', COALESCE(CONVERT_TZ(MAX(`datetime`), "+tx.offsets.zone+", '+00:00'), @now),"+
		" SUM("+count+"), 0, 0, '"+offsetTableWorker+"', 0, FALSE"+rows+" GROUP BY step", args...); err != nil {
		return false, err
	}
	if err := tx.exec("INSERT INTO reel_ranges (pipeline, step, partition_name, from_int, until_int, records)"+
		" SELECT @pipeline, step, CONCAT(topic, '/', `partition`), `from`, `until`, "+count+rows, args...); err != nil {
		return false, err
	}
	if _, err := tx.one("SELECT MAX(step)"+rows, args, &tx.entry.lastStep); err != nil {
		return false, err
	}
	tx.entry.importedStep = tx.entry.lastStep
	tx.entry.moved()
	// The start step is dated before all others, or no time could name the imported ones.
	if err := tx.exec(`UPDATE reel_steps s, reel_steps imported SET s.committed_at = imported.committed_at - INTERVAL 1 SECOND
		WHERE s.pipeline = @pipeline AND s.step = 0 AND imported.pipeline = @pipeline AND imported.step = ?
		AND s.committed_at > imported.committed_at`, first.Int64); err != nil {
		return false, err
	}
	if positions, err = tx.positionsAt(tx.entry.lastStep); err != nil {
		return false, err
	}
	for name, at := range positions {
		if err := tx.exec("UPDATE reel_positions SET position_int = ?, witness = NULL WHERE pipeline = @pipeline AND partition_name = ?",
			storePosition(at).integer, name); err != nil {
			return false, err
		}
	}
	return true, nil
}

// lastOffsetStep returns the highest step in the table, or 0.
func (tx *bookTx) lastOffsetStep(positions map[string]Position) (last int64, err error) {
	if tx.offsets != nil {
		where, args := tx.offsets.ofPipeline(positions)
		_, err = tx.one("SELECT COALESCE(MAX(step), 0) FROM kfk_offset WHERE "+where, args, &last)
	}
	return last, err
}

// checkOwnOutput refuses to remove the output of steps from first on if another
// job wrote some of it, since its rows carry no step number.
func (tx *bookTx) checkOwnOutput(first int64) error {
	if first <= tx.entry.importedStep {
		return Permanentf("steps up to %d were imported from kfk_offset, and reel cannot tell which output is theirs: "+
			"choose later steps, or remove that output yourself and rewind with --keep-output", tx.entry.importedStep)
	}
	return nil
}
