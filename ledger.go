package reel

import (
	"context"
	"database/sql"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/ledger"
)

// A Ledger records the steps of any number of pipelines in plain SQL tables.
// It is safe for concurrent use, by goroutines and by processes.
type Ledger struct{ tables *ledger.Ledger }

// OpenLedger returns the ledger in db, which is SQLite, PostgreSQL, MySQL or
// MariaDB, creating or upgrading its tables if need be. It refuses a ledger
// that a newer version of reel has upgraded. The caller owns db and closes it.
func OpenLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	return newLedger(ledger.Open(ctx, db))
}

// FindLedger is [OpenLedger] for those who only look: it creates nothing, and reads
// an older format as it is until something is changed. If db holds no ledger, the
// error matches [ErrNotStarted].
func FindLedger(ctx context.Context, db *sql.DB) (*Ledger, error) {
	return newLedger(ledger.Find(ctx, db))
}

func newLedger(tables *ledger.Ledger, err error) (*Ledger, error) {
	if err != nil {
		return nil, from("ledger", err)
	}
	return &Ledger{tables}, nil
}

func (l *Ledger) client(pipeline string) *ledger.Client {
	return &ledger.Client{Ledger: l.tables, Pipeline: pipeline, Waiting: Waiting}
}

// Status is where a pipeline stands, by its ledger alone.
type Status struct {
	Pipeline  string `json:"pipeline"`
	Source    string `json:"source"`
	Sink      string `json:"sink"`
	Guarantee string `json:"guarantee"`
	// MayMiss is true if that guarantee lets a record that commits late be missed.
	MayMiss bool `json:"may_miss"`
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
}

// Status returns where the pipeline stands. For a pipeline that has never run,
// the error matches [ErrNotStarted].
func (l *Ledger) Status(ctx context.Context, pipeline string) (Status, error) {
	found, err := l.client(pipeline).Status(ctx)
	if err != nil {
		return Status{}, err
	}
	e := found.Entry
	status := Status{Pipeline: pipeline, Source: e.Source, Sink: e.Sink, Guarantee: e.Guarantee, MayMiss: e.MayMiss,
		Time: found.Time, Last: stepOf(found.Last), Pending: []Step{}, Workers: []WorkerStatus{}}
	for _, step := range found.Pending {
		status.Pending = append(status.Pending, stepOf(step))
	}
	for _, name := range slices.Sorted(maps.Keys(found.Partitions)) {
		p := found.Partitions[name]
		status.Partitions = append(status.Partitions, PartitionStatus{name, Position(p.Position), p.Owner, p.Witness})
	}
	for _, w := range found.Workers {
		status.Workers = append(status.Workers, WorkerStatus{w.Name, w.Heartbeat, w.Alive, w.WaitingFor, w.WaitingSince, float64(w.BehindMillis) / 1000})
	}
	return status, nil
}

// A StepFilter picks steps. They must meet every condition that is set, so the
// zero filter picks all.
type StepFilter struct {
	// First and Last bound the steps' numbers, inclusively. A zero Last is no bound.
	First, Last int64
	// Since and Until bound the steps' times, inclusively.
	Since, Until time.Time
	// Partition, if set, picks the steps that read its record at Offset.
	Partition string
	Offset    int64
}

// Steps returns the pipeline's steps, oldest first, as far as they exist when it
// starts. An error ends the sequence.
func (l *Ledger) Steps(ctx context.Context, pipeline string, filter StepFilter) iter.Seq2[Step, error] {
	return func(yield func(Step, error) bool) {
		l.client(pipeline).Steps(ctx, ledger.Filter(filter))(func(s ledger.Step, err error) bool { return yield(stepOf(s), err) })
	}
}

// A Bucket sums up the steps that became done in one stretch of time.
type Bucket struct {
	Start time.Time `json:"start"`
	// First and Last are the lowest and the highest of its steps.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Count is the number of records that its data steps read. Written and
	// Rejected are as redos have left them, and leave out steps that were undone.
	Count    int64 `json:"count"`
	Written  int64 `json:"written"`
	Rejected int64 `json:"rejected"`
	// BehindSeconds is the furthest that a worker was behind as it finished one.
	BehindSeconds float64 `json:"behind_seconds"`
	// Rewinds and Redos count the steps of those kinds.
	Rewinds int64 `json:"rewinds"`
	Redos   int64 `json:"redos"`
}

// Timeline cuts the time [since, until) into buckets of the given width, from
// since on, and returns those that have steps, newest first. The sums are exact,
// so a bucket costs as much as it has steps; nothing is read ahead of the caller.
// An error ends the sequence.
func (l *Ledger) Timeline(ctx context.Context, pipeline string, since, until time.Time, width time.Duration) iter.Seq2[Bucket, error] {
	return func(yield func(Bucket, error) bool) {
		// Stored times are whole milliseconds.
		since, until := since.Truncate(time.Millisecond), until.Truncate(time.Millisecond)
		if width <= 0 || width%time.Millisecond != 0 || !since.Add(until.Sub(since)).Equal(until) {
			yield(Bucket{}, Permanentf("a time line needs a width in whole milliseconds, and ends less than 292 years apart"))
			return
		}
		for until.After(since) {
			bucket, err := l.client(pipeline).NewestBucket(ctx, since, until, width)
			if err != nil {
				yield(Bucket{}, err)
				return
			}
			if until = bucket.Start; bucket.Last > 0 && !yield(Bucket(bucket), nil) {
				return
			}
		}
	}
}
