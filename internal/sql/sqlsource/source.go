package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/cursor/recheck"
	"github.com/reel/reel/internal/cursor/repeat"
	"github.com/reel/reel/internal/sql/sqldb"
)

// Options are what each database's public SourceOptions convert to. Those describe the fields.
type Options struct {
	Table, Query      string
	Setup             []string
	Vars              map[string]any
	Cursor            []string
	Descending        bool
	Start, After      []string
	Repeat            bool
	Lag               *time.Duration
	Timezone          *time.Location
	Tables, Key       []string
	Time              string
	DecimalsAsStrings bool
}

// check refuses options that contradict each other.
func (o *Options) check() error {
	const notWithRepeat = "cannot go with repeat, which reads the whole result each time: remove one"
	for _, rule := range []struct {
		broken         bool
		setting, fault string
	}{
		{strings.TrimSpace(o.Table+o.Query) == "", "table", "missing: give the table to read, or a query"},
		{o.Table != "" && o.Query != "", "query", "cannot go with table: remove one, and name the tables behind a query in tables"},
		{o.Query != "" && len(o.Cursor) == 0 && !o.Repeat, "query", "needs a cursor, the columns that order its rows and tell them apart, or repeat: true"},
		{o.Repeat && len(o.Cursor) > 0, "cursor", notWithRepeat},
		{o.Repeat && o.Descending, "order", notWithRepeat},
		{o.Repeat && len(o.Start) > 0, "start", notWithRepeat},
		{o.Repeat && len(o.After) > 0, "after", notWithRepeat},
		{o.Repeat && o.Lag != nil, "lag", notWithRepeat},
	} {
		if rule.broken {
			return blame.Setting(rule.setting, "%s", rule.fault)
		}
	}
	return keyset.Check(keyset.Options{Cursor: o.Cursor, Start: o.Start, After: o.After, Lag: o.Lag, Key: o.Key})
}

type source struct {
	dialect *Dialect
	db      *sql.DB
	options Options
	query   *query // nil for a table

	layout      atomic.Pointer[layout]
	unreachable recheck.Unreachable
	bounds      bounds

	// Only Read uses these.
	pager   keyset.Pager
	backlog keyset.Backlog
	watch   watch
}

// New returns a source for a table or a query of db. It checks the options and does not connect.
func New(d *Dialect, db *sql.DB, o Options) (reel.Source, error) {
	if db == nil {
		return nil, errors.New("a SQL source needs a database")
	} else if err := o.check(); err != nil {
		return nil, err
	}
	o.Cursor, o.Key = slices.Clone(o.Cursor), slices.Clone(o.Key)
	o.Start, o.After = slices.Clone(o.Start), slices.Clone(o.After)
	var err error
	if o.Query, o.Setup, err = d.Syntax.Vars.BindAll("query", o.Query, o.Setup, o.Vars); err != nil {
		return nil, reel.Permanent(err)
	}
	o.Vars = nil
	s := &source{dialect: d, db: db, options: o}
	if err := checkSetup(d.Syntax, o.Setup); err != nil {
		return nil, reel.Permanent(err)
	}
	if o.Query != "" {
		if s.query, err = parseQuery(d.Syntax, o.Query, !o.Repeat); err != nil {
			return nil, reel.Permanent(blame.Setting("query", "%w", err))
		}
	}
	if o.Repeat {
		return &repeater{repeat.NewSource(wholeResult{s}), s}, nil
	}
	return s, nil
}

func (s *source) Describe(ctx context.Context) (reel.SourceInfo, error) {
	r, err := s.lookUp(ctx)
	if err != nil {
		return reel.SourceInfo{}, err
	}
	info := r.info()
	if !s.unreachable.Known() {
		err = r.checkReadable(ctx)
	}
	if err == nil {
		info.Unreachable, err = s.countUnreachable(ctx, r)
	}
	if err == nil {
		err = s.describeFence(ctx, r, &info)
	}
	if err != nil {
		return info, s.explain(ctx, r, err)
	}
	err = s.advise(ctx, r, &info)
	return info, err
}

// checkReadable proves, by reading no row, that the user may read them all.
func (r rows) checkReadable(ctx context.Context) error {
	return r.query(ctx, &Statement{SQL: "SELECT * FROM " + r.relation + " LIMIT 0"}, func([][]byte) error { return nil })
}

func (s *source) Bounds(ctx context.Context) ([]reel.Range, error) {
	r, err := s.rows(ctx)
	if err != nil {
		return nil, err
	}
	end, err := s.safeEnd(ctx, r, nil)
	if err != nil {
		return nil, s.explain(ctx, r, err)
	}
	return []reel.Range{{Partition: r.table.Name, Until: end}}, nil
}

