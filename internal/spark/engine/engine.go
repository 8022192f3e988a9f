// Package engine has Spark's executors read, transform and write a pipeline's steps.
//
// It needs nothing of its own in the commit protocol. The steps have ranges and
// no records. An [Engine] is the pipeline's transform, which has Spark put a
// step's rows into a stage, and its sink publishes that stage with the marker.
// The job cannot wait for the sink's Write, as the marker that Write is given
// already holds the number of rows.
package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// The size of a step that repays the start of a job and of its tasks.
const (
	DefaultRecords  = 1_000_000
	DefaultInterval = 10 * time.Second
	DefaultTasks    = 16

	leastPerTask = 100
)

// ErrRoutes refuses a sink whose name depends on the record: a stage has one set of columns and one destination.
var ErrRoutes = errors.New("an engine writes to one table, topic or folder: give the sink a fixed name, without {table} or {schema}")

// An Engine serves one pipeline, one step at a time.
type Engine struct {
	// Spark must be in ANSI mode, in which a cast fails rather than give NULL.
	Spark *sparkconn.Session
	// SQL is a query over [View].
	SQL    string
	Locate handoff.Locator
	// Tasks is the number of parts into which a large step is split.
	Tasks int
	// Plain is the sink as it would be without an engine.
	Plain reel.Sink

	output output
	// publish commits what Apply has staged, for the one Write that follows it. A
	// stage has a random name, so Write could not find it by the marker.
	publish publisher
}

// An output is what differs between the kinds of sink.
type output interface {
	// stage prepares a place for the rows of one attempt at m.
	stage(ctx context.Context, m reel.Mark, q query) (job, error)
	// Settled reports whether the step's fate is sealed.
	Settled(ctx context.Context, m reel.Mark) (bool, error)
}

// A job says what Spark makes of each row, where it writes that, and what follows.
type job struct {
	// sealed is as for a [source].
	sealed      bool
	expressions []string
	write       sparkconn.Write
	publish     publisher
}

type publisher func(ctx context.Context, b *reel.Batch) error

// A query is the SQL over one step: it makes rows with these columns of the step's records.
type query struct {
	source
	columns []reel.Column
}

func (e *Engine) query(ctx context.Context, step reel.Step) (q query, err error) {
	q.reading, err = e.Locate(ctx, step.Ranges, int(max(1, min(int64(e.Tasks), step.Count/leastPerTask))))
	if err != nil {
		return q, err
	}
	if q.records, err = e.Spark.Relation(ctx, q.reading); err != nil {
		return q, err
	}
	if q.columns, err = e.Spark.Columns(ctx, q.bind(e.SQL)); err != nil {
		return q, err
	}
	return q, reel.Permanent(checkColumns(q.columns))
}

func checkColumns(columns []reel.Column) error {
	if len(columns) == 0 {
		return errors.New("the SQL gives no columns: write a SELECT")
	}
	for i, c := range columns {
		if slices.ContainsFunc(columns[:i], func(other reel.Column) bool { return strings.EqualFold(other.Name, c.Name) }) {
			return fmt.Errorf("the SQL gives two columns called %q: rename one with AS", c.Name)
		}
	}
	return nil
}

// Columns has Spark analyse the SQL, which runs no job.
func (e *Engine) Columns(ctx context.Context) ([]reel.Column, error) {
	q, err := e.query(ctx, reel.Step{})
	return q.columns, err
}

// columnsFor is how each sink's Describe starts. So bad SQL is found before the
// first step, and while Spark is away no step is begun only to be aborted.
func (e *Engine) columnsFor(ctx context.Context) ([]reel.Column, error) {
	columns, err := e.Columns(ctx)
	if err != nil {
		err = fmt.Errorf("its engine: %w", err)
	}
	return columns, err
}

// Apply implements [reel.Transform].
func (e *Engine) Apply(ctx context.Context, in, out *reel.Batch) error {
	e.publish = nil
	q, err := e.query(ctx, in.Step)
	if err != nil {
		return err
	}
	j, err := e.output.stage(ctx, in.Mark, q)
	if err != nil {
		return err
	}
	q.sealed = j.sealed
	written, err := e.run(ctx, in.Step.Number, q.bind(e.SQL), j)
	if err != nil {
		return e.unlessSettled(ctx, in.Mark, fmt.Errorf("step %d on Spark: %w", in.Step.Number, err))
	}
	out.Unread, e.publish = &reel.Schema{Columns: q.columns}, j.publish
	out.AddUnread(written)
	return nil
}

// run returns the number of rows that the job made.
func (e *Engine) run(ctx context.Context, step int64, rows sparkconn.Relation, j job) (int64, error) {
	defer announceIfLong(ctx, fmt.Sprintf("Spark to finish step %d; its own page shows whether the job has executors", step))()
	return e.Spark.Write(ctx, rows.Select(j.expressions...), j.write)
}

// announceIfLong reports a wait only once it is longer than a usual job.
func announceIfLong(ctx context.Context, reason string) (end func()) {
	started := make(chan func(), 1)
	timer := time.AfterFunc(time.Minute, func() { started <- reel.Waiting(ctx, reason) })
	return func() {
		if !timer.Stop() {
			(<-started)()
		}
	}
}

// write is the Write of each sink.
func (e *Engine) write(ctx context.Context, b *reel.Batch) error {
	publish := e.publish
	if e.publish = nil; publish == nil {
		return reel.Permanentf("the engine has not staged step %d", b.Mark.Step)
	}
	return e.unlessSettled(ctx, b.Mark, publish(ctx, b))
}

// unlessSettled keeps a failure from ending the run if a rewind or another worker
// has aborted the step meanwhile, since they also take its stage away.
func (e *Engine) unlessSettled(ctx context.Context, m reel.Mark, failure error) error {
	if !reel.IsPermanent(failure) {
		return failure
	}
	switch settled, err := e.output.Settled(ctx, m); {
	case err != nil:
		return fmt.Errorf("%s; then %w", failure.Error(), err)
	case settled:
		return fmt.Errorf("step %d was settled by a rewind or by another worker", m.Step)
	}
	return failure
}

// Print gives each row of the SQL over a step to visit, as JSON that is valid
// during the call. It writes nothing.
func (e *Engine) Print(ctx context.Context, step reel.Step, visit func(row []byte) error) error {
	q, err := e.query(ctx, step)
	if err != nil {
		return err
	}
	var text []byte
	return e.Spark.Query(ctx, q.bind(e.SQL), func(row *sparkconn.Row) (err error) {
		if text, err = row.AppendObject(text[:0]); err != nil {
			return err
		}
		return visit(text)
	})
}
