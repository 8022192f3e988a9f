package file

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/reel/reel/internal/format/input"
)

// A cursor gives a file's entries from a position on. Making one costs a pass
// over the file up to there, so it is kept for as long as reading goes straight on.
type cursor struct {
	*tail
	*entries
	// at is where the next entry is looked for.
	at      position
	until   input.Place
	mayGrow bool
	// take gets each entry, and says whether to go on at once.
	take func(*entry) bool
}

// A span is what a cursor is opened for. A closed range has until, and ends with the
// file; without, a last line needs its line end.
type span struct {
	from  position
	until *position
	// lines is how many settle the columns' types, if neither position has them.
	lines int64
}

// types returns those that the span's rows were or will be read with, if a position has them.
// A step's end differs from its start only in columns that had no value before.
func (sp span) types(o input.Options) input.Types {
	if sp.from.types.HoldUnder(o) {
		return sp.from.types
	} else if sp.until != nil && sp.until.types.HoldUnder(o) {
		return sp.until.types
	}
	return ""
}

// openCursor fails with [input.ErrNotYet] if the file has no row.
func (s *source) openCursor(ctx context.Context, sp span, warn func(int64, string)) (*cursor, error) {
	t, err := openTail(s.path)
	if err != nil {
		return nil, err
	}
	t.final = sp.until != nil
	from, known := sp.from, sp.from
	if from.Line == 0 && t.final {
		known = *sp.until
	}
	o := s.input
	if o.Warn = warn; known.header > 0 && o.HeaderLine == 0 {
		o.HeaderLine = known.header
	}
	if o, err = input.Survey(t.again(t.final || known.Line > 0), o); err == nil {
		if o.Types = sp.types(o); o.Types == "" {
			o.Types, err = input.SettleWithTotals(ctx, func() io.Reader { return t.again(t.final) }, o, sp.lines)
		}
	}
	if err != nil {
		if t.close(); errors.Is(err, input.ErrNotYet) && known.Line > 0 {
			err = input.ErrOtherText
		}
		return nil, err
	}
	c := &cursor{tail: t, entries: s.newEntries(t, o), at: position{Place: from.Place, types: o.Types}}
	if o.Format == input.CSV {
		c.at.header = max(0, o.HeaderLine)
	}
	skipped := false
	t.start(func() (err error) {
		if !skipped {
			err, skipped = c.rows.SkipTo(from.Place), true
		}
		for more := true; more && err == nil; {
			var e *entry
			if e, err = c.entries.next(c.until, c.mayGrow); err == nil {
				c.at.Place, c.at.types = c.rows.Place(), c.rows.Types()
				more = c.take(e)
			}
		}
		return err
	})
	return c, nil
}

// serves reports whether the cursor reads a span as a new one would.
func (c *cursor) serves(sp span) bool {
	types := cmp.Or(sp.types(c.options), c.at.types)
	settled := c.options.Format != input.CSV || types == c.at.types && types.HoldUnder(c.options)
	return c.at.Place == sp.from.Place && settled && c.current()
}

// next returns the next entry, or nil if there is none for now.
func (c *cursor) next(ctx context.Context) (found *entry, err error) {
	err = c.each(ctx, func(e *entry) bool { found = e; return false })
	return found, err
}

// each gives take the entries until it returns false, or there are none for now.
func (c *cursor) each(ctx context.Context, take func(*entry) bool) error {
	c.take = take
	switch err := c.run(ctx); {
	case errors.Is(err, input.ErrNotYet) && !c.rows.Reaches(c.at.Place):
		return input.ErrOtherText
	case errors.Is(err, input.ErrNotYet):
		return nil
	case errors.Is(err, io.EOF):
		c.at.Place = c.rows.Place()
		return nil
	default:
		return err
	}
}
