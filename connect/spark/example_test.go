package spark_test

import (
	"context"
	"log"
	"os"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/spark"
	"github.com/reel/reel/connect/sqlite"
)

// Copy a query's rows into a SQLite table.
// To follow new ones, set CursorOptions.Lag and leave UntilEmpty out.
func Example() {
	server := spark.Connection{URL: os.Getenv("SPARK_URL")} // spark://localhost:15002
	source, err := spark.NewSource(server, spark.SourceOptions{
		// A view may as well be USING parquet, or USING jdbc.
		Setup:         []string{"CREATE TEMPORARY VIEW sale (id, item) AS VALUES (1, 'tea'), (2, 'jam')"},
		Query:         "SELECT id, upper(item) AS item FROM sale",
		CursorOptions: spark.CursorOptions{Cursor: []string{"id"}},
	})
	check(err)
	defer source.Close()

	ctx := context.Background()
	db, err := sqlite.Open("sqlite:copy.db")
	check(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "sales"})
	check(err)
	p := reel.Pipeline{Name: "sales", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
