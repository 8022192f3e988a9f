package mongo_test

import (
	"context"
	"log"
	"os"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mongo"
	"github.com/reel/reel/connect/sqlite"
)

// Copy the paid orders of a collection into a SQLite table.
// To follow new ones, set CursorOptions.Lag and leave UntilEmpty out.
func Example() {
	url := os.Getenv("MONGODB_URL") // mongodb://app@db/shop
	source, client, err := mongo.OpenSource(url, mongo.SourceOptions{
		Collection:    "orders",
		Filter:        `{"paid": true}`,
		CursorOptions: mongo.CursorOptions{Cursor: []string{"number"}},
	})
	check(err)
	defer client.Close()

	ctx := context.Background()
	db, err := sqlite.Open("sqlite:copy.db")
	check(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "orders"})
	check(err)
	p := reel.Pipeline{Name: "orders", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
