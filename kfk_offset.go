package reel

import (
	"maps"
	"strconv"
	"strings"
)

// An offsetTable is the MySQL table kfk_offset, in which a Spark job keeps the
// offsets of its steps, as seen by one consumer group. While a pipeline mirrors
// its steps there, the table has the last word on the positions.
type offsetTable struct {
	group string
	// zone is SQL for the zone in which the column `datetime` is read and written.
	zone string
}

// An offsetRow is a partition's latest row in the table.
type offsetRow struct{ step, until int64 }

// splitPartition returns the topic and the number of a partition named "topic/N".
func splitPartition(name string) (topic string, number int) {
	at := strings.LastIndexByte(name, '/')
	number, _ = strconv.Atoi(name[at+1:])
	return name[:max(at, 0)], number
}

// partitionsByTopic counts the partitions of each topic.
func partitionsByTopic(positions map[string]Position) map[string]int {
	counts := map[string]int{}
	for name := range positions {
		topic, _ := splitPartition(name)
		counts[topic]++
	}
	return counts
}

// latestOffsets returns the latest row of each partition that has one, looking
// beyond a topic's last rows only for the partitions in expected. It locks those
// rows, so that a DELETE cannot slip in before the rows that would hide it.
func (tx *bookTx) latestOffsets(positions map[string]Position, expected func(name string) bool) (map[string]offsetRow, error) {
	latest := map[string]offsetRow{}
	find := func(topic, condition string, args ...any) error {
		var number int
		var row offsetRow
		return tx.each("SELECT `partition`, step, `until` FROM kfk_offset WHERE topic = ? AND `group` = ?"+condition+
			" ORDER BY step DESC LIMIT ? FOR UPDATE", append(list(topic, tx.offsets.group), args...),
			list(&number, &row.step, &row.until), func() {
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

// knownOffsets returns the table's latest rows as the ledger last saw or wrote them.
func (tx *bookTx) knownOffsets() (map[string]offsetRow, error) {
	known := map[string]offsetRow{}
	var name string
	var row offsetRow
	err := tx.each("SELECT partition_name, step, until_int FROM reel_kfk_offsets WHERE pipeline = @pipeline", nil,
		list(&name, &row.step, &row.until), func() { known[name] = row })
	return known, err
}

func (tx *bookTx) rememberOffsets(latest map[string]offsetRow) error {
	if err := tx.exec("DELETE FROM reel_kfk_offsets WHERE pipeline = @pipeline"); err != nil {
		return err
	}
	var rows [][]any
	for name, row := range latest {
		rows = append(rows, list(name, row.step, row.until))
	}
	return tx.insert("reel_kfk_offsets", "partition_name, step, until_int", rows)
}

// obeyOffsets turns rows deleted from the table into a pending rewind, and
// refuses rows that another job has added. It does nothing without the table.
func (tx *bookTx) obeyOffsets() error {
	if tx.offsets == nil {
		return nil
	}
	positions, err := tx.positions()
	if err != nil {
		return err
	}
	known, err := tx.knownOffsets()
	if err != nil {
		return err
	}
	latest, err := tx.latestOffsets(positions, func(name string) bool { _, ok := known[name]; return ok })
	if err != nil || maps.Equal(latest, known) {
		return err
	}
	for name, row := range latest {
		if was, ok := known[name]; !ok || row.step > was.step {
			return Permanentf("another job has added step %d of group %q to kfk_offset: stop that job, "+
				"then `reel run` imports its steps and goes on after them", row.step, tx.offsets.group)
		}
	}
	return tx.followOffsets(latest)
}

// followOffsets takes the table's latest rows as known, and adds a rewind to them
// unless the pipeline stands there and no pending step can move it away. A
// partition without a row goes back to the start.
func (tx *bookTx) followOffsets(latest map[string]offsetRow) error {
	if err := tx.rememberOffsets(latest); err != nil {
		return err
	}
	now, err := tx.positions()
	if err != nil {
		return err
	}
	to, err := tx.positionsAt(tx.entry.startStep)
	if err != nil {
		return err
	}
	for name, row := range latest {
		to[name] = IntPosition(row.until)
	}
	pending, err := tx.pendingSteps()
	if err != nil || len(pending) == 0 && maps.Equal(now, to) {
		return err
	}
	return tx.addRewind(&Step{Kind: KindRewind, Worker: offsetTableWorker, Ranges: moves(now, to)})
}

// offsetTableWorker stands as the worker of the steps that come from the table.
const offsetTableWorker = "kfk_offset"

// mirrorOffsets writes a row for every partition once a step has moved the
// positions. A step that a pending rewind will override gets none: they would
// put back what a DELETE has just taken out.
func (tx *bookTx) mirrorOffsets(s *Step) error {
	if tx.offsets == nil {
		return nil
	}
	pending, err := tx.pendingSteps()
	if err != nil {
		return err
	}
	for _, other := range pending {
		if other.Kind == KindRewind && other.Number > s.Number {
			return nil
		}
	}
	positions, err := tx.positions()
	if err != nil {
		return err
	}
	if s.Undo { // or a later DELETE could go to a step whose output is gone
		where, args := tx.offsets.ofPipeline(positions)
		if err := tx.exec("DELETE FROM kfk_offset WHERE "+where+" AND step > ?", append(args, *s.Target)...); err != nil {
			return err
		}
	}
	read := map[string]Range{}
	if s.Kind == KindData {
		for _, r := range s.Ranges {
			read[r.Partition] = r
		}
	}
	latest := map[string]offsetRow{}
	var tuples []string
	var args []any
	for _, r := range standingAt(positions) {
		if moved, ok := read[r.Partition]; ok {
			r = moved
		}
		topic, number := splitPartition(r.Partition)
		from, _ := r.From.Int()
		until, _ := r.Until.Int()
		latest[r.Partition] = offsetRow{s.Number, until}
		tuples = append(tuples, "(?, ?, ?, ?, ?, ?, ?, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', "+tx.offsets.zone+"))")
		args = append(args, topic, tx.offsets.group, s.Number, number, from, until, r.Count)
	}
	if err := tx.exec("INSERT INTO kfk_offset (topic, `group`, step, `partition`, `from`, `until`, `count`, `datetime`) VALUES "+
		strings.Join(tuples, ", "), args...); err != nil {
		return err
	}
	return tx.rememberOffsets(latest)
}
