package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// errStale ends an attempt whose records do not fit a table as it was last seen, or that has changed since.
var errStale = errors.New("the table may have changed")

// Write implements [reel.Sink]. It trusts what it last saw of a table until
// something goes wrong, and looks again before it blames a record.
func (s *sink) Write(ctx context.Context, b *reel.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	st, err := s.plan(ctx, b)
	defer st.release()
	if err != nil {
		return s.failure(ctx, st, err)
	}
	for range mostPlans {
		if err = s.write(ctx, st); !errors.Is(err, errStale) {
			break
		}
	}
	return s.failure(ctx, st, err)
}

// plan finds the parts of a step, which must be released even beside an error. It
// asks the server only about a table that is new to this sink, or a step that is redone.
func (s *sink) plan(ctx context.Context, b *reel.Batch) (*step, error) {
	st, err := s.split(b)
	if !s.unlisted && (err != nil || b.Mark.Replaces == 0) {
		return st, err
	}
	var verdict error
	err = s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if s.home.target == nil {
			if err := s.look(ctx, conn); err != nil {
				return err
			}
		}
		if s.unlisted { // other workers may have listed it, or reached the limit
			if err := s.loadListings(ctx, conn, b.Mark.Pipeline); err != nil {
				return err
			}
			st.release()
			if st, verdict = s.split(b); verdict != nil {
				return nil
			}
		}
		return s.addReplaced(ctx, conn, st)
	})
	return st, cmp.Or(err, verdict)
}

// write gives each attempt a session of its own, as a refusal can cost the connection.
func (s *sink) write(ctx context.Context, st *step) (err error) {
	// After a batch with unknown fields, the next is likely to have them too.
	doubted := st.filter(func(p *part) bool {
		return p.target == nil || !p.target.exists || p.rows.metUnknown || p.rows.awaitsPlan(p.target) || p.isRouted() && !p.listed
	})
	for more := true; more; more = len(doubted) > 0 {
		last, prepared := err, false
		err = s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
			changed, err := s.prepare(ctx, conn, st, doubted)
			if prepared = err == nil; !prepared {
				return err
			}
			if !changed && (s.refused(last) || isRejects(last)) {
				return last
			}
			return s.commit(ctx, conn, st, s.dialect.Load)
		})
		if !prepared {
			return err
		}
		// Neither the server's refusal nor a permanent error says which table it is about.
		anyTable := s.refused(err) || reel.IsPermanent(err) && !isRejects(err)
		doubted = st.filter(func(p *part) bool {
			return !p.fresh && (anyTable || p.outcome != nil && (errors.Is(err, errStale) || isRejects(err)))
		})
	}
	if !s.refused(err) {
		return err
	}
	attempt := func(load loader) error {
		return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.commit(ctx, conn, st, load) })
	}
	if mixing := st.filter((*part).mixesNumbers); len(mixing) > 0 {
		for _, p := range mixing {
			if err := s.session(ctx, p.advanceCounters); err != nil {
				return err
			}
		}
		if err := attempt(s.dialect.Load); !s.refused(err) {
			return err
		}
	}
	return attempt(s.findRejects)
}

// prepare looks at some of a step's tables afresh, and makes them fit their records.
// It reports whether anything is other than the sink had thought.
func (s *sink) prepare(ctx context.Context, conn *sql.Conn, st *step, parts []*part) (changed bool, _ error) {
	if len(parts) == 0 && s.home.target != nil {
		return false, nil
	}
	was := make([]*sqldb.Table, len(parts))
	for i, p := range parts {
		if p.target != nil {
			was[i] = p.target.Table
		}
	}
	if err := s.lookAt(ctx, conn, writersOf(parts)...); err != nil {
		return false, err
	}
	if !s.home.target.hasMarkers {
		// Not made again here: the next claim compares what is left with the ledger.
		return false, fmt.Errorf("table %s is gone", markersTable)
	}
	if err := s.listNew(ctx, conn, st); err != nil {
		return false, err
	}
	if s.routes() && slices.ContainsFunc(parts, func(p *part) bool { return !p.target.exists }) {
		if err := s.loadListings(ctx, conn, st.Mark.Pipeline); err != nil { // another worker may have filled it
			return false, err
		}
	}
	for _, p := range parts {
		if err := p.checkDropped(ctx, conn, reel.Mark{ID: st.Mark.ID, Step: s.since}); err != nil {
			return false, err
		}
	}
	var v verdict
	for i, p := range parts {
		if err := v.add(p, p.prepare(ctx, conn)); err != nil {
			return false, err
		}
		p.fresh, changed = true, changed || !reflect.DeepEqual(was[i], p.target.Table)
	}
	linked := st.filter(func(p *part) bool { return p.linked })
	if err := cmp.Or(v.err(), s.link(ctx, conn, st)); err != nil {
		return false, err
	}
	return changed || !slices.Equal(linked, st.filter(func(p *part) bool { return p.linked })), nil
}