func (s *source) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	if len(want) == 0 {
		return nil, nil
	}
	for before := b.Count(); ; {
		r, err := s.rows(ctx)
		if err != nil {
			return nil, err
		}
		if err := r.checkPartition(want); err != nil {
			return nil, err
		}
		got := reel.Range{Partition: want[0].Partition, From: want[0].From}
		if want[0].Until == "" {
			got.Until, err = s.follow(ctx, r, got.From, b)
		} else if got.Until = got.From; got.From != want[0].Until {
			got.Until, _, err = s.fill(ctx, r, got.From, want[0].Until, b)
		}
		backlog := b.Full() && got.Until != want[0].Until
		if got.Count = b.Count() - before; err == nil {
			got.Witness, err = s.checkWitness(ctx, r, want[0], got, backlog)
		}
		if err == nil && want[0].Until == "" {
			_, err = s.countUnreachable(ctx, r)
		}
		switch {
		case err != nil:
			err = s.explain(ctx, r, err)
		case got.Until == got.From:
			return nil, nil
		default:
			// Checked after reading, so that no change can slip in between.
			err = s.checkUnaltered(ctx, r)
		}
		if err == nil {
			return []reel.Range{got}, nil
		}
		if again := errors.Is(err, errAltered) || errors.Is(err, errUnsorted); !again || before > 0 {
			return nil, err
		}
		step := b.Step
		b.Reset(b.Limits())
		b.Step = step
	}
}

func (l *layout) checkPartition(ranges []reel.Range) error {
	if len(ranges) != 1 || ranges[0].Partition != l.table.Name {
		return reel.Permanentf("the source has the one partition %q, and was asked for %v", l.table.Name, ranges)
	}
	return nil
}

func (s *source) follow(ctx context.Context, r rows, from reel.Position, b *reel.Batch) (reel.Position, error) {
	return s.backlog.Follow(from, b,
		func(read reel.Position) (reel.Position, error) {
			return s.safeEnd(ctx, r, &poll{from: read, patience: b.Limits().Interval})
		},
		func(from, until reel.Position) (reel.Position, bool, error) { return s.fill(ctx, r, from, until, b) })
}

// rows returns the table as it was last seen.
func (s *source) rows(ctx context.Context) (rows, error) {
	if l := s.layout.Load(); l != nil {
		return rows{l, s.db}, nil
	}
	return s.lookUp(ctx)
}

func (s *source) lookUp(ctx context.Context) (rows, error) {
	table, err := s.lookUpTable(ctx)
	if err != nil {
		return rows{}, s.withGrant(ctx, err)
	}
	l, err := newLayout(s.dialect, table, s.query, s.options)
	if err != nil {
		return rows{}, err
	}
	if old := s.layout.Load(); old != nil && old.identity() != l.identity() {
		return rows{}, fmt.Errorf("%w: the source was %s, and is now %s", reel.ErrChanged, old.identity(), l.identity())
	}
	s.layout.Store(l)
	return rows{l, s.db}, nil
}

func (s *source) lookUpTable(ctx context.Context) (table *sqldb.Table, err error) {
	err = s.dialect.prepared(ctx, s.db, s.options.Setup, func(ctx context.Context, conn *sql.Conn) (err error) {
		if s.query != nil {
			table, err = s.query.describe(ctx, s.dialect, conn)
		} else {
			table, err = s.dialect.Lookup(ctx, conn, s.options.Table)
		}
		return err
	})
	return table, err
}

var errAltered = errors.New("the table was altered while it was read")

// checkUnaltered returns errAltered, and takes a new layout, if r's is out of date.
func (s *source) checkUnaltered(ctx context.Context, r rows) error {
	now := &sqldb.Table{TableName: r.table.TableName}
	err := s.dialect.prepared(ctx, s.db, s.options.Setup, func(ctx context.Context, conn *sql.Conn) (err error) {
		if s.query == nil {
			return s.dialect.Describe(ctx, conn, now)
		}
		now, err = s.query.describe(ctx, s.dialect, conn)
		return err
	})
	if err == nil && reflect.DeepEqual(now, r.table) {
		return nil
	}
	if err != nil && !reel.IsPermanent(err) && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	fresh, lookUpErr := s.lookUp(ctx)
	switch {
	case lookUpErr != nil:
		return lookUpErr
	case reflect.DeepEqual(fresh.table, r.table):
		return err
	}
	return errAltered
}

// explain names the table in an error. A refused statement is final only if the
// table is still the one it was written for.
func (s *source) explain(ctx context.Context, r rows, err error) error {
	if reel.IsPermanent(err) {
		if changed := s.checkUnaltered(ctx, r); changed != nil {
			return fmt.Errorf("read %s: %w", r.table.Label(), changed)
		}
	}
	return fmt.Errorf("read %s: %w", r.table.Label(), s.withGrant(ctx, err))
}
