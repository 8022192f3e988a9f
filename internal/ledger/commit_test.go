package ledger

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/reel/reel/internal/fault"
)

// claimed returns a client with one partition, and a way to intend steps in it.
func claimed(t *testing.T) (_ *Client, intend func(from, until int64) error) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "ledger.db"))
	must(err)
	t.Cleanup(func() { db.Close() })
	ledger, err := Open(t.Context(), db)
	must(err)
	c := &Client{Ledger: ledger, Pipeline: "test", Worker: "one", Waiting: func(context.Context, string) func() { return func() {} }}
	_, err = c.Create(t.Context(), Identity{}, Positions{"0": "0"}, false)
	must(err)
	granted, err := c.Claim(t.Context(), Claim{Partitions: []string{"0"}})
	must(err)
	return c, func(from, until int64) error {
		_, err := c.Intend(t.Context(), &Step{Kind: KindData, Epoch: granted.LastEpoch,
			Ranges: []Range{{Partition: "0", From: Offset(from), Until: Offset(until)}}}, 0)
		return err
	}
}

// A worker whose epoch holds has settled what was pending and has read the
// positions, so no run of a pipeline reaches the next two refusals. They stand
// behind the epoch check, and are tried here on their own.

func TestPendingStepKeepsTheNextOneOut(t *testing.T) {
	_, intend := claimed(t)
	if first, second := intend(0, 2), intend(0, 2); first != nil || !errors.Is(second, ErrStale) {
		t.Fatalf("intending one range twice gave %v and %v", first, second)
	}
}

func TestRangeMustStartAtThePosition(t *testing.T) {
	_, intend := claimed(t)
	if gap, joined := intend(1, 2), intend(0, 2); !errors.Is(gap, ErrStale) || joined != nil {
		t.Fatalf("a range after a gap gave %v, and one at the position %v", gap, joined)
	}
}

func TestRewindIsNotRepeatedOnceItIsPruned(t *testing.T) {
	c, _ := claimed(t)
	rewind := Step{Kind: KindRewind, Worker: "operator"}
	err := c.IntendRewind(t.Context(), Identity{}, &rewind)
	finished := rewind
	err = errors.Join(err, c.Finish(t.Context(), &finished, StateDone))
	if _, _, pruneErr := c.Prune(t.Context(), -time.Hour); err != nil || pruneErr != nil {
		t.Fatal(err, pruneErr)
	}
	// The operator never heard the first reply, and tries again.
	if err := c.IntendRewind(t.Context(), Identity{}, &rewind); !fault.IsPermanent(err) || !strings.Contains(err.Error(), "cannot tell whether") {
		t.Fatalf("got %v, with the rewind as step %d", err, rewind.Number)
	}
}
