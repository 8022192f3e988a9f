package sim

import (
	"context"
	"database/sql/driver"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
)

// In these schedules the pipeline stands in for a job that has made the first steps,
// and the operator also deletes the later rows of kfk_offset.

// kfkTables are the job's table, and what MySQL's catalog says of it.
var kfkTables = []statement{
	{text: "CREATE TABLE kfk_offset (topic TEXT, `group` TEXT, step INT, `partition` INT, `from` INT, `until` INT, `count` INT, " +
		"`datetime` TEXT, UNIQUE (topic, `group`, step, `partition`))"},
	{text: "CREATE VIEW TABLES AS SELECT 'reel' AS TABLE_SCHEMA, 'kfk_offset' AS TABLE_NAME, 'InnoDB' AS ENGINE"},
	{text: "CREATE VIEW COLUMNS AS SELECT 'reel' AS TABLE_SCHEMA, 'kfk_offset' AS TABLE_NAME, 'datetime' AS COLUMN_NAME, 'datetime' AS DATA_TYPE"},
}

var (
	// Transactions run one at a time, so none needs a lock, and all clocks are in UTC.
	mysqlWords = strings.NewReplacer(" FOR UPDATE", "", "UTC_TIMESTAMP(3)", "strftime('', '')", "UTC_TIMESTAMP()", "strftime('', '')",
		"@@global.time_zone", "'+00:00'", "information_schema.", "", "DATABASE()", "'reel'", " IF(", " iif(")
	mysqlHint = regexp.MustCompile(`FORCE INDEX \((\w+)\)`)
)

// forSQLite respells what only MySQL understands.
func forSQLite(text string) string {
	return mysqlHint.ReplaceAllString(mysqlWords.Replace(text), "INDEXED BY $1")
}

// posingAsMySQL reaches the same database, and says that it is MySQL.
type posingAsMySQL struct{ *ledgerServer }

func (s posingAsMySQL) Connect(context.Context) (driver.Conn, error) {
	return &connection{server: s.ledgerServer, mysql: true}, nil
}

// A kfkRow is a row of kfk_offset.
type kfkRow struct {
	step        int64
	partition   string
	from, until int64
}

func (s *ledgerServer) kfkRows() (all []kfkRow) {
	rows, err := s.db.Query("SELECT step, topic || '/' || `partition`, `from`, `until` FROM kfk_offset ORDER BY step, `partition`")
	must(err)
	defer rows.Close()
	for rows.Next() {
		var r kfkRow
		must(rows.Scan(&r.step, &r.partition, &r.from, &r.until))
		all = append(all, r)
	}
	must(rows.Err())
	return all
}

// runJob makes one or two steps, with a record of each partition that has one left.
func (w *world) runJob() {
	f := &w.facts
	for at := range pick[int64](w, 1, 2) {
		var ranges []reel.Range
		for i := range len(f.source) {
			if name := w.log.Prefix + strconv.Itoa(i); int64(len(f.source[name])) > at {
				ranges = append(ranges, reel.Range{Partition: name, From: reel.IntPosition(at), Until: reel.IntPosition(at + 1), Count: 1})
				_, err := w.ledger.db.Exec("INSERT INTO kfk_offset VALUES ('t', 'job', ?, ?, ?, ?, 1, strftime('', ''))", at+1, i, at, at+1)
				must(err)
			}
		}
		if ranges != nil {
			f.jobSteps++
			ids, _ := f.expected(ranges, 0)
			f.writes = append(f.writes, write{mark: reel.Mark{Step: f.jobSteps}, ranges: ranges, ids: ids, by: &command{verb: "job"}})
		}
	}
}

// adopted reports whether the pipeline has gone on from the job, if there was one.
// Until then it is the job's to go back.
func (w *world) adopted() bool {
	if w.kfkOffset {
		w.look(w.facts.firstOpenStep())
	}
	return !w.kfkOffset || w.facts.lastStep() > w.facts.jobSteps
}

// deleteRows goes back as the job's operators did. MySQL would make it wait for a
// commit in flight, which has locked the latest rows.
func (w *world) deleteRows() {
	if w.locked() || !w.adopted() {
		return
	}
	after := pick(w, 0, w.recentStep(), w.recentStep(), w.recentStep())
	w.look(w.facts.firstOpenStep())
	result, err := w.ledger.db.Exec("DELETE FROM kfk_offset WHERE step > ?", after)
	must(err)
	if deleted, _ := result.RowsAffected(); deleted > 0 {
		w.note("the rows after step %d are deleted from kfk_offset", after)
		w.facts.deletes++
		if open := w.facts.steps[w.facts.firstOpenStep()]; open.State == reel.StatePending {
			w.tally.count(events, "delete under a pending "+string(open.Kind)+" step")
		}
	}
}

// seeRows shows the checker what kfk_offset holds.
func (f *facts) seeRows(rows []kfkRow) {
	if len(f.kfkTables) == 0 || !slices.Equal(rows, f.kfkTables[len(f.kfkTables)-1]) {
		f.kfkTables = append(f.kfkTables, rows)
	}
}

// checkKfkRows requires that the table, whenever it was seen, told a true story by
// itself. Each row has its step's position, and goes on from the row before it unless
// `reel rewind` made it. A DELETE that a later row has hidden leaves a gap.
func (f *facts) checkKfkRows(h history) error {
	for _, rows := range f.kfkTables {
		before := map[string]kfkRow{}
		for _, r := range rows {
			s := f.steps[r.step]
			if f.lastStep() >= f.jobSteps && (s.State != reel.StateDone || r.until != h.after[r.step][r.partition]) {
				return fmt.Errorf("kfk_offset has %+v, and that step is %s and ends at %d", r, s.State, h.after[r.step][r.partition])
			}
			if last, ok := before[r.partition]; ok && s.Target == nil && r.from != last.until {
				return fmt.Errorf("a DELETE was not obeyed: kfk_offset has %+v after %+v", r, last)
			}
			before[r.partition] = r
		}
	}
	return nil
}

// unobeyed says where the pipeline does not stand at the table's latest rows. A
// partition without a row stands where the history begins, or once began.
func (f *facts) unobeyed(h history) error {
	if !f.kfkOffset {
		return nil
	}
	latest := map[string]int64{}
	for _, r := range f.kfkTables[len(f.kfkTables)-1] {
		latest[r.partition] = r.until
	}
	for _, name := range slices.Sorted(maps.Keys(f.source)) {
		at, ok := latest[name]
		for start := range f.starts {
			if !ok && h.after[start][name] == h.positions[name] {
				at = h.positions[name]
			}
		}
		if at != h.positions[name] {
			return fmt.Errorf("partition %s stands at %d, and at %d in kfk_offset", name, h.positions[name], at)
		}
	}
	return nil
}