// prepare makes a table that has just been looked at fit the part's records.
func (p *part) prepare(ctx context.Context, conn *sql.Conn) error {
	if p.target.taken != nil {
		return p.rejectAll(p.target.taken)
	}
	if err := p.prepareNotes(ctx, conn); err != nil {
		return err
	}
	if err := p.prepareTable(ctx, conn, p.batch); err != nil {
		return p.blameName(err)
	}
	return p.checkHistory(nil)
}

// blameName returns the failure to make a table, or rejects if the name from the records is at fault.
func (p *part) blameName(failure error) error {
	if p.isRouted() && p.dialect.Fault(failure) == Taken {
		return p.rejectAll(badName(p.name, errors.New("an index, a sequence or a type has that name")))
	}
	return failure
}

// failure returns what to report for the error of a write or a trial.
func (s *sink) failure(ctx context.Context, st *step, err error) error {
	if err == nil {
		return nil
	}
	for _, p := range st.parts {
		if blame := p.blameCounter(ctx, err); blame != nil {
			err = blame
			break
		}
	}
	if isRejects(err) {
		return err
	}
	return fmt.Errorf("write to table %q: %w", s.options.Table, err)
}

func isRejects(err error) bool { return errors.As(err, new(reel.Rejects)) }

func (s *sink) refused(err error) bool {
	return errors.Is(err, ErrAltered) || s.dialect.Fault(err) == Refused
}

// A loader is a [Dialect]'s Load, or [sink.findRejects].
type loader func(context.Context, *sql.Conn, Runs) error

func (s *sink) findRejects(ctx context.Context, conn *sql.Conn, runs Runs) error {
	for rows := range runs {
		if err := s.dialect.FindRejects(ctx, conn, rows); err != nil {
			return err
		}
	}
	return nil
}

// commit stores the marker and the rows, or nothing. It gives up a table that is not
// fresh at the first unknown field.
func (s *sink) commit(ctx context.Context, conn *sql.Conn, st *step, load loader) error {
	for _, p := range st.parts {
		p.into, p.outcome = p.target, nil
		if err := p.examineChanges(ctx, conn); err != nil {
			return err
		}
		if err := p.storeSources(ctx, conn); err != nil {
			return err
		}
	}
	if err := s.link(ctx, conn, st); err != nil {
		return err
	}
	err := s.transact(ctx, conn, s.dialect.Begin(st.Mark, false), func() error {
		if err := s.checkFile(); err != nil {
			return err
		}
		inserted, err := s.home.insertRow(ctx, conn, st.Mark, stateCommitted, st.numberedBy())
		if err != nil {
			return err
		}
		if !inserted {
			return fmt.Errorf("step %d is already settled in %s", st.Mark.Step, markersTable)
		}
		if err := s.checkHeld(ctx, conn); err != nil {
			return err
		}
		if err = s.apply(ctx, conn, st, load); err == nil {
			err = s.conclude(ctx, conn, st)
		}
		if err != nil && !isRejects(err) {
			return err
		}
		return cmp.Or(s.checkLayouts(ctx, conn, st), err)
	})
	if err == nil {
		s.held = st.Mark
		for _, p := range st.parts {
			p.listing = p.filledListing()
			p.rows.keys.strays.stored()
		}
	}
	return err
}

// apply puts the step's rows in the place of those that it replaces, in an open transaction.
func (s *sink) apply(ctx context.Context, conn *sql.Conn, st *step, load loader) error {
	replacing, err := s.childrenFirst(ctx, conn, writersOf(st.filter(func(p *part) bool { return p.replaces && p.into != nil })))
	if err != nil {
		return err
	}
	for _, w := range replacing {
		if err := w.part.into.deleteReplaced(ctx, conn, st.Mark.Replaces, w.part.replaced); err != nil {
			return err
		}
	}
	applied := st.filter(func(p *part) bool { return p.into != nil })
	for _, p := range applied {
		p.rows.start(p.into, p.batch, p.fresh)
	}
	if err := load(ctx, conn, st.runs); err != nil {
		return err
	}
	var v verdict
	for _, p := range applied {
		p.outcome = p.rows.outcome()
		err = cmp.Or(err, v.add(p, p.outcome))
	}
	return cmp.Or(err, v.err())
}

// conclude adds to a step's transaction what follows its rows.
func (s *sink) conclude(ctx context.Context, conn *sql.Conn, st *step) error {
	if err := s.listFilled(ctx, conn, st); err != nil {
		return err
	}
	if err := s.storeSpread(ctx, conn, st); err != nil {
		return err
	}
	for _, p := range st.parts {
		if err := p.storeStrays(ctx, conn, st.Mark); err != nil {
			return err
		}
	}
	for _, p := range st.parts {
		if err := p.advanceCounters(ctx, conn); err != nil {
			return err
		}
	}
	return nil
}

// rowNumber is the number that the rows of a step carry.
func rowNumber(m reel.Mark) int64 { return cmp.Or(m.Replaces, m.Step) }
