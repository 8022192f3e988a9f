// Package sqlsink writes steps into a SQL table, exactly once. A connector
// adds a [Dialect].
//
// A step is one transaction that starts with its marker. The rows go in by the
// dialect's fastest way; only if the server refuses something does a second
// transaction go through them one by one, to tell which.
package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// Options are a SQL sink's settings. Each database's public SinkOptions convert to them.
type Options struct {
	Table      string   `yaml:"table" required:"the table to write, which is created if it does not exist" doc:"The table to write. A missing one is created."`
	Upsert     bool     `yaml:"mode" enum:"insert,upsert" default:"insert" doc:"upsert keeps one row for each key, and a tombstone deletes it."`
	Key        []string `yaml:"key" default:"the primary key" doc:"The columns that identify a row."`
	NewFields  string   `yaml:"new_fields" enum:"fail,add,ignore" default:"fail" doc:"What a field without a column does."`
	StepColumn string   `yaml:"step_column" default:"_reel_step, where the table has it" doc:"The column that gets each row's step number."`
	Round      bool     `yaml:"round" default:"false" doc:"Lets a column round a number or time with more digits than it keeps, instead of rejecting the record."`
}

const (
	defaultStepColumn = "_reel_step"
	addFields         = "add"
	ignoreFields      = "ignore"
)

type sink struct {
	db      *sql.DB
	server  *sqldb.Dialect
	dialect Dialect
	options Options

	mu   sync.Mutex // guards the dialect and all below
	only *tableWriter
	// held is the newest marker that the sink has read or written.
	held reel.Mark
	// since is the first step whose rows the table must still hold.
	since int64
	// path and file are those of a database that is a file, when it was first seen.
	path string
	file fs.FileInfo
}

var _ interface {
	reel.Cascader
	reel.Describer
	reel.Resetter
	reel.Resolver
	reel.MarkerKeeper
	reel.Trier
	reel.Undoer
} = (*sink)(nil)

// New checks the options and returns a sink. It does not connect.
func New(db *sql.DB, server *sqldb.Dialect, dialect Dialect, o Options) (reel.Sink, error) {
	switch {
	case db == nil:
		return nil, errors.New("a SQL sink needs a database")
	case strings.TrimSpace(o.Table) == "":
		return nil, errors.New("a SQL sink needs a table")
	case strings.EqualFold(sqldb.SplitName(o.Table).Name, markersTable):
		return nil, fmt.Errorf("%s holds reel's markers: choose another table", markersTable)
	case !slices.Contains([]string{"", "fail", addFields, ignoreFields}, o.NewFields):
		return nil, fmt.Errorf("new_fields is %q: use fail, add or ignore", o.NewFields)
	}
	for i, name := range o.Key {
		if name == "" || slices.Contains(o.Key[:i], name) {
			return nil, fmt.Errorf("key %q must name each column once", o.Key)
		}
	}
	o.Key = slices.Clone(o.Key)
	s := &sink{db: db, server: server, dialect: dialect, options: o}
	s.only = s.newWriter(o.Table)
	return s, nil
}

// Describe implements [reel.Describer].
func (s *sink) Describe(ctx context.Context, source reel.SourceInfo) (info reel.SinkInfo, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.lookWithoutCreating(ctx)
	if err != nil {
		return info, err
	}
	info = reel.SinkInfo{Identity: t.system + " table " + t.Path(), Upserts: t.Upsert}
	if !t.hasMarkers {
		info.Setup = s.dialect.CreateMarkers(t.markers())
	}
	var given *reel.Schema
	if len(source.Schemas) > 0 {
		given = source.Schemas[0]
	}
	if err := s.only.describeColumns(t, given, &info); err != nil {
		return info, err
	}
	return info, s.checkGrants(ctx, t, info.Setup)
}

// errStale ends an attempt that met a field which the table, as last seen, lacks.
var errStale = errors.New("the table may have changed")

