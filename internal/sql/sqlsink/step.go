package sqlsink

import (
	"errors"
	"iter"
	"slices"

	"github.com/reel/reel"
)

// A step is a batch, taken apart by table.
type step struct {
	*reel.Batch
	// parts are in the order of their names, so that all workers take their locks in one order.
	parts []*part
	// owners has the part of each record. It is nil if all records have one.
	owners []*part
}

// A part is one table's share of a step.
type part struct {
	*tableWriter
	// batch has the table's records, and places their indexes in the step, or nil if those are the same.
	batch  *reel.Batch
	places []int
	count  int
	// history is true if some of the records were changes, and have become a history's rows.
	history bool
	// replaces is true if the table has rows of the step that a redo replaces, and replaced says how many, if known.
	replaces bool
	replaced *int64

	// into is where the rows go: the target, or what stands in for it in a trial.
	into *Target
	// fresh is true once the table has been looked at for this step.
	fresh bool
	// linked is true if the records must keep their order with those of other tables.
	linked bool
	// examined is true once [part.examineChanges] has run.
	examined bool
	// outcome is what [Rows.outcome] said after the last attempt.
	outcome error
}

// partOf returns a table's part, which it adds if need be.
func (st *step) partOf(w *tableWriter) *part {
	if w.step != st {
		w.step, w.part = st, &part{tableWriter: w, batch: &reel.Batch{Step: st.Step, Mark: st.Mark, Unread: st.Unread}}
		st.parts = append(st.parts, w.part)
	}
	return w.part
}

// release lets go of the batch.
func (st *step) release() {
	for _, p := range st.parts {
		if p.rows.release(); len(p.tables) > 1 {
			p.rows.shrink()
		}
		p.step, p.part = nil, nil
	}
}

func (st *step) filter(keep func(*part) bool) []*part {
	return slices.DeleteFunc(slices.Clone(st.parts), func(p *part) bool { return !keep(p) })
}

func writersOf(parts []*part) []*tableWriter {
	writers := make([]*tableWriter, len(parts))
	for i, p := range parts {
		writers[i] = p.tableWriter
	}
	return writers
}

// split gives each record to its table. The step must be released, even beside an error.
func (s *sink) split(b *reel.Batch) (*step, error) {
	st := &step{Batch: b}
	if !s.options.Upsert {
		rows, err := s.history.Rows(b)
		if err != nil {
			return st, err
		}
		st.Batch = rows
	}
	if !s.routes() { // the one table takes part in every step, and no record need be asked
		p := st.partOf(s.home)
		p.batch, p.history = st.Batch, st.Batch != b
		return st, nil
	}
	var rejects reel.Rejects
	s.owners = s.owners[:0]
	for i := range st.Records {
		r := s.routings.Get(st.Records[i].Schema, s.route)
		if r.cause != nil {
			if reel.IsPermanent(r.cause) {
				return st, r.cause
			}
			rejects = append(rejects, reel.Reject{Index: i, Cause: r.cause})
			continue
		}
		p := st.partOf(r.to)
		p.count++
		p.history = p.history || st.Batch != b && b.Records[i].Op != 0
		s.owners = append(s.owners, p)
	}
	if rejects != nil {
		return st, rejects
	}
	if len(st.parts) == 1 {
		st.parts[0].batch = st.Batch
	} else {
		s.gather(st)
	}
	return st, nil
}

// gather puts each part's records side by side, in memory that the next step uses again.
func (s *sink) gather(st *step) {
	slices.SortFunc(st.parts, func(a, b *part) int { return byName(a.tableWriter, b.tableWriter) })
	count := len(st.Records)
	s.gathered, s.places = slices.Grow(s.gathered[:0], count)[:count], slices.Grow(s.places[:0], count)[:count]
	first := 0
	for _, p := range st.parts {
		end := first + p.count
		p.batch.Records, p.places, first = s.gathered[first:first:end], s.places[first:first:end], end
	}
	st.owners = s.owners
	for i, p := range st.owners {
		p.batch.Records, p.places = append(p.batch.Records, st.Records[i]), append(p.places, i)
	}
}

// placeOf returns the index in the step of one of the part's records.
func (p *part) placeOf(index int) int {
	if p.places == nil {
		return index
	}
	return p.places[index]
}

// Runs gives a step's rows in the order in which they are to be applied: each [Rows]
// stands at the first of some neighbours in one table, and ends after the last.
type Runs = iter.Seq[*Rows]

// runs gives each table's rows at once, except that linked tables take turns as their records do.
func (st *step) runs(yield func(*Rows) bool) {
	var turn *part
	for _, p := range st.parts {
		if p.into != nil && !p.linked && !yield(p.rows.until(len(p.batch.Records))) {
			return
		}
	}
	end := 0
	for i, p := range st.owners {
		if p.into == nil || !p.linked {
			continue
		}
		if p != turn {
			if turn != nil && !yield(turn.rows.until(end)) {
				return
			}
			turn, end = p, p.rows.end
		}
		for end < len(p.places) && p.places[end] == i {
			end++
		}
	}
	if turn != nil {
		yield(turn.rows.until(end))
	}
}

// A verdict gathers what the parts of a step have against it.
type verdict struct{ rejects reel.Rejects }

// add keeps a part's rejects, with their indexes in the step. It returns any other error.
func (v *verdict) add(p *part, err error) error {
	rejects, ok := errors.AsType[reel.Rejects](err)
	if !ok {
		return err
	}
	for _, r := range rejects {
		r.Index = p.placeOf(r.Index)
		v.rejects = append(v.rejects, r)
	}
	return nil
}

func (v *verdict) err() error {
	if len(v.rejects) == 0 {
		return nil
	}
	slices.SortStableFunc(v.rejects, func(a, b reel.Reject) int { return a.Index - b.Index })
	return slices.CompactFunc(v.rejects, func(a, b reel.Reject) bool { return a.Index == b.Index })
}

// rejectAll returns a reject for each of the part's records, or nil if it has none.
func (p *part) rejectAll(cause error) error {
	var rejects reel.Rejects
	for i := range p.batch.Records {
		rejects = append(rejects, reel.Reject{Index: i, Cause: cause})
	}
	if rejects == nil {
		return nil
	}
	return rejects
}

// numberedBy is what the step's marker says of the step column: nothing, if any table has none.
func (st *step) numberedBy() string {
	column := noTable
	for _, p := range st.parts {
		if p.target.exists && column != "" {
			column = p.target.numberedBy()
		}
	}
	return column
}
