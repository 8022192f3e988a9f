package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/sql/sqldb"
)

// Deferrals is the part of a [Dialect] whose server can put constraints off until COMMIT.
type Deferrals interface {
	// CheckDeferred fails with a Refused error if COMMIT would.
	CheckDeferred(ctx context.Context, conn *sql.Conn) error
	// CheckKey fails if an upsert cannot use the target's key, for being deferrable.
	CheckKey(ctx context.Context, conn *sql.Conn, t *Target) error
}

// StandIns is the part of a [Dialect] whose server rolls back neither a new table
// nor a counter that a row has pushed up.
type StandIns interface {
	// StandIn makes a table that only this session sees, by the DDL or else like t.
	// It returns the table and the statement that drops it, or nil if it may not.
	StandIn(ctx context.Context, conn *sql.Conn, t *Target, ddl []string) (table *sqldb.Table, drop string, err error)
}

// Files is the part of a [Dialect] whose databases are files.
type Files interface {
	// Path returns the name of a connection's file, or "" if it has none.
	Path(ctx context.Context, conn *sql.Conn) (string, error)
	// Scratch opens an empty database in memory.
	Scratch() (*sql.DB, error)
}

// errTried rolls back a trial that has found no fault.
var errTried = errors.New("the records were only tried")

// Try implements [reel.Trier]. It writes no marker, so it fences nobody.
func (s *sink) Try(ctx context.Context, b *reel.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.only.rows.release()
	t, err := s.lookWithoutCreating(ctx)
	if err != nil {
		return err
	}
	host := s
	if files, ok := s.dialect.(Files); ok && !t.exists {
		host = &sink{server: s.server, dialect: s.dialect, options: s.options}
		host.only = host.newWriter(s.options.Table)
		if host.db, err = files.Scratch(); err != nil {
			return err
		}
		defer host.db.Close()
	}
	attempt := func(load loader) error {
		return host.session(ctx, func(ctx context.Context, conn *sql.Conn) error { return host.try(ctx, conn, t, b, load) })
	}
	if err = attempt(s.dialect.Load); s.refused(err) {
		if host.mixesNumbers(t, b) {
			return nil // a write would move the sequence first, which a trial may not
		}
		err = attempt(s.dialect.FindRejects)
	}
	return host.failure(ctx, t, b, err)
}

func (s *sink) try(ctx context.Context, conn *sql.Conn, t *Target, b *reel.Batch, load loader) (err error) {
	var ddl []string
	missing := t.missingColumns(b)
	if t.exists {
		if err = s.findHeldKeys(ctx, conn, b); err == nil && t.hasMarkers {
			err = s.loadStrays(ctx, conn, b.Mark)
		}
	} else if len(missing) > 0 {
		ddl, err = s.only.createStatements(t, missing)
	}
	if err != nil {
		return err
	}
	if standIns, ok := s.dialect.(StandIns); ok && (ddl != nil || b.Mark.Replaces == 0 && t.setsIdentity(b)) {
		table, drop, err := standIns.StandIn(ctx, conn, t, ddl)
		if drop != "" {
			defer tidy(ctx, conn, drop)
		}
		if err != nil && ddl != nil {
			return s.only.blameFields(b, missing, notDefined(ddl, err))
		} else if err != nil || table == nil {
			return err
		}
		if t, err = s.writable(table); err != nil {
			return err
		}
		ddl = nil
	}
	err = s.transact(ctx, conn, s.dialect.Begin(reel.Mark{}, false), func() error {
		into, err := s.trialTarget(ctx, conn, t, ddl, missing)
		if err != nil {
			return s.only.blameFields(b, missing, err)
		}
		if err = s.apply(ctx, conn, into, b, load, true); err == nil {
			err = s.only.rows.checkCounters()
		}
		if deferrals, ok := s.dialect.(Deferrals); ok && err == nil {
			err = deferrals.CheckDeferred(ctx, conn)
		}
		return cmp.Or(err, errTried)
	})
	if errors.Is(err, errTried) {
		return nil
	}
	return err
}

// trialTarget creates a missing table within the trial's transaction. It adds no
// column, which would lock readers out, and passes over the fields that would get one.
func (s *sink) trialTarget(ctx context.Context, conn *sql.Conn, t *Target, ddl []string, missing []NewColumn) (*Target, error) {
	if ddl == nil {
		copied := *t
		if s.options.NewFields == addFields {
			copied.awaited = missing
		}
		return &copied, nil
	}
	if err := s.define(ctx, conn, ddl); err != nil {
		return nil, err
	}
	table, err := s.server.Lookup(ctx, conn, t.Quoted)
	if err != nil {
		return nil, err
	}
	return s.writable(table)
}

// setsIdentity reports whether a record has a field for a column that counts by itself.
func (t *Target) setsIdentity(b *reel.Batch) bool {
	var parser jsonrow.Parser
	return slices.ContainsFunc(b.Records, func(r reel.Record) bool {
		fields, _ := parser.Object(r.Value) // a bad record sets nothing
		return slices.ContainsFunc(fields, func(f jsonrow.Field) bool { c, _ := t.match(f.Name); return c != nil && c.Identity })
	})
}
