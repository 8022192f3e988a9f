package file

import (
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
	found   *entry
}

// openCursor fails with [input.ErrNotYet] if the file has no row. A closed range
// has until, and ends with the file; without, a last line needs its line end.
func (s *source) openCursor(from position, until *position, warn func(int64, string)) (*cursor, error) {
	t, err := openTail(s.path)
	if err != nil {
		return nil, err
	}
	t.final = until != nil
	known := from
	if from.Line == 0 && t.final {
		known = *until
	}
	o := s.input
	if o.Warn = warn; known.header > 0 && o.HeaderLine == 0 {
		o.HeaderLine = known.header
	}
	if o, err = t.survey(o, t.final || known.Line > 0); err != nil {
		if t.close(); errors.Is(err, input.ErrNotYet) && known.Line > 0 {
			err = input.ErrOtherText
		}
		return nil, err
	}
	c := &cursor{tail: t, entries: s.newEntries(t, o), at: position{Place: from.Place}}
	if c.csv {
		c.at.header = o.HeaderLine
	}
	skipped := false
	t.start(func() (err error) {
		if !skipped {
			err, skipped = c.rows.SkipTo(from.Place), true
		}
		if err == nil {
			c.found, err = c.entries.next(c.until, c.mayGrow)
		}
		return err
	})
	return c, nil
}

// next returns the next entry, or nil if there is none for now.
func (c *cursor) next(ctx context.Context) (*entry, error) {
	switch err := c.run(ctx); {
	case err == nil:
		c.at.Place = c.rows.Place()
		return c.found, nil
	case errors.Is(err, input.ErrNotYet) && !c.rows.Reaches(c.at.Place):
		return nil, input.ErrOtherText
	case errors.Is(err, input.ErrNotYet):
		return nil, nil
	case errors.Is(err, io.EOF):
		c.at.Place = c.rows.Place()
		return nil, nil
	default:
		return nil, err
	}
}
