package kafka_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/connect/kafka"
	"github.com/reel/reel/connect/sqlite"
)

// Load some rows into a topic exactly once, and read them back with a second pipeline.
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
	broker, err := kfake.NewCluster(kfake.NumBrokers(1)) // stands in for a real one
	check(err)
	defer broker.Close()
	address := broker.ListenAddrs()[0]

	orders := kafka.Connection{URL: "kafka://" + address + "/orders"}
	sink, err := kafka.NewSink(orders, kafka.SinkOptions{Partitions: 1, Compression: "zstd"})
	check(err)
	defer sink.Close()
	source, err := kafka.NewSource(orders, kafka.SourceOptions{Start: kafka.StartEarliest()})
	check(err)
	defer source.Close()

	rows, err := file.NewReaderSource(strings.NewReader("id,item\n1,tea\n2,jam\n"), file.SourceOptions{Format: "csv"})
	check(err)
	load := reel.Pipeline{Name: "load", Ledger: ledger, Source: rows, Sink: sink, UntilEmpty: true}
	check(load.Run(ctx))

	show := reel.Pipeline{Name: "show", Ledger: ledger, Source: source, UntilEmpty: true}
	show.Sink = reel.SinkFunc(func(_ context.Context, b *reel.Batch) error {
		for _, r := range b.Records {
			fmt.Printf("%s %s\n", r.Partition, r.Value)
		}
		return nil
	})
	check(show.Run(ctx))
	// Output:
	// orders/0 {"id":1,"item":"tea"}
	// orders/0 {"id":2,"item":"jam"}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
