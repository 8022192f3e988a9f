package sqlsource_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
)

// readLocated reads a range as another program would, and returns the ids and the number of tasks.
func (d *database) readLocated(source reel.Source, r reel.Range, tasks int) (ids []int, used int) {
	reading, err := source.(handoff.Query).Locate(d.Context(), []reel.Range{r}, tasks)
	d.must(err)
	db := d.pool(d.url)
	defer db.Close()
	for _, predicate := range reading.Predicates {
		rows, err := db.QueryContext(d.Context(), "SELECT id FROM ("+reading.Query+") t WHERE "+predicate)
		d.must(err)
		for rows.Next() {
			var id int
			d.must(rows.Scan(&id))
			ids = append(ids, id)
		}
		d.must(rows.Err())
		d.must(rows.Close())
	}
	return ids, len(reading.Predicates)
}

func TestPredicatesGiveEachRowOnce(t *testing.T) {
	on(t, "", func(d *database) {
		const total = 900
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP(6), name varchar(30), fee decimal(9,3), ratio double precision)`)
		d.insert("t", total, func(i int) string {
			return fmt.Sprintf(`%d, '2021-01-01 00:00:00.%06d', 'é''; -- \ ? $1 %d', %d.125, %g`, i, 1+i/7, i%50, i%200, float64(i%300)/3)
		})
		for _, o := range []options{
			{Table: "t"},
			{Table: "t", Descending: true},
			{Table: "t", Cursor: []string{"at"}},
			{Table: "t", Cursor: []string{"name"}},
			{Table: "t", Cursor: []string{"fee", "at"}, Descending: true},
			{Query: "SELECT id, name FROM t ORDER BY id DESC", Cursor: []string{"name"}},
			{Query: "WITH c AS (SELECT * FROM t) SELECT * FROM c", Cursor: []string{"at"}},
		} {
			f := d.fromStart(o, 400)
			f.limits.RangesOnly = true
			var all []int
			mostTasks := 0
			for {
				r := f.at
				if f.step(); f.at.From == r.From {
					break
				}
				r.Until, r.Count = f.at.From, f.batch.Count()
				ids, tasks := d.readLocated(f.source, r, 3)
				if int64(len(ids)) != r.Count {
					d.Errorf("%+v: the predicates of %v give %d rows", o, r, len(ids))
				}
				all, mostTasks = append(all, ids...), max(mostTasks, tasks)
			}
			slices.Sort(all)
			if read := len(all); read != total || len(slices.Compact(all)) != total || mostTasks != 3 {
				d.Errorf("%+v: %d rows were read by up to %d tasks; want each of %d once, by 3", o, read, mostTasks, total)
			}
		}
		if d.describe(options{Table: "t", Setup: []string{"SELECT 1"}}).RangesOnly {
			d.Error("a source with setup offers its ranges to other programs")
		}
	})
}
