package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/connect/kafka"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// Sets have these routes from v3 on. The first makes a CSV's rows into typed changes of
// two tables, and writes them to a topic. The others route that topic's records by table.
var (
	typedTopic  = route{name: "typed_topic", sink: toTopic}
	typedTables = route{name: "typed_tables", sink: toTable, crash: afterWrite}
	typedFolder = route{name: "typed_folder", sink: toFolder, crash: beforeRename}
	typedRoutes = []route{typedTopic, typedTables, typedFolder}
)

// changeLines are the CSV, in which a row's id is its index. A set holds those up to
// storedChanges. No later one is for items, so only what is stored leads to that table.
var changeLines = []string{
	"id,table,op,qty",
	"1,orders,read,1", "2,items,insert,2", "3,orders,update,3", "4,items,delete,4", "5,items,truncate,5", "6,orders,insert,6",
	"7,orders,insert,2.5", "8,orders,insert,many",
}

const storedChanges = 6

// changeOf makes the change of a row. Its schema leaves qty to be inferred.
func changeOf(id int) reel.Record {
	cells := strings.Split(changeLines[id], ",")
	r := reel.Record{
		Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil, `{"id":%d,"fee":19.90,"qty":%s}`, id, cells[3]),
		Time: timeOf(id), Headers: []reel.Header{{Key: "unit", Value: []byte("€")}},
		Schema: reel.Schema{Namespace: "shop", Table: cells[1], Columns: reel.Columns{
			{Name: "id", Type: reel.TypeInteger, Width: 32, NotNull: true, Key: 1},
			{Name: "fee", Type: reel.TypeDecimal, Precision: 12, Scale: 2},
		}}.Shared(),
	}
	switch r.Op, _ = reel.ParseOp(cells[2]); r.Op {
	case reel.OpUpdate:
		r.Before = fmt.Appendf(nil, `{"id":%d,"fee":5.00,"qty":0}`, id)
	case reel.OpDelete:
		r.Before, r.Value = r.Value, nil
	case reel.OpTruncate:
		r.Key, r.Value = nil, nil
	}
	return r
}

func makeChanges(_ context.Context, in, out *reel.Batch) error {
	out.Typed = true
	for _, r := range in.Records {
		// A column of numbers that had turned to text would not fit.
		var row struct{ ID, Qty float64 }
		if err := json.Unmarshal(r.Value, &row); err != nil {
			return reel.Permanentf("the CSV gave %s: %w", r.Value, err)
		}
		out.Add(changeOf(int(row.ID)))
	}
	return nil
}

func rejectUpdate(_ context.Context, in, out *reel.Batch) (rejects error) {
	out.Typed = true
	for i, r := range in.Records {
		if r.Op == reel.OpUpdate {
			rejects = reel.Rejects{{Index: i, Cause: errors.New("no updates")}}
		} else {
			out.Add(r)
		}
	}
	return rejects
}

func (w *world) changesFile() string { return filepath.Join(w.dir, "changes.csv") }

// typedPipeline returns a new worker for one of typedRoutes.
func (w *world) typedPipeline(r route, ledger *reel.Ledger) *reel.Pipeline {
	p := newWorker(r.name, ledger)
	var err error
	if r == typedTopic {
		p.Source, err = file.NewSource(w.changesFile(), file.SourceOptions{})
	} else {
		p.Source, err = kafka.NewSource(w.topic("typed_shop"), kafka.SourceOptions{Start: kafka.StartEarliest()})
	}
	must(w.t, err)
	switch r.sink {
	case toTopic:
		p.Transform = reel.TransformFunc(makeChanges)
		p.Sink, err = kafka.NewSink(w.topic("typed_{schema}"), kafka.SinkOptions{})
	case toTable:
		p.Sink, err = w.newSink(w.pool, sqlsink.Options{Table: "typed_{table}"})
	case toFolder:
		p.Transform = reel.TransformFunc(rejectUpdate)
		p.Sink, err = file.NewSink(filepath.Join(w.dir, r.name+"_out", "{table}"), file.SinkOptions{})
	}
	must(w.t, err)
	w.closeLater(p)
	return p
}

// feedChanges makes the CSV end with the row last, and copies it to the topic.
func (w *world) feedChanges(ledger *reel.Ledger, last int) {
	must(w.t, os.WriteFile(w.changesFile(), []byte(strings.Join(changeLines[:last+1], "\n")+"\n"), 0o666))
	must(w.t, w.typedPipeline(typedTopic, ledger).Run(w.t.Context()))
}

