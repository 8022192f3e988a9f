package reel

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/timing"
)

// Status is where a pipeline stands, by its ledger alone.
type Status struct {
	Pipeline  string `json:"pipeline"`
	Source    string `json:"source"`
	Sink      string `json:"sink"`
	Guarantee string `json:"guarantee"`
	// MayMiss is true if that guarantee lets a record that commits late be missed.
	MayMiss bool `json:"may_miss"`
	// Promised is true if a run refuses a source that may miss one.
	Promised bool `json:"-"`
	// Copied is true once the first copy is over: see [SourceInfo.Unfollowable].
	Copied bool `json:"-"`
	// ID is as in [Mark], and Since is what a claim gives [Resolver.Begin] as that of its Mark.
	ID    string `json:"-"`
	Since int64  `json:"-"`
	// Marked is the newest step of which the sink must have a marker, or 0.
	Marked int64 `json:"-"`
	// Time is when the status was taken, by the ledger server's clock.
	Time time.Time `json:"time"`
	// Last is the done step with the highest number.
	Last       Step              `json:"last"`
	Pending    []Step            `json:"pending"`
	Partitions []PartitionStatus `json:"partitions"`
	Workers    []WorkerStatus    `json:"workers"`
}

// PartitionStatus is where one partition stands.
type PartitionStatus struct {
	Partition string   `json:"partition"`
	Position  Position `json:"position"`
	// Owner is the worker that claimed the partition last. It may have stopped.
	Owner string `json:"owner"`
	// Witness is the one that is stored with Position: see [Range].
	Witness string `json:"-"`
}

// WorkerStatus describes a process that runs the pipeline, stands by for it, or
// died in the last ten minutes.
type WorkerStatus struct {
	Name      string    `json:"name"`
	Heartbeat time.Time `json:"heartbeat"`
	// Alive is false once the heartbeat has lapsed.
	Alive bool `json:"alive"`
	// WaitingFor says what has held the worker up since WaitingSince, if anything.
	WaitingFor   string    `json:"waiting_for,omitempty"`
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	// BehindSeconds is for how long, at its heartbeat, the worker had had records
	// to deliver or had been held up, without a break. It is 0 for one that is idle.
	BehindSeconds float64 `json:"behind_seconds"`

	revision string
}

// Status returns where the pipeline stands. For a pipeline that has never run,
// the error matches [ErrNotStarted].
func (l *Ledger) Status(ctx context.Context, pipeline string) (Status, error) {
	var status Status
	err := book{Ledger: l, pipeline: pipeline}.view(ctx, func(tx *bookTx) error {
		status = Status{Pipeline: pipeline, Source: tx.entry.source, Sink: tx.entry.sink, Guarantee: tx.entry.guarantee, MayMiss: tx.entry.mayMiss,
			Promised: tx.entry.promised, Copied: tx.entry.copied, ID: tx.entry.id, Since: tx.entry.since(), Marked: tx.entry.markerStep}
		if _, err := tx.one("SELECT @now", nil, &status.Time); err != nil {
			return err
		}
		last, err := tx.firstStep(tx.stepsBy("state"), "state = 'done' AND pipeline = @pipeline ORDER BY step DESC")
		if err != nil {
			return err
		}
		if last != nil {
			status.Last = *last
		}
		pending, err := tx.pendingSteps()
		if err != nil {
			return err
		}
		status.Pending = append([]Step{}, pending...)
		known, err := tx.partitions()
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(known)) {
			status.Partitions = append(status.Partitions, PartitionStatus{name, known[name].position, known[name].owner, known[name].witness})
		}
		status.Workers, err = tx.workers()
		return err
	})
	return status, err
}

func (tx *bookTx) workers() ([]WorkerStatus, error) {
	workers := []WorkerStatus{}
	var w WorkerStatus
	var now time.Time
	var behind int64
	err := tx.each(`SELECT worker, heartbeat_at, waiting_for, waiting_since, behind_ms, COALESCE(revision, ''), @now
		FROM reel_workers WHERE pipeline = @pipeline ORDER BY worker`, nil,
		list(&w.Name, &w.Heartbeat, &w.WaitingFor, &w.WaitingSince, &behind, &w.revision, &now), func() {
			w.Alive, w.BehindSeconds = now.Sub(w.Heartbeat) < timing.Lapse, float64(behind)/1000
			workers = append(workers, w)
		})
	return workers, err
}

func (tx *bookTx) liveWorkers() (map[string]bool, error) {
	workers, err := tx.workers()
	alive := map[string]bool{}
	for _, w := range workers {
		if w.Alive {
			alive[w.Name] = true
		}
	}
	return alive, err
}
