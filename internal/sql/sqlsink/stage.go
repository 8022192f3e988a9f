package sqlsink

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// The columns of a stage beside its fields.
const (
	// RowColumn holds a number that no other row of the step has, and that rises
	// in the rows' order.
	RowColumn = "_reel_row"
	// DeleteColumn is not NULL in a tombstone.
	DeleteColumn = "_reel_delete"
)

// A Stager is a sink that takes a step's rows from a table which another program fills.
type Stager interface {
	reel.Cascader
	reel.Resetter
	reel.Describer
	reel.Resolver
	reel.Undoer
	// Fit tells where rows with these columns would go, and changes nothing. It
	// leaves out the columns that are yet to be created.
	Fit(ctx context.Context, columns []reel.Column) ([]Field, error)
	// Stage makes the table fit the columns, and creates a stage for one attempt at m.
	Stage(ctx context.Context, m reel.Mark, columns []reel.Column, deletes bool) (*Stage, error)
	// Publish commits the marker with the stage's rows, provided that it holds
	// exactly so many, all with different numbers.
	Publish(ctx context.Context, m reel.Mark, stage *Stage, rows int64) error
	// Settled reports whether m has a marker or a tombstone.
	Settled(ctx context.Context, m reel.Mark) (bool, error)
	// Sweep drops the stages of the settled steps of m.ID. It passes over those
	// that are still being written.
	Sweep(ctx context.Context, m reel.Mark) error
}

var _ Stager = (*sink)(nil)

// A Stage is the table of one attempt at a step. Its name is never used again.
// It holds each value as the text that the column's [schema.Converter] would give, so
// that neither the writer's types nor its time zone have a say.
type Stage struct {
	// Quoted is the table's name for a statement.
	Quoted string
	Fields []Field
	// Ordered is the writer's word that the rows' numbers tell which row of a key is
	// its last. Without it, an upsert refuses a stage in which a key comes twice.
	Ordered bool

	target  *Target
	deletes bool
}

// A Field is a column of the rows that has one in the table.
type Field struct {
	// Name is what the rows call it, and Staged what the stage does.
	Name, Staged string
	Column       *Column
	// Server is "postgres" or "mysql".
	Server string
}

// Stages is the part of a [Dialect] whose server other programs can reach.
type Stages interface {
	// CreateStage returns the DDL of a table with [RowColumn] and columns of text.
	CreateStage(quoted string, texts []string) string
	// DropStage fails with a Locked error rather than wait long.
	DropStage(ctx context.Context, conn *sql.Conn, quoted string) error
	// Unstage returns an expression that reads a field's text. Those of key
	// columns compare as the column does.
	Unstage(ctx context.Context, conn *sql.Conn, t *Target, f Field) (string, error)
	// InsertFrom inserts or upserts the rows of a SELECT.
	InsertFrom(t *Target, s *Shape, selection string) string
	// DeleteFrom deletes the rows of t that meet a condition with a row of a SELECT, called s.
	DeleteFrom(t *Target, selection, condition string) string
	// Latest makes a SELECT see all that has been committed by now.
	Latest(selection string) string
}

var errStagedPattern = reel.Permanentf("an engine's rows do not say which table they belong to: name one table in the sink")

// Fit implements [Stager].
func (s *sink) Fit(ctx context.Context, columns []reel.Column) (fields []Field, err error) {
	if s.routes() {
		return nil, errStagedPattern
	}
	err = s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.look(ctx, conn); err != nil {
			return err
		}
		t := s.home.target
		allowed, err := s.dialect.(Grants).MayCreate(ctx, conn, sqldb.TableName{Schema: t.Schema, Name: t.stagePrefix("")})
		if err == nil && !allowed {
			err = reel.Permanentf("permission denied: each step is staged in a table of its own: let this user CREATE and DROP tables in %q", t.Schema)
		}
		if err != nil || !t.exists {
			return err
		}
		if s.options.NewFields == addFields || s.options.SchemaChanges == applyChanges {
			columns = slices.DeleteFunc(slices.Clone(columns), func(c reel.Column) bool { return t.needsColumn(c.Name) })
			if len(columns) == 0 {
				return nil
			}
		}
		fields, err = t.fields(columns)
		return err
	})
	return fields, err
}

func (t *Target) fields(columns []reel.Column) ([]Field, error) {
	var fields []Field
	filled := map[*Column]bool{}
	for _, given := range columns {
		c, known := t.match([]byte(given.Name))
		switch {
		case !known && !t.ignoresUnknown:
			return nil, reel.Permanentf("the rows have a column %q: %w", given.Name, t.noColumn(given.Name, given.Type != ""))
		case c == nil:
			continue
		case filled[c]:
			return nil, reel.Permanentf("the rows have two columns for %q of table %q: leave one out", c.Name, t.Name)
		}
		filled[c] = true
		fields = append(fields, Field{Name: given.Name, Staged: "_reel_" + strconv.Itoa(len(fields)), Column: c, Server: t.system})
	}
	for _, c := range t.Key {
		if !filled[c] {
			return nil, reel.Permanentf("upsert needs the key column %q, which the rows lack: select it", c.Name)
		}
	}
	if len(fields) == 0 {
		return nil, reel.Permanentf("the rows have no column of table %q: give them its names", t.Name)
	}
	return fields, nil
}

