package reel_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// BenchmarkLedger times what must stay quick as a ledger grows.
func BenchmarkLedger(b *testing.B) {
	for _, server := range testenv.Databases {
		for _, steps := range []int64{10, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", server.Name, steps), func(b *testing.B) { benchmarkLedger(b, server.URL(b), steps) })
		}
	}
}

func benchmarkLedger(b *testing.B, url string, steps int64) {
	ctx := b.Context()
	db := openDB(b, url)
	ledger, err := reel.OpenLedger(ctx, db)
	must(b, err)
	log := model.NewLog(2)
	p := &reel.Pipeline{Name: "test", Ledger: ledger, Source: log, UntilEmpty: true,
		Sink:   reel.SinkFunc(func(context.Context, *reel.Batch) error { return nil }),
		Limits: reel.Limits{Records: 1}, Logger: slog.New(slog.DiscardHandler)}
	must(b, p.Run(ctx))
	log.Append(0, make([]int64, steps)...)
	for _, statement := range history(url, steps) {
		must(b, second(db.ExecContext(ctx, statement)))
	}
	if strings.HasPrefix(url, "postgres") { // as autovacuum does while a real ledger grows
		must(b, second(db.ExecContext(ctx, "ANALYZE")))
	}
	halfway := time.Date(2020, 1, 1, 0, 0, int(steps/2), 0, time.UTC)
	firstOf := func(filter reel.StepFilter) error {
		for _, err := range ledger.Steps(ctx, "test", filter) {
			return err
		}
		return fmt.Errorf("no step for %v", filter)
	}
	for _, op := range []struct {
		name string
		call func() error
	}{
		{"start-up", func() error { return p.Run(ctx) }},
		{"status", func() error { return second(ledger.Status(ctx, "test")) }},
		{"plan-to-start", func() error { return second(p.PlanRewind(ctx, reel.ToStep(0).WithOutputKept())) }},
		{"plan-to-time", func() error { return second(p.PlanRewind(ctx, reel.ToTime(halfway).WithOutputKept())) }},
		{"steps-since", func() error { return firstOf(reel.StepFilter{Since: halfway}) }},
		{"steps-at", func() error { return firstOf(reel.StepFilter{Partition: "0", Offset: steps / 2}) }},
	} {
		b.Run(op.name, func(b *testing.B) {
			for b.Loop() {
				must(b, op.call())
			}
		})
	}
	b.Run("step", func(b *testing.B) {
		log.Append(0, make([]int64, b.N)...)
		b.ResetTimer()
		must(b, p.Run(ctx))
	})
}

// history returns statements that add data steps of one record, a second apart.
func history(url string, steps int64) []string {
	scheme, _, _ := strings.Cut(url, ":")
	at := map[string]string{
		"sqlite":   "strftime('%Y-%m-%d %H:%M:%f', '2020-01-01', i || ' seconds')",
		"postgres": "timestamptz '2020-01-01 00:00+00' + i * interval '1 second'",
		"mysql":    "TIMESTAMP '2020-01-01 00:00:00' + INTERVAL i SECOND",
	}[scheme]
	const digit = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	numbers := fmt.Sprintf("(SELECT 1 + a.d + 10*b.d + 100*c.d + 1000*e.d + 10000*f.d + 100000*g.d AS i "+
		"FROM %[1]s a, %[1]s b, %[1]s c, %[1]s e, %[1]s f, %[1]s g) n WHERE i <= %[2]d ORDER BY i", digit, steps)
	return []string{
		"UPDATE reel_steps SET committed_at = '2019-12-30 00:00:00.000'",
		`INSERT INTO reel_steps (pipeline, step, kind, state, committed_at, records, written, rejected, worker, epoch, undoes)
			SELECT 'test', i, 'data', 'done', ` + at + ", 1, 1, 0, 'host-12345-abcdef', 1, FALSE FROM " + numbers,
		`INSERT INTO reel_ranges (pipeline, step, partition_name, from_int, until_int, records)
			SELECT 'test', i, '0', i - 1, i, 1 FROM ` + numbers,
		fmt.Sprintf("UPDATE reel_positions SET position_int = %d WHERE partition_name = '0'", steps),
		fmt.Sprintf("UPDATE reel_pipelines SET last_step = %d", steps),
	}
}
