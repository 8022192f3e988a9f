package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
)

// Keep each customer's latest order, by upserting a table of orders in the order of their ids.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "reel-example")
	must(err)
	defer func() { must(os.RemoveAll(dir)) }()
	db, err := sqlite.Open("sqlite:" + filepath.Join(dir, "shop.db"))
	must(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	must(err)
	_, err = db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, customer TEXT, item TEXT);
		CREATE TABLE latest (customer TEXT PRIMARY KEY, item TEXT);
		INSERT INTO orders (customer, item) VALUES ('ann', 'tea'), ('bob', 'jam'), ('ann', 'rye')`)
	must(err)

	source, err := sqlite.NewSource(db, sqlite.SourceOptions{Table: "orders", Cursor: []string{"id"}})
	must(err)
	sink, err := sqlite.NewSink(db, sqlite.SinkOptions{Table: "latest", Upsert: true, NewFields: "ignore"})
	must(err)
	p := reel.Pipeline{Name: "latest-orders", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	must(p.Run(ctx))

	var latest string
	must(db.QueryRow("SELECT group_concat(customer || ':' || item, ' ' ORDER BY customer) FROM latest").Scan(&latest))
	fmt.Println(latest)
	// Output: ann:rye bob:jam
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
