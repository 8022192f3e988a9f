package kfkoffset

import (
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel/internal/ledger"
)

// An offsetRow is a partition's latest row in the table.
type offsetRow struct{ step, until int64 }

// splitPartition returns the topic and the number of a partition named "topic/N".
func splitPartition(name string) (topic string, number int) {
	at := strings.LastIndexByte(name, '/')
	number, _ = strconv.Atoi(name[at+1:])
	return name[:max(at, 0)], number
}

// partitionsByTopic counts the partitions of each topic.
func partitionsByTopic(positions ledger.Positions) map[string]int {
	counts := map[string]int{}
	for name := range positions {
		topic, _ := splitPartition(name)
		counts[topic]++
	}
	return counts
}

// ofPipeline returns the condition that picks the pipeline's rows of kfk_offset.
func (t *table) ofPipeline(positions ledger.Positions) (string, []any) {
	args := []any{t.Group}
	for topic := range partitionsByTopic(positions) {
		args = append(args, topic)
	}
	return "`group` = ? AND topic IN (" + ledger.Placeholders(len(args)-1) + ")", args
}

// latestRows returns the latest row of each partition that has one, looking
// beyond a topic's last rows only for the partitions in expected. It locks those
// rows, so that a DELETE cannot slip in before the rows that would hide it.
func (t *table) latestRows(tx *ledger.Tx, positions ledger.Positions, expected func(name string) bool) (map[string]offsetRow, error) {
	latest := map[string]offsetRow{}
	find := func(topic, condition string, args ...any) error {
		var number int
		var row offsetRow
		return tx.Each("SELECT `partition`, step, `until` FROM kfk_offset WHERE topic = ? AND `group` = ?"+condition+
			" ORDER BY step DESC LIMIT ? FOR UPDATE", append([]any{topic, t.Group}, args...),
			[]any{&number, &row.step, &row.until}, func() {
				name := topic + "/" + strconv.Itoa(number)
				if _, seen := latest[name]; !seen && positions[name] != "" {
					latest[name] = row
				}
			})
	}
	for topic, partitions := range partitionsByTopic(positions) {
		if err := find(topic, "", partitions); err != nil {
			return nil, err
		}
	}
	for name := range positions {
		if _, seen := latest[name]; !seen && expected(name) {
			topic, number := splitPartition(name)
			if err := find(topic, " AND `partition` = ?", number, 1); err != nil {
				return nil, err
			}
		}
	}
	return latest, nil
}

// knownRows returns the table's latest rows as the ledger last saw or wrote them.
func (t *table) knownRows(tx *ledger.Tx) (map[string]offsetRow, error) {
	known := map[string]offsetRow{}
	var name string
	var row offsetRow
	err := tx.Each("SELECT partition_name, step, until_int FROM reel_kfk_offsets WHERE pipeline = @pipeline", nil,
		[]any{&name, &row.step, &row.until}, func() { known[name] = row })
	return known, err
}

func (t *table) remember(tx *ledger.Tx, latest map[string]offsetRow) error {
	if err := tx.Exec("DELETE FROM reel_kfk_offsets WHERE pipeline = @pipeline"); err != nil {
		return err
	}
	var rows [][]any
	for name, row := range latest {
		rows = append(rows, []any{name, row.step, row.until})
	}
	return tx.Insert("reel_kfk_offsets", "partition_name, step, until_int", rows)
}

// importSteps imports a bounded number of steps, and reports whether it found any.
func (t *table) importSteps(tx *ledger.Tx) (bool, error) {
	const mostSteps = 5000
	positions, err := tx.Positions()
	if err != nil {
		return false, err
	}
	where, args := t.ofPipeline(positions)
	var first sql.NullInt64
	if _, err := tx.One("SELECT MIN(step) FROM kfk_offset WHERE "+where+" AND step > ?",
		append(args, tx.Entry.LastStep), &first); err != nil || !first.Valid {
		return false, err
	}
	rows := " FROM kfk_offset WHERE " + where + " AND step BETWEEN ? AND ?"
	args = append(args, first.Int64, first.Int64+mostSteps)
	const count = "COALESCE(`count`, `until` - `from`)"
	if err := tx.Exec("INSERT INTO reel_steps (pipeline, step, kind, state, committed_at, records, written, rejected, worker, epoch, undoes)"+
		" SELECT @pipeline, step, 'data', 'done', COALESCE(CONVERT_TZ(MAX(`datetime`), "+t.zone+", '+00:00'), @now),"+
		" SUM("+count+"), 0, 0, '"+ledger.HookWorker+"', 0, FALSE"+rows+" GROUP BY step", args...); err != nil {
		return false, err
	}
	if err := tx.Exec("INSERT INTO reel_ranges (pipeline, step, partition_name, from_int, until_int, records)"+
		" SELECT @pipeline, step, CONCAT(topic, '/', `partition`), `from`, `until`, "+count+rows, args...); err != nil {
		return false, err
	}
	if _, err := tx.One("SELECT MAX(step)"+rows, args, &tx.Entry.LastStep); err != nil {
		return false, err
	}
	tx.Entry.ImportedStep = tx.Entry.LastStep
	tx.Entry.Moved()
	// The start step is dated before all others, or no time could name the imported ones.
	var oldest time.Time
	if _, err := tx.One("SELECT committed_at FROM reel_steps WHERE pipeline = @pipeline AND step = ?", []any{first.Int64}, &oldest); err != nil {
		return false, err
	}
	if err := tx.Exec("UPDATE reel_steps SET committed_at = ? WHERE pipeline = @pipeline AND step = 0 AND committed_at > ?",
		oldest.Add(-time.Second), oldest); err != nil {
		return false, err
	}
	if positions, err = tx.PositionsAt(tx.Entry.LastStep); err != nil {
		return false, err
	}
	for name, at := range positions {
		offset, ok := at.Int()
		if err := tx.Exec("UPDATE reel_positions SET position_int = ?, witness = NULL WHERE pipeline = @pipeline AND partition_name = ?",
			sql.NullInt64{Int64: offset, Valid: ok}, name); err != nil {
			return false, err
		}
	}
	return true, nil
}
