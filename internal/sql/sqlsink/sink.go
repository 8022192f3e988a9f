// Package sqlsink writes steps into SQL tables, exactly once. A connector
// adds a [Dialect].
//
// A step is one transaction that starts with its marker, however many tables it
// writes. The rows go in by the
// dialect's fastest way; only if the server refuses something does a second
// transaction go through them one by one, to tell which.
package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// Options are a SQL sink's settings. Each database's public SinkOptions convert to them.
type Options struct {
	Table         string       `yaml:"table" default:"each record's own" doc:"The table to write, in which {table} and {schema} stand for a record's own. A missing one is created."`
	Upsert        bool         `yaml:"mode" enum:"insert,upsert" default:"insert" doc:"upsert keeps one row for each key, and a tombstone deletes it."`
	Key           []string     `yaml:"key" default:"the primary key" doc:"The columns that identify a row."`
	NewFields     string       `yaml:"new_fields" enum:"fail,add,ignore" default:"fail" doc:"What a field without a column does."`
	StepColumn    string       `yaml:"step_column" default:"_reel_step, where the table has it" doc:"The column that gets each row's step number."`
	Round         bool         `yaml:"round" default:"false" doc:"Lets a column round a number or time with more digits than it keeps, instead of rejecting the record."`
	Columns       reel.Columns `yaml:"columns" default:"the source's types, or else inferred ones" doc:"Types by column, as in {zip: text}. A value that does not fit is a reject."`
	SchemaChanges string       `yaml:"schema_changes" enum:"apply,fail" default:"new_fields decides on new columns, and reel widens only those that it made" doc:"What a change of the source's schema does."`
}

const (
	defaultStepColumn = "_reel_step"
	addFields         = "add"
	ignoreFields      = "ignore"
	applyChanges      = "apply"
	failChanges       = "fail"
)

type sink struct {
	db      *sql.DB
	server  *sqldb.Dialect
	dialect Dialect
	options Options

	// pattern is the option Table, in its two parts.
	pattern sqldb.TableName

	mu sync.Mutex // guards the dialect and all below
	// home is where the markers stand, and what they call their destination: the sink's
	// one table, or its pattern as the name of a table that is always missing.
	home *tableWriter
	// tables are the routed ones, by [sink.fold]. unlisted is true if one may lack its stored listing.
	tables   map[sqldb.TableName]*tableWriter
	unlisted bool
	routings schema.Cache[routing]
	// database and defaultSchema are where a table goes whose name has no schema.
	database, defaultSchema string
	// marked and links tell of each schema whether it has reel_commits, and its foreign keys.
	marked map[string]bool
	links  map[string][]link
	// asked is the pipeline that CanUndo was last asked about.
	asked reel.Mark

	// Each step uses these again.
	history  schema.History
	owners   []*part
	gathered []reel.Record
	places   []int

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
	case o.Table == "":
		o.Table = route.Table
	case strings.TrimSpace(o.Table) == "":
		return nil, errors.New("a SQL sink's table cannot be blank: name one, or leave it out for each record's own")
	case strings.EqualFold(sqldb.SplitName(o.Table).Name, markersTable):
		return nil, fmt.Errorf("%s holds reel's markers: choose another table", markersTable)
	}
	if !slices.Contains([]string{"", "fail", addFields, ignoreFields}, o.NewFields) {
		return nil, fmt.Errorf("new_fields is %q: use fail, add or ignore", o.NewFields)
	}
	if !slices.Contains([]string{"", applyChanges, failChanges}, o.SchemaChanges) {
		return nil, fmt.Errorf("schema_changes is %q: use apply or fail", o.SchemaChanges)
	}
	for i, c := range o.Columns {
		if err := new(reel.Columns).Set(c.Name, c.TypeName()); err != nil || o.Columns[:i].Find(c.Name) != nil {
			return nil, fmt.Errorf("columns: %q: %w", c.Name, cmp.Or(err, errors.New("it is named twice: remove one")))
		}
	}
	for i, name := range o.Key {
		if name == "" || slices.Contains(o.Key[:i], name) {
			return nil, fmt.Errorf("key %q must name each column once", o.Key)
		}
	}
	o.Key, o.Columns = slices.Clone(o.Key), slices.Clone(o.Columns)
	s := &sink{
		db: db, server: server, dialect: dialect, options: o, pattern: sqldb.SplitName(o.Table),
		tables: map[sqldb.TableName]*tableWriter{}, marked: map[string]bool{}, links: map[string][]link{},
	}
	s.home = s.newWriter(o.Table)
	if err := s.checkPattern(); err != nil {
		return nil, err
	}
	return s, nil
}

// Describe implements [reel.Describer].
func (s *sink) Describe(ctx context.Context, source reel.SourceInfo) (info reel.SinkInfo, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.lookWithoutCreating(ctx); err != nil {
		return info, err
	}
	info = reel.SinkInfo{Identity: s.server.System + " table " + s.home.target.Path(), Upserts: s.options.Upsert}
	if info.Key = s.options.Key; !info.Upserts {
		info.Key = nil
	} else if len(info.Key) == 0 && !s.routes() {
		info.Key = s.home.target.PrimaryKey
	}
	given := source.Schemas
	if len(given) == 0 && !s.routes() {
		given = []*reel.Schema{nil}
	}
	writers := make([]*tableWriter, len(given))
	for i, from := range given {
		r := s.route(from)
		if writers[i] = r.to; r.cause != nil {
			return info, reel.Permanentf("a record of the source has no place in table %q: %w", s.options.Table, r.cause)
		}
	}
	if s.routes() && len(writers) > 0 {
		if err := s.lookWithoutCreating(ctx, writers...); err != nil {
			return info, err
		}
	}
	planned := map[string]bool{}
	for _, w := range append([]*tableWriter{s.home}, writers...) {
		if t := w.target; !t.hasMarkers && !planned[t.Schema] {
			if w.listing.Schema != "" {
				info.Setup = append(info.Setup, "CREATE SCHEMA IF NOT EXISTS "+s.server.Quote(t.Schema))
			}
			planned[t.Schema], info.Setup = true, append(info.Setup, s.dialect.CreateMarkers(t.markers())...)
		}
	}
	for i, w := range writers {
		if err := cmp.Or(reel.Permanent(w.target.taken), w.describeColumns(ctx, given[i], &info)); err != nil {
			return info, err
		}
	}
	return info, s.checkGrants(ctx, writers, info.Setup)
}
