package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/postgres"
)

// Copy the new rows of one table into another, exactly once.
func Example() {
	ctx := context.Background()
	db, err := postgres.Open(os.Getenv("DATABASE_URL")) // postgres://app@db/shop
	check(err)
	defer db.Close()
	source, err := postgres.NewSource(db, postgres.SourceOptions{Table: "orders", Cursor: []string{"id"}})
	check(err)
	sink, err := postgres.NewSink(db, postgres.SinkOptions{Table: "archive", NewFields: "add"})
	check(err)

	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	p := reel.Pipeline{Name: "archive-orders", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
