//go:build unix

package exec_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/exec"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/connect/sqlite"
)

// Pass each step through one command, and deliver it to another. Both get a line of JSON for each record.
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
	source, err := file.NewReaderSource(strings.NewReader("item\ntea\njam\n"), file.SourceOptions{Format: "csv"})
	check(err)

	transform, err := exec.NewTransform(exec.Options{Command: []string{"sed", "s/tea/coffee/"}})
	check(err)
	sink, err := exec.NewSink(exec.Options{Command: []string{"grep", "-o", `"item":"[a-z]*"`}, Timeout: time.Minute})
	check(err)
	p := reel.Pipeline{Name: "items", Ledger: ledger, Source: source, Transform: transform, Sink: sink, UntilEmpty: true}
	check(p.Run(ctx))
	// Output:
	// "item":"coffee"
	// "item":"jam"
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
