package reeltest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reel/reel"
)

var changeChecks = []check[*sinkTrial]{
	{"Changes", applyChanges},
	{"Truncate", applyTruncate},
}

// tables take the ids in turn, so that they are interleaved in a step.
var tables = []string{"a", "b", "c"}

func tableOf(id int64) string { return tables[id%int64(len(tables))] }

// idsOfTables returns those of all tables, and checks that each is in its own.
func idsOfTables(t *testing.T, idsIn func(table string) []int64) (all []int64) {
	for _, table := range tables {
		ids := idsIn(table)
		if slices.ContainsFunc(ids, func(id int64) bool { return tableOf(id) != table }) {
			t.Errorf("the table %s holds %v, of which some belong to another", table, ids)
		}
		all = append(all, ids...)
	}
	return all
}

// schemaOf returns nil for a sink that needs to know neither table nor key.
func (t *sinkTrial) schemaOf(id int64) *reel.Schema {
	if t.TableIDs == nil && !t.Changes {
		return nil
	}
	s := reel.Schema{Columns: reel.Columns{{Name: "id", Type: reel.TypeInteger, NotNull: true, Key: 1}, {Name: "text", Type: reel.TypeText}}}
	if t.TableIDs != nil {
		s.Table = tableOf(id)
	}
	return s.Shared()
}

// A change happens to the row of an id or, as a truncate, to its table.
type change struct {
	op reel.Op
	id int64
}

// apply commits a step of changes. Those of even ids come with their old rows.
func (w *writer) apply(step int64, changes ...change) {
	w.Helper()
	ids := make([]int64, len(changes))
	for i, c := range changes {
		ids[i] = c.id
	}
	b := w.batch(step, ids...)
	for i, c := range changes {
		r := &b.Records[i]
		if r.Op = c.op; c.id%2 == 0 && (c.op == reel.OpUpdate || c.op == reel.OpDelete) {
			r.Before = r.Value
		}
		switch c.op {
		case reel.OpDelete:
			r.Value = nil
		case reel.OpTruncate:
			r.Key, r.Value = nil, nil
		}
	}
	w.must(fmt.Sprintf("Write of the changes %v", changes), w.try(w.ctx, b))
}

func (t *sinkTrial) openForChanges() *writer {
	if !t.Changes {
		t.Skip("the fixture does not apply changes")
	}
	w := t.open().begin()
	w.apply(1, change{reel.OpRead, 1}, change{reel.OpRead, 2}, change{reel.OpInsert, 3}, change{reel.OpInsert, 4})
	t.expectStored("after reads and inserts", 1, 2, 3, 4)
	return w
}

func applyChanges(t *sinkTrial) {
	w := t.openForChanges()
	w.apply(2, change{reel.OpUpdate, 1}, change{reel.OpDelete, 2}, change{reel.OpDelete, 3}, change{reel.OpUpdate, 4}, change{reel.OpDelete, 9})
	t.expectStored("after updates, deletes and a delete of no row", 1, 4)
	w.apply(3, change{reel.OpInsert, 5}, change{reel.OpDelete, 4}, change{reel.OpDelete, 5}, change{reel.OpInsert, 4},
		change{reel.OpInsert, 6}, change{reel.OpUpdate, 6})
	t.expectStored("after several changes to a row in one step", 1, 4, 6)
}

func applyTruncate(t *sinkTrial) {
	w := t.openForChanges()
	w.apply(2, change{reel.OpInsert, 7}, change{reel.OpTruncate, 1}, change{reel.OpInsert, 10})
	want := []int64{10}
	if t.TableIDs != nil {
		want = append(want, 2, 3)
	}
	t.expectStored("after a truncate between two inserts", want...)
}
