package example_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/example"
	"github.com/reel/reel/reeltest"
)

func TestSource(t *testing.T) {
	reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
		store := example.NewStore("in")
		return reeltest.SourceFixture{
			Open: func() reel.Source { return example.Source{Store: store} },
			Append: func(ids ...int64) {
				for _, id := range ids {
					store.Append(fmt.Sprintf(`{"id":%d}`, id))
				}
			},
		}
	})
}

func TestSink(t *testing.T) {
	reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
		store := example.NewStore("out")
		return reeltest.SinkFixture{
			Open:       func() reel.Sink { return example.Sink{Store: store} },
			Unstorable: &reel.Record{Value: []byte("not JSON")},
			IDs: func() (ids []int64) {
				for _, value := range store.Values() {
					var row struct{ ID int64 }
					check(json.Unmarshal([]byte(value), &row))
					ids = append(ids, row.ID)
				}
				return ids
			},
		}
	})
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "reel-")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	db, err := sqlite.Open("sqlite:" + filepath.Join(dir, "reel.db"))
	check(err)
	defer db.Close()
	ledger, err := reel.OpenLedger(ctx, db)
	check(err)

	in, out := example.NewStore("in"), example.NewStore("out")
	p := reel.Pipeline{Name: "copy", Ledger: ledger, Source: example.Source{Store: in}, Sink: example.Sink{Store: out}, UntilEmpty: true}
	in.Append("1", "2")
	check(p.Run(ctx))
	in.Append("3")
	check(p.Run(ctx))
	fmt.Println(out.Values())
	// Output: [1 2 3]
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
