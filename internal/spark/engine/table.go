package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// A table is a SQL sink whose rows come through a staging table.
type table struct {
	sqlsink.Stager
	reel.MarkerKeeper
	engine *Engine
	access handoff.Reading
	upsert bool
}

// Table returns the pipeline's sink for a SQL sink, whose database Spark reaches by access.
func (e *Engine) Table(plain reel.Sink, access handoff.Reading, upsert bool) reel.Sink {
	t := &table{Stager: plain.(sqlsink.Stager), MarkerKeeper: plain.(reel.MarkerKeeper), engine: e, access: access, upsert: upsert}
	e.Plain, e.output = plain, t
	return t
}

func (t *table) Describe(ctx context.Context, source reel.SourceInfo) (info reel.SinkInfo, err error) {
	columns, err := t.engine.columnsFor(ctx)
	if err != nil {
		return info, err
	}
	stored, _, err := t.stored(columns)
	if err != nil {
		return info, err
	}
	source.Schemas = []*reel.Schema{{Columns: stored}}
	if info, err = t.Stager.Describe(ctx, source); err != nil {
		return info, err
	}
	fields, err := t.Fit(ctx, stored)
	if err == nil {
		_, err = texts(columns, fields)
	}
	return info, err
}

// stored returns the columns without the one that marks tombstones, and whether there is one.
func (t *table) stored(columns []reel.Column) (rest []reel.Column, deletes bool, err error) {
	switch i := slices.IndexFunc(columns, named(sqlsink.DeleteColumn)); {
	case i < 0:
		return columns, false, nil
	case !t.upsert || columns[i].Type != reel.TypeBoolean:
		return nil, false, reel.Permanentf("the column %s deletes rows by their key: make it a boolean, and set mode: upsert", sqlsink.DeleteColumn)
	default:
		return slices.Delete(slices.Clone(columns), i, i+1), true, nil
	}
}

func named(name string) func(reel.Column) bool {
	return func(c reel.Column) bool { return c.Name == name }
}

func (t *table) stage(ctx context.Context, m reel.Mark, q query) (j job, err error) {
	columns, deletes, err := t.stored(q.columns)
	if err != nil {
		return j, err
	}
	stage, err := t.Stage(ctx, m, columns, deletes)
	if err != nil {
		return j, err
	}
	if t.upsert {
		if stage.Ordered, err = t.engine.ordered(ctx, q.source); err != nil {
			return j, err
		}
	}
	if j.expressions, err = texts(columns, stage.Fields); err != nil {
		return j, err
	}
	// The number is the task's, followed by the row's within the task.
	j.expressions = append(j.expressions, "monotonically_increasing_id() AS "+sqlsink.RowColumn)
	if deletes {
		j.expressions = append(j.expressions, fmt.Sprintf("CASE WHEN %[1]s THEN '1' END AS %[1]s", sqlsink.DeleteColumn))
	}
	options := maps.Clone(t.access.Options)
	maps.Copy(options, map[string]string{
		"dbtable": stage.Quoted, "batchsize": "5000",
		// One of each pair is PostgreSQL's, and the other MySQL's.
		"reWriteBatchedInserts": "true", "rewriteBatchedStatements": "true",
		"logServerErrorDetail": "false", "useCursorFetch": "false",
	})
	j.write = sparkconn.Write{Format: handoff.JDBC, Options: options, Secrets: t.access.Secrets}
	j.publish = func(ctx context.Context, b *reel.Batch) error { return t.Publish(ctx, b.Mark, stage, b.Count()) }
	return j, nil
}

func (t *table) Write(ctx context.Context, b *reel.Batch) error { return t.engine.write(ctx, b) }

func (t *table) Begin(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	newest, err := t.Stager.Begin(ctx, m)
	if err == nil {
		err = t.Sweep(ctx, m)
	}
	return newest, err
}

func (t *table) Resolve(ctx context.Context, m reel.Mark) (reel.Mark, error) {
	committed, err := t.Stager.Resolve(ctx, m)
	if err == nil {
		_ = t.Sweep(ctx, m) // the answer stands, and the next claim reports what fails here
	}
	return committed, err
}
