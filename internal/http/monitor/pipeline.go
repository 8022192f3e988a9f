package monitor

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
)

// A Run is the monitor's view of one pipeline.
type Run struct {
	// Pulse belongs in the context of the pipeline's Run.
	Pulse pulse.Pulse

	steps, read, written, rejected prometheus.Counter
	ended                          atomic.Pointer[ending]
}

type ending struct {
	failure     error
	behindSince time.Time
}

// Pipeline adds a pipeline, whose name no other of the monitor's has.
func (m *Monitor) Pipeline(name string) *Run {
	metrics := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": name}, m.registry))
	counter := func(name, help string) prometheus.Counter {
		return metrics.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	r := &Run{
		steps:    counter("reel_steps_total", "Steps that this process has written."),
		read:     counter("reel_records_read_total", "Records read in those steps."),
		written:  counter("reel_records_written_total", "Records that the sink took, after the transform."),
		rejected: counter("reel_records_rejected_total", "Records set aside in the ledger."),
	}
	bytes := counter("reel_bytes_read_total", "Bytes of the keys, values and headers read.")
	times := metrics.NewHistogram(prometheus.HistogramOpts{Name: "reel_step_duration_seconds",
		Help: "Time that a step takes in the ledger, the transform and the sink.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 11)})
	r.Pulse.OnRetry = counter("reel_retries_total", "Errors after which the pipeline tried again.").Inc
	r.Pulse.OnStep = func(size int, took time.Duration) {
		bytes.Add(float64(size))
		times.Observe(took.Seconds())
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "reel_behind_seconds",
		Help: "Time since the pipeline last had nothing left to deliver; 0 when idle."},
		func() float64 { return r.look().behind.Seconds() })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "reel_unreachable_records",
		Help: "Records of the source that no step can reach, such as rows with a NULL cursor."},
		func() float64 { return float64(r.Pulse.Unreachable.Load()) })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "reel_healthy", Help: "0 while the pipeline cannot make progress, else 1."},
		func() float64 { return oneIf(r.look().healthy) })
	m.checks = append(m.checks, func(context.Context) (string, bool) {
		now := r.look()
		return name + ": " + now.words, now.healthy
	})
	return r
}

// Count is for [reel.Pipeline.OnStep].
func (r *Run) Count(step reel.Step) {
	r.steps.Inc()
	r.read.Add(float64(step.Count))
	r.written.Add(float64(step.Written))
	r.rejected.Add(float64(step.Rejected))
}

// End notes that the run is over, while others of the process may go on.
func (r *Run) End(failure error) {
	r.ended.Store(&ending{failure, time.Now().Add(-r.Pulse.Take().Behind)})
}

// Failure returns the error that has ended the run, if one has.
func (r *Run) Failure() error {
	if end := r.ended.Load(); end != nil {
		return end.failure
	}
	return nil
}

// Reading reads the pulse of a run that goes on. One that has ended has none.
func (r *Run) Reading() pulse.Reading {
	if r.ended.Load() != nil {
		return pulse.Reading{}
	}
	return r.Pulse.Take()
}

type condition struct {
	words   string
	healthy bool
	behind  time.Duration
}

func (r *Run) look() condition {
	if end := r.ended.Load(); end != nil && end.failure != nil {
		return condition{"failed: " + end.failure.Error(), false, time.Since(end.behindSince)}
	} else if end != nil {
		return condition{"ended", true, 0}
	}
	now := r.Pulse.Take()
	words := "running"
	if wait := now.Wait; wait.Reason != "" {
		words = fmt.Sprintf("waiting %s for %s", time.Since(wait.Since).Round(time.Second), wait.Reason)
	}
	return condition{words, !now.Stalled, now.Behind}
}
