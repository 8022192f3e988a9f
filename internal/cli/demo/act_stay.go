package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
)

// A Server shows pipeline files on a page at url, until stop is called.
type Server func(files []string) (url string, stop func(), err error)

// Stay is like [Run], but then keeps the shop open, with a page to watch it on, until ctx ends.
func Stay(ctx context.Context, out io.Writer, serve Server) error {
	return perform(ctx, out, append(slices.Clone(acts), act{"Your turn", func(ctx context.Context, s *stage) error {
		err := stay(ctx, s, serve)
		if ctx.Err() != nil {
			return nil
		}
		return err
	}}))
}

const (
	paymentsEvery = 250 * time.Millisecond
	// Refunds come only in these rounds of payments.
	refundsFrom, refundsUntil = 10, 26
)

func stay(ctx context.Context, s *stage, serve Server) error {
	payments, err := s.openPayments(ctx)
	if err != nil {
		return err
	}
	files, err := s.writeFiles()
	if err != nil {
		return err
	}
	url, stop, err := serve(files)
	if err != nil {
		return err
	}
	defer stop()
	s.say("Payments keep coming in. In a moment there are refunds among them, which a faulty transform rejects.")
	s.say("The fault is already gone from %s.", files[0])
	s.say("Open %s, drag across the red bars, and plan a redo. Ctrl-C ends the demo.", url)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.takePayments(ctx) })
	for _, p := range []*reel.Pipeline{payments, s.publish, s.load} {
		p.UntilEmpty, p.OnStep = false, nil
		group.Go(func() error { return p.Run(ctx) })
	}
	return group.Wait()
}

func (s *stage) openPayments(ctx context.Context) (*reel.Pipeline, error) {
	if _, err := s.shop.ExecContext(ctx, "CREATE TABLE payments (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, cents INTEGER NOT NULL)"); err != nil {
		return nil, err
	}
	source, err := sqlite.NewSource(s.shop, sqlite.SourceOptions{Table: "payments"})
	if err != nil {
		return nil, err
	}
	sink, err := sqlite.NewSink(s.warehouse, sqlite.SinkOptions{Table: "payments"})
	if err != nil {
		return nil, err
	}
	p := s.pipeline("payments", source, sink)
	p.Transform, p.KeepRejects, p.Limits.Interval = reel.TransformFunc(refuseRefunds), true, paymentsEvery
	return p, nil
}

// writeFiles saves the pipelines as the files that a user would have, without any fault.
func (s *stage) writeFiles() (paths []string, _ error) {
	const table, file = "{url: 'sqlite:%s.db', table: %s}", "name: %s\nsource: %s\nsink: %s\n"
	topic := fmt.Sprintf("{url: '%s/orders'}", s.broker)
	for _, p := range [][3]string{
		{"payments", fmt.Sprintf(table, "shop", "payments"), fmt.Sprintf(table, "warehouse", "payments")},
		{s.publish.Name, fmt.Sprintf(table, "shop", "orders"), topic},
		{s.load.Name, topic, fmt.Sprintf(table, "warehouse", "orders")},
	} {
		path := filepath.Join(s.dir, p[0]+".yaml")
		if err := os.WriteFile(path, fmt.Appendf(nil, file, p[0], p[1], p[2]), 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// takePayments adds a round of payments at each tick, in slow waves.
func (s *stage) takePayments(ctx context.Context) error {
	ticks := time.Tick(paymentsEvery)
	for round, taken := 0, 0; ; round++ {
		n := 40 + int(15*math.Sin(float64(round)/25)) + round*7919%11
		if _, err := s.shop.ExecContext(ctx, `
			WITH RECURSIVE n(id) AS (SELECT ? UNION ALL SELECT id + 1 FROM n WHERE id < ?)
			INSERT INTO payments SELECT id, 'customer ' || (id * 31 % 500), (100 + id * 7919 % 9900) * IIF(? AND id % 5 < 3, -1, 1) FROM n`,
			taken+1, taken+n, refundsFrom <= round && round < refundsUntil); err != nil {
			return err
		}
		taken += n
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func refuseRefunds(_ context.Context, in, out *reel.Batch) error {
	var rejects reel.Rejects
	for i, record := range in.Records {
		var payment struct{ Cents int64 }
		if err := json.Unmarshal(record.Value, &payment); err != nil {
			return reel.Permanent(err)
		}
		if payment.Cents < 0 {
			rejects = append(rejects, reel.Reject{Index: i, Field: "cents", Cause: errors.New("an amount cannot be negative")})
		} else {
			out.Add(record)
		}
	}
	if len(rejects) > 0 {
		return rejects
	}
	return nil
}
