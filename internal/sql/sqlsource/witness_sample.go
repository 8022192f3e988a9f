package sqlsource

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A sample knows all the rows in (From, Until], which are few, by their hashes.
// In a backlog, Until may lie some steps before the witness's position.
type sample struct {
	From  reel.Position `json:"f,omitempty"`
	Until reel.Position `json:"u"`
	// Keys has the hash of each row's cursor, the last row first.
	Keys []byte `json:"k,omitempty"`
	// Values has for each of some columns the hash of its name and type, and then
	// that of its value in each row.
	Values []byte `json:"v,omitempty"`
	// Anchored is true while the row at Until is there.
	Anchored bool `json:"a,omitempty"`
	// Head is the first of all rows, which updates reach last.
	Head *head `json:"h,omitempty"`
	hints

	// heavy is true if the rows are too large to fetch at every step.
	heavy bool
}

// A head has the hashes of a row's column names and types, and of its values.
type head struct {
	At      reel.Position `json:"a"`
	Columns uint32        `json:"c"`
	Values  uint32        `json:"v"`
}

const (
	sampledRows, sampledColumns = 6, 6
	keySize, valueSize          = 4, 2
	heavyRow                    = 32 << 10
)

func (s *sample) rows() int { return len(s.Keys) / keySize }

func (s *sample) valid() bool {
	return s.Until != "" && len(s.Keys)%keySize == 0 && len(s.Values)%((1+s.rows())*valueSize) == 0
}

// A hashedRow has a value for each of the layout's columns.
type hashedRow struct {
	position reel.Position
	key      uint32
	values   []uint16
	size     int
}

func valueHash(cell []byte) uint16 {
	if cell == nil {
		return 1 // the empty value has 0
	}
	sum := crc32.ChecksumIEEE(cell)
	return uint16(sum ^ sum>>16) //nolint:gosec // folding is meant
}

// columnHash has the type, since altering that may change how all values are spelled.
func columnHash(c *sqldb.Column) uint16 { return valueHash([]byte(c.Name + " " + c.Declared)) }

func (r rows) hashedRows(ctx context.Context, sp span) (found []hashedRow, err error) {
	s, err := r.selectRows(sp, true)
	if err != nil {
		return nil, err
	}
	err = r.ordered(ctx, s, func(cells [][]byte) error {
		position, err := r.positionOf(s, cells)
		row := hashedRow{position: position, key: crc32.ChecksumIEEE([]byte(position))}
		for i := range r.fields {
			row.values, row.size = append(row.values, valueHash(cells[i])), row.size+len(cells[i])
		}
		found = append(found, row)
		return err
	})
	if errors.Is(err, errUnsorted) {
		return r.hashedRows(ctx, sp)
	}
	return found, err
}

// lastRows returns the last rows in (from, until], the last first: one more than a sample holds.
func (r rows) lastRows(ctx context.Context, from, until reel.Position) ([]hashedRow, error) {
	return r.hashedRows(ctx, span{from: from, until: until, backwards: true, limit: sampledRows + 1})
}

// firstRow returns nil if there is no row up to until.
func (r rows) firstRow(ctx context.Context, until reel.Position) (*head, error) {
	found, err := r.hashedRows(ctx, span{until: until, limit: 1})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	var columns, values []byte
	for i, value := range found[0].values {
		columns = binary.BigEndian.AppendUint16(columns, columnHash(&r.table.Columns[i]))
		values = binary.BigEndian.AppendUint16(values, value)
	}
	return &head{found[0].position, crc32.ChecksumIEEE(columns), crc32.ChecksumIEEE(values)}, nil
}

// takeSample samples the last rows in (from, until]. It leaves the hints to its caller.
func (r rows) takeSample(ctx context.Context, from, until reel.Position) (*sample, error) {
	found, err := r.lastRows(ctx, from, until)
	if err != nil {
		return nil, err
	}
	s := r.newSample(from, until, found)
	s.Head, err = r.firstRow(ctx, until)
	return s, err
}

// retake returns a sample as it would be now, with its old hints, and what has changed.
func (r rows) retake(ctx context.Context, old *sample) (now *sample, c comparison, err error) {
	found, err := r.lastRows(ctx, old.From, old.Until)
	if err != nil {
		return old, c, err
	}
	now, c = r.newSample(old.From, old.Until, found), old.compare(r.layout, found)
	now.Head, now.hints = old.Head, old.hints
	if c.anchored && !slices.ContainsFunc(c.fates, func(f fate) bool { return f.changed > 0 }) {
		return now, c, nil // no sign needs the head then
	}
	if now.Head, err = r.firstRow(ctx, old.Until); err != nil {
		return old, c, err
	}
	switch was, is := old.Head, now.Head; {
	case is == nil:
		c.emptied = true
	case was == nil:
	case *was == *is:
		c.head = headKept
	case was.At == is.At && was.Columns == is.Columns:
		c.head = headChanged
	case was.At != is.At:
		var earlier int64
		if earlier, err = r.countSpan(ctx, span{until: was.At, limit: 1}); earlier > 0 {
			c.head = headChanged
		}
	}
	return now, c, err
}

