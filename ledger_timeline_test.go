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

var newYear = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// dateSteps moves step i to that many seconds after newYear.
func (r *rig) dateSteps(seconds ...int) {
	for step, second := range seconds {
		at := newYear.Add(time.Duration(second) * time.Second).Format("2006-01-02 15:04:05.000")
		if strings.HasPrefix(r.url, "postgres") {
			at += "+00"
		}
		r.exec(fmt.Sprintf("UPDATE reel_steps SET committed_at = '%s', behind_ms = %d WHERE step = %d", at, 500*step, step))
	}
}

func (r *rig) timeline(since, until, width time.Duration) string {
	var lines []string
	for b, err := range r.ledger.Timeline(r.Context(), "test", newYear.Add(since), newYear.Add(until), width) {
		must(r, err)
		lines = append(lines, fmt.Sprintf("%v: %d..%d %d/%d/%d, %vs, %d+%d", b.Start.Sub(newYear),
			b.First, b.Last, b.Count, b.Written, b.Rejected, b.BehindSeconds, b.Rewinds, b.Redos))
	}
	return strings.Join(lines, "; ")
}

func TestTimelineSumsWhatStands(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.log.Append(0, 1, 2, 3, 4, 5, 6)
		p := r.pipeline()
		p.Transform, p.KeepRejects = spoiling, true
		r.drain(p)
		r.dateSteps(0, 60, 119, 120)
		equal(r, r.timeline(0, time.Hour, time.Minute), "2m0s: 3..3 2/2/0, 1.5s, 0+0; 1m0s: 1..2 4/2/2, 1s, 0+0")
		equal(r, r.timeline(61*time.Second, 2*time.Minute, time.Minute), "1m1s: 2..2 2/1/1, 1s, 0+0")
		equal(r, r.timeline(time.Hour, 2*time.Hour, time.Minute), "")

		must(r, second(r.pipeline().Redo(r.Context(), reel.StepFilter{First: 2, Last: 2})))
		r.rewind(reel.ToStep(2).WithUndo())
		r.dateSteps(0, 60, 119, 120, 600, 601)
		equal(r, r.timeline(0, time.Hour, time.Minute),
			"10m0s: 4..5 0/0/0, 2.5s, 1+1; 2m0s: 3..3 2/0/0, 1.5s, 0+0; 1m0s: 1..2 4/3/1, 1s, 0+0")
	})
}

func TestTimelineCountsStepsThatEndedOutOfOrderOnce(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		r.dateSteps(0, 60, 130, 70)
		r.exec("UPDATE reel_steps SET oldest_pending = 2 WHERE step = 3")
		equal(r, r.timeline(0, time.Hour, time.Minute), "2m0s: 2..2 2/2/0, 1s, 0+0; 1m0s: 1..3 4/4/0, 1.5s, 0+0")
	})
}

func TestTimelineRefusesWhatItCannotCut(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.threeSteps()
	for width, since := range map[time.Duration]time.Time{0: newYear, time.Microsecond: newYear, time.Hour: {}} {
		var last error
		for _, last = range r.ledger.Timeline(t.Context(), "test", since, time.Now(), width) {
			continue
		}
		refused(t, last, nil, "a time line needs")
	}
}

// BenchmarkTimeline cuts a ledger of a million steps, a second apart, as the page does.
func BenchmarkTimeline(b *testing.B) {
	for _, server := range testenv.Databases {
		b.Run(server.Name, func(b *testing.B) { benchmarkTimeline(b, server.URL(b)) })
	}
}

func benchmarkTimeline(b *testing.B, url string) {
	const steps, buckets = 1_000_000, 100
	ctx, db := b.Context(), openDB(b, url)
	ledger, err := reel.OpenLedger(ctx, db)
	must(b, err)
	must(b, (&reel.Pipeline{Name: "test", Ledger: ledger, Source: model.NewLog(2), UntilEmpty: true, Logger: slog.New(slog.DiscardHandler),
		Sink: reel.SinkFunc(func(context.Context, *reel.Batch) error { return nil })}).Run(ctx))
	for _, statement := range history(url, steps) {
		if !strings.Contains(statement, "reel_ranges") { // which a time line never reads
			must(b, second(db.ExecContext(ctx, statement)))
		}
	}
	if strings.HasPrefix(url, "postgres") { // as autovacuum does while a real ledger grows
		must(b, second(db.ExecContext(ctx, "ANALYZE")))
	}
	end := newYear.Add((steps + 1) * time.Second)
	for _, view := range []struct {
		name          string
		seconds, want int64
	}{{"hour", 3600, 3600}, {"day", 86_400, 86_400}, {"all-first-bucket", steps, steps / buckets}, {"all", steps, steps}} {
		b.Run(view.name, func(b *testing.B) {
			span := time.Duration(view.seconds) * time.Second
			for b.Loop() {
				var count int64
				for bucket, err := range ledger.Timeline(ctx, "test", end.Add(-span), end, span/buckets) {
					must(b, err)
					if count += bucket.Count; count >= view.want {
						break
					}
				}
				equal(b, count, view.want)
			}
		})
	}
}
