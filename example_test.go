package reel_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
)

// Follow a table with the program's own code. Each step is delivered at least
// once, and its number tells a repeat.
func Example() {
	ctx := context.Background()
	db, remove := shop()
	defer remove()

	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	source, err := sqlite.NewSource(db, sqlite.SourceOptions{Table: "orders"})
	check(err)
	p := reel.Pipeline{
		Name:   "print-orders",
		Ledger: ledger,
		Source: source,
		Sink: reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
			for _, r := range b.Records {
				fmt.Printf("step %d: %s\n", b.Step.Number, r.Value)
			}
			return nil
		}),
		Limits:     reel.Limits{Records: 2},
		UntilEmpty: true,
	}
	check(p.Run(ctx))
	// Output:
	// step 1: {"id":1,"item":"tea"}
	// step 1: {"id":2,"item":"jam"}
	// step 2: {"id":3,"item":"rye"}
}

// Change each record, and set aside those that cannot be used.
func ExampleTransformFunc() {
	ctx := context.Background()
	db, remove := shop()
	defer remove()
	p := copyOrders(db)

	p.Transform = reel.TransformFunc(func(_ context.Context, in, out *reel.Batch) error {
		var rejects reel.Rejects
		for i, r := range in.Records {
			if bytes.Contains(r.Value, []byte("jam")) {
				rejects = append(rejects, reel.Reject{Index: i, Cause: errors.New("sold out")})
				continue
			}
			r.Value = bytes.ToUpper(r.Value)
			out.Add(r)
		}
		if rejects != nil {
			return rejects
		}
		return nil
	})
	p.KeepRejects = true
	check(p.Run(ctx))

	fmt.Println(copied(db))
	for reject, err := range p.Ledger.Rejects(ctx, p.Name, reel.StepFilter{}) {
		check(err)
		fmt.Printf("%s: %s\n", reject.Record.Value, reject.Reason)
	}
	// Output:
	// TEA RYE
	// {"id":2,"item":"jam"}: sold out
}

// Make typed records for two tables, which the sink creates.
func ExampleSchema() {
	db, remove := shop()
	defer remove()
	p := copyOrders(db)

	columns := reel.Columns{{Name: "id", Type: reel.TypeInteger, Key: 1, NotNull: true}}
	check(columns.Set("fee", "decimal(12,2)"))
	sales := reel.Schema{Table: "sales", Columns: columns}.Shared()
	taxes := reel.Schema{Table: "taxes", Columns: columns}.Shared()
	p.Transform = reel.TransformFunc(func(_ context.Context, in, out *reel.Batch) error {
		for _, r := range in.Records {
			r.Op = reel.OpInsert
			r.Schema, r.Value = sales, fmt.Appendf(nil, `{"id":%d,"fee":20}`, r.Offset)
			out.Add(r)
			r.Schema, r.Value = taxes, fmt.Appendf(nil, `{"id":%d,"fee":3.8}`, r.Offset)
			out.Add(r)
		}
		return nil
	})
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "{table}"})
	check(err)
	p.Sink = sink
	check(p.Run(context.Background()))

	for _, table := range []string{"sales", "taxes"} {
		var rows int
		var fee string
		check(db.QueryRow("SELECT (SELECT count(*) FROM "+table+"), type FROM pragma_table_info(?) WHERE name = 'fee'", table).Scan(&rows, &fee))
		fmt.Println(table, rows, fee)
	}
	// Output:
	// sales 3 NUMERIC(12,2)
	// taxes 3 NUMERIC(12,2)
}

// An ordinary error is retried. A permanent one ends the run.
func ExamplePermanent() {
	db, remove := shop()
	defer remove()
	p := copyOrders(db)

	busy, denied := errors.New("busy"), errors.New("denied")
	answers := []error{busy, reel.Permanent(denied)}
	p.Sink = reel.SinkFunc(func(_ context.Context, b *reel.Batch) (err error) {
		err, answers = answers[0], answers[1:]
		fmt.Println("step", b.Step.Number, err)
		return err
	})
	fmt.Println(errors.Is(p.Run(context.Background()), denied))
	// Output:
	// step 1 busy
	// step 1 denied
	// true
}

// Take back all that came after step 1, and process it again.
func ExamplePipeline_Rewind() {
	ctx := context.Background()
	db, remove := shop()
	defer remove()
	p := copyOrders(db)
	check(p.Run(ctx))

	plan, err := p.Rewind(ctx, reel.ToStep(1).WithUndo())
	check(err)
	fmt.Println("removed", plan.Removed, "rows, leaving", copied(db))

	p.Transform = shout
	check(p.Run(ctx))
	fmt.Println(copied(db))
	// Output:
	// removed 2 rows, leaving tea
	// tea JAM RYE
}

// Mend one step, and leave the later ones alone.
func ExamplePipeline_Redo() {
	ctx := context.Background()
	db, remove := shop()
	defer remove()
	p := copyOrders(db)
	check(p.Run(ctx))

	p.Transform = shout
	_, err := p.Redo(ctx, reel.StepFilter{First: 2, Last: 2})
	check(err)
	fmt.Println(copied(db))
	// Output: tea JAM rye
}

// Look at what a step read.
func ExamplePipeline_Replay() {
	ctx := context.Background()
	db, remove := shop()
	defer remove()
	p := copyOrders(db)
	check(p.Run(ctx))

	check(p.Replay(ctx, reel.StepFilter{First: 2, Last: 2}, reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
		fmt.Printf("%s\n", b.Records[0].Value)
		return nil
	})))
	// Output: {"id":2,"item":"jam"}
}

// Find the step that handled the row whose id is 3.
func ExampleLedger_Steps() {
	ctx := context.Background()
	db, remove := shop()
	defer remove()
	p := copyOrders(db)
	check(p.Run(ctx))

	for step, err := range p.Ledger.Steps(ctx, p.Name, reel.StepFilter{Partition: "orders", Offset: 3}) {
		check(err)
		fmt.Println("step", step.Number, "read", step.Ranges[0].From, "to", step.Ranges[0].Until)
	}
	// Output: step 3 read 2 to 3
}

// shop returns a database with three orders.
func shop() (db *sql.DB, remove func()) {
	dir, err := os.MkdirTemp("", "reel-example")
	check(err)
	db, err = sqlite.Open("sqlite:" + filepath.Join(dir, "shop.db"))
	check(err)
	_, err = db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, item TEXT);
		INSERT INTO orders (item) VALUES ('tea'), ('jam'), ('rye')`)
	check(err)
	return db, func() {
		db.Close()
		check(os.RemoveAll(dir))
	}
}

// copyOrders copies the orders into a new table, one in each step.
func copyOrders(db *sql.DB) *reel.Pipeline {
	ledger, err := reel.OpenLedger(context.Background(), db)
	check(err)
	source, err := sqlite.NewSource(db, sqlite.SourceOptions{Table: "orders"})
	check(err)
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "copy"})
	check(err)
	return &reel.Pipeline{Name: "copy-orders", Ledger: ledger, Source: source, Sink: sink,
		Limits: reel.Limits{Records: 1}, UntilEmpty: true, Logger: slog.New(slog.DiscardHandler)}
}

// shout puts each record in capitals. The sink matches fields whatever their case.
var shout = reel.TransformFunc(func(_ context.Context, in, out *reel.Batch) error {
	for _, r := range in.Records {
		r.Value = bytes.ToUpper(r.Value)
		out.Add(r)
	}
	return nil
})

func copied(db *sql.DB) (items string) {
	check(db.QueryRow("SELECT group_concat(item, ' ' ORDER BY id) FROM copy").Scan(&items))
	return items
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
