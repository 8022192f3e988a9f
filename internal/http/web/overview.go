package web

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
)

const (
	// ledgerPatience keeps one silent ledger from holding up the news of the others.
	ledgerPatience = 5 * time.Second
	rateWindow     = time.Minute
)

type overview struct {
	Pipelines []summary `json:"pipelines"`
}

// A summary is how one pipeline is doing.
type summary struct {
	Name string `json:"name"`
	// State is running, waiting, stopped, failed, new or unknown. Reason says what
	// it waits for, or what went wrong.
	State        string    `json:"state"`
	Reason       string    `json:"reason,omitempty"`
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	Outdated     bool      `json:"outdated"`
	Job          *job      `json:"job,omitempty"`
	// Ledger is nil if there is none to read.
	Ledger *standing `json:"ledger,omitempty"`
}

// A standing is what the ledger and the source say of a pipeline.
type standing struct {
	Source    string    `json:"source"`
	Sink      string    `json:"sink"`
	Guarantee string    `json:"guarantee"`
	MayMiss   bool      `json:"may_miss"`
	Now       time.Time `json:"now"`
	FirstTime time.Time `json:"first_time"`
	LastStep  int64     `json:"last_step"`
	LastTime  time.Time `json:"last_time"`
	// Rate is the records read in a second, over the rateWindow.
	Rate float64 `json:"rate"`
	Lag
}

func (p *Page) overview(ctx context.Context) overview {
	ctx, cancel := context.WithTimeout(ctx, ledgerPatience)
	defer cancel()
	all := overview{make([]summary, len(p.pipelines))}
	var asking sync.WaitGroup
	for i, s := range p.pipelines {
		asking.Go(func() { all.Pipelines[i] = p.summarize(ctx, s) })
	}
	asking.Wait()
	return all
}

func (p *Page) summarize(ctx context.Context, s *shown) summary {
	// The job comes first, so that the ledger is no older than the news of its end.
	sum := summary{Name: s.Name(), Outdated: s.Outdated(), Job: s.changes.lastJob()}
	status, now, err := readStanding(ctx, s)
	switch {
	case errors.Is(err, reel.ErrNotStarted):
		sum.State, sum.Reason = "new", p.Explain(err)
	case err != nil:
		sum.State, sum.Reason = "unknown", p.Explain(err)
	default:
		sum.Ledger, now.Lag = &now, s.lag.get(p, s.Pipeline)
		sum.judge(status, s.Reading())
	}
	if failure := s.Failure(); failure != nil {
		sum.State, sum.Reason, sum.WaitingSince = "failed", p.Explain(failure), time.Time{}
	}
	return sum
}

// judge goes by the workers that own partitions. Only if there are none do the
// others matter, who may be standing by or unable to start. A run in this
// process has a say even if it cannot write its heartbeat.
func (sum *summary) judge(status reel.Status, own pulse.Reading) {
	alive := slices.DeleteFunc(status.Workers, func(w reel.WorkerStatus) bool { return !w.Alive })
	owners := slices.DeleteFunc(slices.Clone(alive), func(w reel.WorkerStatus) bool {
		return !slices.ContainsFunc(status.Partitions, func(p reel.PartitionStatus) bool { return p.Owner == w.Name })
	})
	sum.State = "stopped"
	alive = append(alive, reel.WorkerStatus{WaitingFor: own.Wait.Reason, WaitingSince: own.Wait.Since, BehindSeconds: own.Behind.Seconds()})
	if len(owners) > 0 {
		// Their word is newer than the source's.
		sum.State, sum.Ledger.BehindSeconds, alive = "running", 0, owners
	}
	for _, w := range alive {
		sum.Ledger.BehindSeconds = max(sum.Ledger.BehindSeconds, w.BehindSeconds)
		if w.WaitingFor != "" && (sum.Reason == "" || w.WaitingSince.Before(sum.WaitingSince)) {
			sum.State, sum.Reason, sum.WaitingSince = "waiting", w.WaitingFor, w.WaitingSince
		}
	}
}

func readStanding(ctx context.Context, p *shown) (status reel.Status, now standing, _ error) {
	ledger, err := p.Ledger(ctx)
	if err == nil {
		status, err = ledger.Status(ctx, p.Name())
	}
	if err != nil {
		return status, now, err
	}
	now = standing{Source: status.Source, Sink: status.Sink, Guarantee: status.Guarantee, MayMiss: status.MayMiss,
		Now: status.Time, LastStep: status.Last.Number, LastTime: status.Last.Time}
	if p.firstTime.Load() == nil {
		first, err := firstOf(1, ledger.Steps(ctx, p.Name(), reel.StepFilter{}))
		if err != nil || len(first) == 0 {
			return status, now, err
		}
		p.firstTime.Store(&first[0].Time)
	}
	now.FirstTime = *p.firstTime.Load()
	window := max(time.Second, min(rateWindow, now.Now.Sub(now.FirstTime)))
	for bucket, err := range ledger.Timeline(ctx, p.Name(), now.Now.Add(-window), now.Now, rateWindow) {
		if err != nil {
			return status, now, err
		}
		now.Rate += float64(bucket.Count) / window.Seconds()
	}
	return status, now, nil
}