// stagePrefix starts the names of all stages that a pipeline makes for the table.
// The start of the ID, the step and a random part follow.
func (t *Target) stagePrefix(pipeline string) string {
	return fmt.Sprintf("reel_stage_%.6x_", sha256.Sum256([]byte(pipeline+"\n"+t.Name)))
}

func stageID(m reel.Mark) string { return strings.ToLower(fmt.Sprintf("%.12s", m.ID)) }

// Stage implements [Stager].
func (s *sink) Stage(ctx context.Context, m reel.Mark, columns []reel.Column, deletes bool) (stage *Stage, err error) {
	err = s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if s.routes() {
			return errStagedPattern
		}
		st := &step{Batch: &reel.Batch{Mark: m, Unread: &reel.Schema{Columns: columns}}}
		defer st.release()
		if _, err := s.prepare(ctx, conn, st, []*part{st.partOf(s.home)}); err != nil {
			return err
		}
		// The claim has compared this ID with the markers, so any other is a lost ledger's.
		if err := s.sweep(ctx, conn, m, true); err != nil {
			return err
		}
		t := s.home.target
		name := fmt.Sprintf("%s%s_%d_%.8s", t.stagePrefix(m.Pipeline), stageID(m), m.Step, strings.ToLower(rand.Text()))
		stage = &Stage{Quoted: s.server.QuoteTable(sqldb.TableName{Schema: t.Schema, Name: name}), target: t, deletes: deletes}
		if stage.Fields, err = t.fields(columns); err != nil {
			return err
		}
		texts := []string{DeleteColumn}
		for _, f := range stage.Fields {
			texts = append(texts, f.Staged)
		}
		return s.dialect.Define(ctx, conn, s.dialect.(Stages).CreateStage(stage.Quoted, texts))
	})
	return stage, err
}

// Settled implements [Stager].
func (s *sink) Settled(ctx context.Context, m reel.Mark) (settled bool, err error) {
	err = s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error {
		settled, err = s.settled(ctx, conn, m.ID, m.Step)
		return err
	})
	return settled, err
}

// Sweep implements [Stager]. It follows Begin or Resolve, which have seen the table.
func (s *sink) Sweep(ctx context.Context, m reel.Mark) error {
	return s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.sweep(ctx, conn, m, false) })
}

// sweep goes by the markers, so it also finds a stage that an orphaned
// job has created again.
func (s *sink) sweep(ctx context.Context, conn *sql.Conn, m reel.Mark, otherIDs bool) error {
	prefix := s.home.target.stagePrefix(m.Pipeline)
	found, err := s.server.Tables(ctx, conn, prefix+"%")
	if err != nil {
		return err
	}
	for _, table := range found {
		rest, ours := strings.CutPrefix(table.Name, prefix)
		parts := strings.Split(rest, "_")
		if !ours || table.Schema != s.home.target.Schema || len(parts) != 3 {
			continue
		}
		step, err := strconv.ParseInt(parts[1], 10, 64)
		if err != nil {
			continue
		}
		stale := otherIDs
		if parts[0] == stageID(m) {
			stale, err = s.settled(ctx, conn, m.ID, step)
		}
		if stale {
			err = s.dialect.(Stages).DropStage(ctx, conn, s.server.QuoteTable(table))
		}
		if err != nil && s.dialect.Fault(err) != Locked {
			return fmt.Errorf("drop the staging table %q: %w", table.Name, err)
		}
	}
	return nil
}

// Publish implements [Stager].
func (s *sink) Publish(ctx context.Context, m reel.Mark, stage *Stage, rows int64) error {
	defer reel.Waiting(ctx, fmt.Sprintf("table %q to take the staged rows", s.options.Table))()
	return s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error {
		st := &step{Batch: &reel.Batch{Mark: m}}
		defer st.release()
		st.partOf(s.home).replaces = m.Replaces != 0
		err := s.commit(ctx, conn, st, func(ctx context.Context, conn *sql.Conn, _ Runs) error {
			return s.unstage(ctx, conn, stage, rowNumber(m), rows)
		})
		if s.refused(err) {
			err = reel.Permanent(err)
		}
		if err != nil {
			return fmt.Errorf("write to table %q: %w", s.options.Table, err)
		}
		_ = s.sweep(ctx, conn, m, false) // the step is done, and the next one reports what fails here
		return nil
	})
}
