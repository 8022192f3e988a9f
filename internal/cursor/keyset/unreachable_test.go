package keyset

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

type untidyShelf struct {
	shelf
	unreachable atomic.Int64
}

func (s *untidyShelf) Unreachable(context.Context) (int64, error) { return s.unreachable.Load(), nil }

func (s *untidyShelf) Open(ctx context.Context) (*Contents, error) {
	c, err := shelves{&s.shelf}.Open(ctx)
	c.Partitions[s.name], c.Info.Unreachable = s, s.unreachable.Load()
	return c, err
}

func TestUnreachableRecordsThatArriveAreReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, err := reel.OpenLedger(t.Context(), testenv.Open(t, testenv.SQLite(t)))
		if err != nil {
			t.Fatal(err)
		}
		store := &untidyShelf{shelf: shelf{name: "p"}}
		store.unreachable.Store(2)
		var log strings.Builder
		p := reel.Pipeline{
			Name: "p", Ledger: ledger, Source: NewSource(store, Options{Lag: new(time.Second)}),
			Sink: reel.SinkFunc(func(context.Context, *reel.Batch) error { return nil }), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		}
		time.AfterFunc(15*time.Second, func() { store.unreachable.Add(3) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_ = p.Run(ctx)
		if text := log.String(); strings.Count(text, "left out") != 1 || !strings.Contains(text, "3 more, 5 in all") {
			t.Errorf("the log is:\n%s", text)
		}
	})
}
