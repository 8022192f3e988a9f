package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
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
	// StandIn makes a table of that name which only this session sees, by the DDL or else like t.
	// It returns the table and the statement that drops it, or nil if it may not.
	StandIn(ctx context.Context, conn *sql.Conn, name sqldb.TableName, t *Target, ddl []string) (table *sqldb.Table, drop string, err error)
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
	st, err := s.planTrial(ctx, b)
	defer st.release()
	if err != nil || len(st.parts) == 0 {
		return s.failure(ctx, st, err)
	}
	host := s
	if files, ok := s.dialect.(Files); ok && !slices.ContainsFunc(st.parts, func(p *part) bool { return p.target.exists }) {
		host = &sink{server: s.server, dialect: s.dialect}
		if host.db, err = files.Scratch(); err != nil {
			return err
		}
		defer host.db.Close()
	}
	attempt := func(load loader) error {
		return host.session(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.try(ctx, conn, st, load) })
	}
	if err = attempt(s.dialect.Load); s.refused(err) {
		if slices.ContainsFunc(st.parts, (*part).mixesNumbers) {
			return nil // a write would move the sequence first, which a trial may not
		}
		err = attempt(s.findRejects)
	}
	for _, p := range st.parts {
		p.recalled = false // so that the trial leaves no trace
	}
	return s.failure(ctx, st, err)
}

// planTrial is [sink.plan] with a fresh look at all that it finds, and creates nothing.
func (s *sink) planTrial(ctx context.Context, b *reel.Batch) (*step, error) {
	if err := s.lookWithoutCreating(ctx); err != nil {
		return new(step), err
	}
	plan := func() (*step, error) { return s.split(b) }
	if t := s.home.target; t.exists || t.hasMarkers {
		plan = func() (*step, error) { return s.plan(ctx, b) }
	}
	st, err := plan()
	if err == nil && s.routes() {
		err = s.lookWithoutCreating(ctx, writersOf(st.parts)...)
	}
	if err != nil {
		return st, err
	}
	var v verdict
	for _, p := range st.parts {
		if p.fresh, p.recalled = true, false; p.target.taken != nil {
			_ = v.add(p, p.rejectAll(p.target.taken)) // they are rejects
		}
	}
	return st, v.err()
}

// A trial is what a write would do to a part's table before the rows.
type trial struct {
	*part
	ddl     []string // for a table that is missing
	changes *plan
}

func (p *part) newTrial(ctx context.Context, conn *sql.Conn) (_ *trial, err error) {
	if err := p.peekLayout(ctx, conn); err != nil {
		return nil, err
	}
	if err := p.examineChanges(ctx, conn); err != nil {
		return nil, err
	}
	p.into, p.outcome = p.target, nil
	trial := &trial{part: p}
	if trial.changes, trial.ddl, err = p.judgeTrial(ctx, conn, p.batch); err != nil {
		return nil, err
	}
	return trial, p.checkHistory(trial.changes.awaited())
}

func (s *sink) try(ctx context.Context, conn *sql.Conn, st *step, load loader) (err error) {
	trials := make([]*trial, len(st.parts))
	for i, p := range st.parts {
		if trials[i], err = p.newTrial(ctx, conn); err != nil {
			return err
		}
	}
	if err := s.link(ctx, conn, st); err != nil {
		return err
	}
	var v verdict
	for i, t := range s.needingStandIns(st, trials) {
		drop, err := t.standIn(ctx, conn, i)
		if drop != "" {
			defer tidy(ctx, conn, drop)
		}
		if err := v.add(t.part, err); err != nil {
			return err
		}
	}
	if err := v.err(); err != nil {
		return err
	}
	err = s.transact(ctx, conn, s.dialect.Begin(reel.Mark{}, false), func() error {
		for _, t := range trials {
			if err := t.makeTarget(ctx, conn); err != nil {
				return cmp.Or(v.add(t.part, t.blameName(t.blameFields(t.batch, t.changes, err))), v.err())
			}
		}
		err := s.apply(ctx, conn, st, load)
		for _, t := range trials {
			if err == nil && t.into != nil {
				err = t.rows.checkCounters()
			}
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

// needingStandIns returns the trials that would leave a trace in their tables. Rows
// cannot refer to those of a stand-in, so linked tables have them all or none.
func (s *sink) needingStandIns(st *step, trials []*trial) []*trial {
	if _, ok := s.dialect.(StandIns); !ok {
		return nil
	}
	traces := func(t *trial) bool { return t.ddl != nil || st.Mark.Replaces == 0 && t.target.setsIdentity(t.batch) }
	linked := slices.ContainsFunc(trials, func(t *trial) bool { return t.linked && traces(t) })
	return slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return (!t.linked || !linked) && !traces(t) })
}

// standIn sends the trial's rows to a stand-in, or nowhere if the user may not make one.
func (t *trial) standIn(ctx context.Context, conn *sql.Conn, number int) (drop string, err error) {
	name := sqldb.TableName{Schema: t.home.target.Schema, Name: fmt.Sprint(ownPrefix, "trial_", number)}
	table, drop, err := t.dialect.(StandIns).StandIn(ctx, conn, name, t.target, t.ddl)
	switch {
	case err != nil && t.ddl != nil:
		return drop, t.blameFields(t.batch, t.changes, notDefined(t.ddl, err))
	case err == nil && table != nil:
		t.into, err = t.writable(table)
	default:
		t.into = nil
	}
	t.ddl = nil
	return drop, err
}

// makeTarget creates a missing table within the trial's transaction. It adds no
// column, which would lock readers out, and passes over the fields that would get one.
func (t *trial) makeTarget(ctx context.Context, conn *sql.Conn) error {
	if t.into == nil {
		return nil
	}
	if t.ddl == nil {
		copied := *t.into
		copied.awaited, t.into = t.changes.awaited(), &copied
		return nil
	}
	if t.listing.Schema != "" {
		if err := t.prepareSchema(ctx, conn, t.listing.Schema); err != nil {
			return err
		}
	}
	if err := t.define(ctx, conn, t.ddl); err != nil {
		return err
	}
	table := &sqldb.Table{TableName: t.target.TableName}
	err := t.server.Describe(ctx, conn, table)
	if err == nil {
		t.into, err = t.writable(table)
	}
	return err
}

// setsIdentity reports whether a record has a field for a column that counts by itself.
func (t *Target) setsIdentity(b *reel.Batch) bool {
	var parser jsonrow.Parser
	return slices.ContainsFunc(b.Records, func(r reel.Record) bool {
		fields, _ := parser.Object(r.Value) // a bad record sets nothing
		return slices.ContainsFunc(fields, func(f jsonrow.Field) bool { c, _ := t.match(f.Name); return c != nil && c.Identity })
	})
}
