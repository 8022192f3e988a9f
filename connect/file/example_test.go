package file_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/connect/sqlite"
)

// Turn a CSV file into a folder of JSON Lines, with one file for each step.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "reel-example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	db, err := sqlite.Open("sqlite:" + filepath.Join(dir, "ledger.db"))
	check(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	check(err)
	prices, folder := filepath.Join(dir, "prices.csv"), filepath.Join(dir, "prices")
	check(os.WriteFile(prices, []byte("item;price\ntea;2,50\njam;3,95\n"), 0o600))

	source, err := file.NewSource(prices, file.SourceOptions{Decimal: "comma"})
	check(err)
	defer source.(io.Closer).Close()
	sink, err := file.NewSink(folder, file.SinkOptions{Format: "jsonl"})
	check(err)
	p := reel.Pipeline{Name: "prices", Ledger: ledger, Source: source, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))

	written, err := filepath.Glob(filepath.Join(folder, "*.jsonl"))
	check(err)
	for _, path := range written {
		lines, err := os.ReadFile(path)
		check(err)
		fmt.Printf("%s", lines)
	}
	// Output:
	// {"item":"tea","price":2.50}
	// {"item":"jam","price":3.95}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
