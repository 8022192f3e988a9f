package cassandra_test

import (
	"context"
	"log"
	"os"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/cassandra"
	"github.com/reel/reel/connect/sqlite"
)

// Copy one partition's rows into a SQLite table.
// To follow new ones, set CursorOptions.Lag and leave UntilEmpty out.
func Example() {
	cluster := cassandra.Connection{URL: os.Getenv("CASSANDRA_URL")} // cassandra://localhost:9042/plant
	source, err := cassandra.NewSource(cluster, cassandra.SourceOptions{
		Query:         "SELECT * FROM readings WHERE sensor = 'boiler'",
		CursorOptions: cassandra.CursorOptions{Cursor: []string{"taken_at"}},
	})
	check(err)
	defer source.Close()

	ctx := context.Background()
	db, err := sqlite.Open("sqlite:copy.db")
	check(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "boiler"})
	check(err)
	p := reel.Pipeline{Name: "boiler", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
