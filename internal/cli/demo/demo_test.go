package demo

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/series"
)

func TestRun(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	var out strings.Builder
	err := Run(t.Context(), &out)
	t.Log(out.String())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"--undo", "removed the 4,000 rows", "warehouse: 14,000 rows, 14,000 different orders",
		"reel redo", "replaced the 4,000 rows", "warehouse: 20,000 rows, 20,000 different orders",
		"parked ", "caught up after 10,200", "saw all 10,300 counts once"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the story lacks %q", want)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (%v)", left, err)
	}
}

func TestFailsOnWrongData(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]string{
		"lost row":     "DELETE FROM orders WHERE id = 7",
		"doubled row":  "ALTER TABLE orders RENAME TO keyed; CREATE TABLE orders AS SELECT * FROM keyed UNION ALL SELECT * FROM keyed WHERE id = 7",
		"wrong amount": "UPDATE orders SET cents = cents + 1 WHERE id = 7",
	} {
		t.Run(name, func(t *testing.T) {
			sabotage := act{name, func(ctx context.Context, s *stage) error {
				_, err := s.warehouse.ExecContext(ctx, damage)
				return err
			}}
			err := perform(t.Context(), io.Discard, slices.Insert(slices.Clone(acts), 1, sabotage))
			if !errors.Is(err, errMismatch) {
				t.Errorf("got %v, want %v", err, errMismatch)
			}
		})
	}
}

func TestFailsOnAStrayCount(t *testing.T) {
	t.Parallel()
	sabotage := act{"a stray count", func(ctx context.Context, s *stage) error {
		topic, err := series.Open(series.Connection{URL: s.broker + "/visitors"})
		if err != nil {
			return err
		}
		defer topic.Close()
		w, err := topic.Backfill(ctx, series.BackfillOptions{})
		if err != nil {
			return err
		}
		return errors.Join(count(ctx, w, -1, 0), w.Close())
	}}
	if err := perform(t.Context(), io.Discard, []act{sabotage, {"series", handOver}}); !errors.Is(err, errSequence) {
		t.Errorf("got %v, want %v", err, errSequence)
	}
}
