package typemap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
)

// What InnoDB, with its usual pages and row format, has room for. The first two leave
// some for the row's header, the step column and later columns.
const (
	rowBytes  = 60_000 // of 65,535 for all columns at their widest, less TEXT and BLOB
	pageBytes = 7_900  // of 8,126 for what cannot leave the row's page
	keyBytes  = 3_072
	// A column of over 255 bytes can move a value out of the page, if that has over 40.
	shortBytes, movedBytes = 255, 41
	pointerBytes           = 12 // what a TEXT or a BLOB counts towards rowBytes
)

// A slot is a column in a row of MySQL's.
type slot struct {
	column *reel.Column
	// name is the type, and base the same in lower case and without sizes.
	name, base string
	// bytes is the most that a value takes, or 0 if it is kept apart from the row.
	bytes int
}

var fixedBytes = map[string]int{
	"tinyint": 1, "boolean": 1, "year": 1, "smallint": 2, "enum": 2, "mediumint": 3, "date": 3, "int": 4, "float": 4,
	"time": 6, "timestamp": 7, "bigint": 8, "double": 8, "datetime": 8, "bit": 8, "set": 8,
}

func newSlot(c *reel.Column, name string) slot {
	d := parse(MySQL, name)
	s := slot{column: c, name: name, base: strings.TrimSuffix(d.name, " unsigned")}
	switch {
	case s.base == "decimal": // nine digits on either side of the point take four bytes
		s.bytes = (4*(d.size(0, 0)-d.size(1, 0))+8)/9 + (4*d.size(1, 0)+8)/9
	case s.isBinary() && s.varies(), c.Type == reel.TypeUUID:
		s.bytes = d.size(0, 0)
	case s.varies():
		s.bytes = characterBytes * d.size(0, 0)
	default:
		s.bytes = fixedBytes[s.base]
	}
	return s
}

func (s *slot) isBinary() bool { return s.column.Type == reel.TypeBytes }

// varies reports whether the column is a string with a declared length.
func (s *slot) varies() bool {
	return strings.HasSuffix(s.base, "char") || strings.HasSuffix(s.base, "binary")
}

func (s *slot) inRow() int {
	if s.bytes == 0 {
		return pointerBytes
	}
	return s.bytes + 2
}

func (s *slot) inPage() int {
	switch {
	case s.bytes == 0, s.bytes > shortBytes && s.column.Key == 0 && s.base != "char":
		return movedBytes
	case s.varies():
		return s.bytes + 1
	}
	return s.bytes
}

// moveOut makes the column a TEXT or a BLOB that holds as much.
func (s *slot) moveOut() {
	name := "TEXT"
	if s.isBinary() {
		name = "BLOB"
	}
	if s.bytes > textBytes {
		name = "MEDIUM" + name
	}
	*s = newSlot(s.column, name)
}

// SpellRow is [Spell] for MySQL, where the columns must fit a row together with those
// that the table has beside them, and the key an index. The collation tells apart all
// strings that differ, so that no two keys become one.
func SpellRow(columns, beside reel.Columns, exactCollation string) []string {
	all := slices.Concat(columns, beside)
	slots := make([]slot, len(all))
	for i := range all {
		slots[i] = newSlot(&all[i], spell(MySQL, &all[i]))
	}
	fitKey(slots[:len(columns)])
	fitRow(slots, len(columns))
	names := make([]string, len(columns))
	for i, s := range slots[:len(columns)] {
		isKey, isList := s.column.Key > 0, s.base == "enum" || s.base == "set"
		switch names[i] = s.name; {
		case isKey && strings.HasSuffix(s.base, "char") && s.column.Type != reel.TypeUUID, isList && mayCollide(s.name):
			names[i] += " COLLATE " + exactCollation
		case s.base == "timestamp" && !isKey && !s.column.NotNull:
			names[i] += " NULL" // or older servers make it follow the clock
		}
	}
	return names
}

// mayCollide reports whether a usual collation might take two members of an ENUM or a SET for one.
func mayCollide(declared string) bool {
	members := strings.Split(strings.TrimSuffix(strings.ToLower(declared[strings.IndexByte(declared, '(')+2:]), "')"), "','")
	slices.Sort(members)
	return len(slices.Compact(members)) < len(members) || strings.ContainsFunc(declared, func(r rune) bool { return r > '~' })
}

// fitKey shares an index among the strings of a key. Those that are short keep their lengths.
func fitKey(slots []slot) {
	var strung []*slot
	room := keyBytes
	for i := range slots {
		switch s := &slots[i]; {
		case s.column.Key == 0:
		case s.bytes == 0, s.varies():
			strung = append(strung, s)
		default:
			room -= s.bytes
		}
	}
	wanted := func(s *slot) int {
		if s.bytes == 0 {
			return keyBytes + 1
		}
		return s.bytes
	}
	slices.SortStableFunc(strung, func(a, b *slot) int { return wanted(a) - wanted(b) })
	for i, s := range strung {
		switch share := room / (len(strung) - i); {
		case wanted(s) <= share:
		case s.isBinary():
			*s = newSlot(s.column, fmt.Sprintf("VARBINARY(%d)", share))
		default:
			*s = newSlot(s.column, fmt.Sprintf("VARCHAR(%d)", share/characterBytes))
		}
		room -= s.bytes
	}
}

// fitRow moves columns out of the row, the widest first, until it fits. Only the first
// few slots are new, and may change.
func fitRow(slots []slot, fresh int) {
	var movable []*slot
	row, page, fixed := 0, 0, 0
	for i := range slots {
		s := &slots[i]
		if row, page = row+s.inRow(), page+s.inPage(); !s.varies() {
			fixed += s.bytes
		}
		if i < fresh && s.column.Key == 0 {
			movable = append(movable, s)
		}
	}
	slices.SortStableFunc(movable, func(a, b *slot) int { return b.bytes - a.bytes })
	for _, s := range movable {
		const longDecimal = 16 // bytes, which is more than most numbers take as text
		switch {
		case s.varies() && (row > rowBytes && s.inRow() > pointerBytes || page > pageBytes && s.inPage() > movedBytes):
		case s.base == "decimal" && fixed > pageBytes && s.bytes > longDecimal:
		default:
			continue
		}
		row, page = row-s.inRow()+pointerBytes, page-s.inPage()+movedBytes
		s.moveOut()
	}
}
