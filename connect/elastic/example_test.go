package elastic_test

import (
	"context"
	"log"
	"os"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/elastic"
	"github.com/reel/reel/connect/sqlite"
)

// Copy the errors in an index into a SQLite table.
// To follow new ones, set CursorOptions.Lag and leave UntilEmpty out.
func Example() {
	server := elastic.Connection{URL: os.Getenv("ELASTIC_URL")} // elasticsearch://localhost:9200
	source, err := elastic.NewSource(server, elastic.SourceOptions{
		Index:         os.Getenv("ELASTIC_INDEX"), // logs-*
		Filter:        `{"term": {"level": "error"}}`,
		CursorOptions: elastic.CursorOptions{Cursor: []string{"logged_at"}},
	})
	check(err)
	defer source.Close()

	ctx := context.Background()
	db, err := sqlite.Open("sqlite:copy.db")
	check(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "errors"})
	check(err)
	p := reel.Pipeline{Name: "errors", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