// recordTyped leaves the tables and the folder each with a pending step of both tables.
func (w *world) recordTyped(ledger *reel.Ledger) {
	must(w.t, w.cluster.CreateTopic("typed_shop", 2, map[string]string{"retention.ms": "-1"}))
	w.feedChanges(ledger, storedChanges-2)
	for _, r := range typedRoutes[1:] {
		must(w.t, w.typedPipeline(r, ledger).Run(w.t.Context()))
	}
	w.feedChanges(ledger, storedChanges)
	for _, r := range typedRoutes[1:] {
		w.freeze(w.typedPipeline(r, ledger), r.crash, (*reel.Pipeline).Run)
	}
}

func (w *world) carryOnTyped(ledger *reel.Ledger) {
	t, ctx := w.t, w.t.Context()
	kept := w.rejects(ledger, typedFolder)
	if len(kept) != 1 {
		t.Fatalf("the folder has %d rejects, want the update", len(kept))
	}
	w.expectChange("the ledger", kept[0], 3)

	// Were the file's types settled afresh, qty would be text and its last row no reject.
	w.feedChanges(ledger, len(changeLines)-1)
	if rejects := w.rejects(ledger, typedTopic); len(rejects) != 1 || !strings.Contains(string(rejects[0].Value), "many") {
		t.Fatalf("the CSV's rejects are %v, want only the row with text among numbers", rejects)
	}

	reader := w.typedPipeline(typedTables, w.emptyLedger())
	var read []int
	reader.Sink = reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
		for _, r := range b.Records {
			id := r.Time.UTC().Minute() // see timeOf; a truncate has no other trace of it
			w.expectChange("the topic", r, id)
			read = append(read, id)
		}
		return nil
	})
	must(t, reader.Run(ctx))
	if slices.Sort(read); !slices.Equal(read, []int{1, 2, 3, 4, 5, 6, 7}) {
		t.Fatalf("the topic has the changes %v, want 1 to 7", read)
	}

	narrow := w.qtyType()
	for r, orders := range map[route]string{typedTables: "1 3 6 2.5", typedFolder: "1 6 2.5"} {
		must(t, w.typedPipeline(r, ledger).Run(ctx))
		w.expectRouted(r, "after a run", orders, storedItems)
		p := w.typedPipeline(r, ledger)
		w.change(p.Rewind(ctx, reel.ToStep(w.steps(p)[0].Number).WithUndo()))
		w.expectRouted(r, "after an undo", "", "")
		must(t, p.Run(ctx))
		w.expectRouted(r, "after an undo and a run", orders, storedItems)
	}
	if w.qtyType() == narrow {
		t.Errorf("the inferred column is still %s", narrow)
	}
}

// resetTyped carries on from the markers alone.
func (w *world) resetTyped(empty *reel.Ledger) {
	for _, r := range typedRoutes {
		p := w.typedPipeline(r, empty)
		w.change(p.Reset(w.t.Context(), reel.ToSink()))
		must(w.t, p.Run(w.t.Context()))
	}
	w.expectRouted(typedTables, "after a reset and a run", "1 3 6", storedItems)
	w.expectRouted(typedFolder, "after a reset and a run", "1 6", storedItems)
}

func (w *world) rejects(ledger *reel.Ledger, r route) (records []reel.Record) {
	for reject, err := range ledger.Rejects(w.t.Context(), r.name, reel.StepFilter{}) {
		must(w.t, err)
		records = append(records, reject.Record)
	}
	return records
}

func (w *world) expectChange(place string, got reel.Record, id int) {
	parts := func(r reel.Record) []any { return []any{r.Op, r.Key, r.Value, r.Before, r.Headers, r.Schema} }
	if got, want := parts(got), parts(changeOf(id)); !reflect.DeepEqual(got, want) {
		w.t.Errorf("%s gave\n%s\nwant\n%s", place, got, want)
	}
}

func (w *world) qtyType() string {
	columns := w.seeTable("typed_orders")
	declared, _, _ := strings.Cut(columns[slices.IndexFunc(columns, func(c string) bool { return strings.HasPrefix(c, "qty ") })], ":")
	return declared
}

// storedItems is the history of items: an insert, a delete's old row, and a truncate's empty one.
const storedItems = "2 4 0"

// expectRouted compares each table's values of qty, in any order. A missing one is 0.
func (w *world) expectRouted(r route, when, orders, items string) {
	w.t.Helper()
	for table, want := range map[string]string{"orders": orders, "items": items} {
		var rows, got []string
		if r.sink == toFolder {
			rows = w.lines(filepath.Join(r.name+"_out", table))
		} else {
			for _, qty := range w.column("SELECT COALESCE(qty, 0) FROM typed_%s", table) {
				rows = append(rows, `{"qty":`+qty+`}`)
			}
		}
		for _, text := range rows {
			var row struct{ Qty float64 }
			must(w.t, json.Unmarshal([]byte(text), &row))
			got = append(got, fmt.Sprint(row.Qty))
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
			w.t.Fatalf("%s, %s of %s holds %v, want [%s]", when, table, r.name, got, want)
		}
	}
}