// Write implements [reel.Sink]. It trusts what it last saw of the table until
// something goes wrong, and looks again before it blames a record.
func (s *sink) Write(ctx context.Context, b *reel.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.only.rows.release()
	err := s.write(ctx, b)
	return s.failure(ctx, s.only.target, b, err)
}

// write gives each attempt a session of its own, as a refusal can cost the connection.
func (s *sink) write(ctx context.Context, b *reel.Batch) error {
	attempt := func(load loader, fresh bool) error {
		return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.commit(ctx, conn, b, load, fresh) })
	}
	// After a batch with unknown fields, the next is likely to have them too.
	known, err := s.only.target, errStale
	if known != nil && known.exists && !s.only.rows.metUnknown {
		if err = attempt(s.dialect.Load, false); !errors.Is(err, errStale) && !s.refused(err) && !reel.IsPermanent(err) {
			return err
		}
	}
	prepared := false
	err = s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.prepare(ctx, conn, b); err != nil {
			return err
		}
		if prepared = true; errors.Is(err, errStale) || !reflect.DeepEqual(known.Table, s.only.target.Table) || !s.refused(err) && !isRejects(err) {
			return s.commit(ctx, conn, b, s.dialect.Load, true)
		}
		return err
	})
	if !prepared || !s.refused(err) {
		return err
	}
	if s.mixesNumbers(s.only.target, b) {
		if err := s.session(ctx, s.advanceCounters); err != nil {
			return err
		}
		if err := attempt(s.dialect.Load, true); !s.refused(err) {
			return err
		}
	}
	return attempt(s.dialect.FindRejects, true)
}

// failure returns what to report for the error of a write or a trial.
func (s *sink) failure(ctx context.Context, t *Target, b *reel.Batch, err error) error {
	if err != nil && t != nil {
		err = s.blameCounter(ctx, t, b, err)
	}
	if err != nil && !isRejects(err) {
		return fmt.Errorf("write to table %q: %w", s.options.Table, err)
	}
	return err
}

func isRejects(err error) bool { return errors.As(err, new(reel.Rejects)) }

func (s *sink) refused(err error) bool {
	return errors.Is(err, ErrAltered) || s.dialect.Fault(err) == Refused
}

// A loader is a [Dialect]'s Load or FindRejects.
type loader func(context.Context, *sql.Conn, *Rows) error

// commit stores the marker and the rows, or nothing. Unless the target is
// fresh, it gives up at the first unknown field.
func (s *sink) commit(ctx context.Context, conn *sql.Conn, b *reel.Batch, load loader, fresh bool) error {
	if err := s.findHeldKeys(ctx, conn, b); err != nil {
		return err
	}
	err := s.transact(ctx, conn, s.dialect.Begin(b.Mark, false), func() error {
		if err := s.checkFile(); err != nil {
			return err
		}
		inserted, err := s.insertMarker(ctx, conn, b.Mark, stateCommitted)
		if err != nil {
			return err
		}
		if !inserted {
			return fmt.Errorf("step %d is already settled in %s", b.Mark.Step, markersTable)
		}
		if err := s.checkHeld(ctx, conn); err != nil {
			return err
		}
		if err := s.apply(ctx, conn, s.only.target, b, load, fresh); err != nil {
			return err
		}
		if err := s.storeStrays(ctx, conn, b.Mark); err != nil {
			return err
		}
		return s.advanceCounters(ctx, conn)
	})
	if err == nil {
		s.held = b.Mark
		s.only.rows.keys.strays.stored()
	}
	return err
}

// apply puts the batch's rows in the place of those that it replaces, in an open transaction.
func (s *sink) apply(ctx context.Context, conn *sql.Conn, t *Target, b *reel.Batch, load loader, fresh bool) error {
	if b.Mark.Replaces != 0 {
		if err := t.deleteReplaced(ctx, conn, b); err != nil {
			return err
		}
	}
	s.only.rows.start(t, b, fresh)
	if err := load(ctx, conn, &s.only.rows); err != nil {
		return err
	}
	return s.only.rows.outcome()
}