// newSample makes a sample of what lastRows has found. It keeps the columns that
// tell the rows apart best.
func (l *layout) newSample(from, until reel.Position, found []hashedRow) *sample {
	if len(found) > sampledRows {
		from, found = found[sampledRows].position, found[:sampledRows]
	}
	s := &sample{From: from, Until: until, Anchored: len(found) > 0 && found[0].position == until}
	var columns [][]uint16
	for i := range l.fields {
		if !slices.Contains(l.cursor, i) {
			column := []uint16{columnHash(&l.table.Columns[i])}
			for _, row := range found {
				column = append(column, row.values[i])
			}
			columns = append(columns, column)
		}
	}
	slices.SortStableFunc(columns, func(a, b []uint16) int { return cmp.Compare(variety(b[1:]), variety(a[1:])) })
	for _, row := range found {
		s.Keys, s.heavy = binary.BigEndian.AppendUint32(s.Keys, row.key), s.heavy || row.size > heavyRow
	}
	for _, hash := range slices.Concat(columns[:min(len(columns), sampledColumns)]...) {
		s.Values = binary.BigEndian.AppendUint16(s.Values, hash)
	}
	return s
}

func variety(values []uint16) int {
	return len(slices.Compact(slices.Sorted(slices.Values(values))))
}

// A comparison says what has become of a sample's rows.
type comparison struct {
	// kept counts the rows that are still there, and anchored is true if the one at Until is.
	kept     int
	anchored bool
	// turnedUp is true if there is a row that was not.
	turnedUp bool
	// fates are of the kept rows that no other shares a position with, the last first.
	fates []fate
	// emptied is true if no row is left up to Until.
	emptied bool
	head    headFate
}

// A headFate is unknown for a first row that was deleted, or whose columns were altered.
type headFate int

const (
	headKept    headFate = iota + 1
	headChanged          // or another row stands before it
)

// lastAreOthers reports whether each of the last n kept rows has become another.
func (c comparison) lastAreOthers(n int) bool {
	n = min(n, len(c.fates))
	return n > 0 && !slices.ContainsFunc(c.fates[:n], func(f fate) bool { return !f.another() })
}

// lastMayBeAnother reports whether the last kept row differs in anything that tells
// rows apart. A new row may well share some of that with the one whose id it took.
func (c comparison) lastMayBeAnother() bool {
	return c.lastAreOthers(1) || len(c.fates) > 0 && c.fates[0].tellingChanged > 0
}

// A fate counts a row's columns. A telling one differs among most of the sample's
// rows, as a name does and a status does not.
type fate struct {
	compared, changed       int
	telling, tellingChanged int
}

// another reports whether nothing is left that made the row this row. Without a
// telling column it goes by most columns.
func (f fate) another() bool {
	if f.telling > 0 {
		return f.tellingChanged == f.telling
	}
	return 2*f.changed > f.compared
}

func (s *sample) compare(l *layout, now []hashedRow) (c comparison) {
	keys, was, is := make([]uint32, s.rows()), map[uint32]int{}, map[uint32]int{}
	for i := range keys {
		keys[i] = binary.BigEndian.Uint32(s.Keys[i*keySize:])
		was[keys[i]]++
	}
	for _, row := range now {
		is[row.key]++
	}
	for _, row := range now {
		place := slices.Index(keys, row.key)
		if c.turnedUp = c.turnedUp || is[row.key] > was[row.key]; place < 0 {
			continue
		}
		c.kept++
		c.anchored = c.anchored || place == 0 && s.Anchored
		if was[row.key] == 1 && is[row.key] == 1 {
			c.fates = append(c.fates, s.fateOf(l, place, row))
		}
	}
	return c
}

func (s *sample) fateOf(l *layout, place int, row hashedRow) (f fate) {
	hashes := make([]uint16, len(s.Values)/valueSize)
	for i := range hashes {
		hashes[i] = binary.BigEndian.Uint16(s.Values[i*valueSize:])
	}
	for column := range slices.Chunk(hashes, 1+s.rows()) {
		i := slices.IndexFunc(l.table.Columns, func(c sqldb.Column) bool { return columnHash(&c) == column[0] })
		if i < 0 {
			continue
		}
		values := column[1:]
		changed, telling := values[place] != row.values[i], 2*variety(values) > len(values)
		f.compared++
		if changed {
			f.changed++
		}
		if telling {
			f.telling++
		}
		if telling && changed {
			f.tellingChanged++
		}
	}
	return f
}
