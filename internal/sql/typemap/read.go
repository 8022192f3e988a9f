package typemap

import (
	"strconv"
	"strings"

	"github.com/reel/reel"
)

// A declaration is a type as a catalog spells it, taken apart.
type declaration struct {
	// name is in lower case, and is what [readings] has.
	name  string
	sizes []int
}

// typnames has the names by which PostgreSQL prints types, where its catalog has others.
var typnames = map[string]string{
	"smallint": "int2", "integer": "int4", "bigint": "int8", "real": "float4", "double precision": "float8", "boolean": "bool",
	"character varying": "varchar", "character": "bpchar", "time without time zone": "time",
	"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
}

func parse(system, declared string) (d declaration) {
	before, rest, _ := strings.Cut(strings.ToLower(declared), "(")
	list, after, _ := strings.Cut(rest, ")")
	for size := range strings.SplitSeq(list, ",") {
		if n, err := strconv.Atoi(strings.TrimSpace(size)); err == nil {
			d.sizes = append(d.sizes, n)
		}
	}
	switch d.name = strings.TrimSpace(before); system {
	case Postgres:
		if d.name += after; typnames[d.name] != "" {
			d.name = typnames[d.name]
		}
	case MySQL:
		d.name, _, _ = strings.Cut(d.name, " ")
		if strings.HasSuffix(d.name, "int") && strings.Contains(before+after, "unsigned") {
			d.name += " unsigned"
		}
	}
	return d
}

// size returns the declaration's nth number, or else the usual one.
func (d declaration) size(n, usual int) int {
	if n < len(d.sizes) {
		return d.sizes[n]
	}
	return usual
}

func (r *reading) fits(name string) bool {
	for pattern := range strings.SplitSeq(r.names, ", ") {
		if part := strings.Trim(pattern, "*"); pattern == name || part != pattern && strings.Contains(name, part) {
			return true
		}
	}
	return false
}

func find(system, name string) reading {
	for _, r := range readings[system] {
		if r.fits(name) {
			return r
		}
	}
	return reading{column: of(reel.TypeText, 0)}
}

// PostgresType returns how values of the type with this typname are written.
func PostgresType(typname string) reel.ColumnType { return find(Postgres, typname).column.Type }

// Read returns the type and the sizes of a column whose type the server's catalog
// spells so: "character varying(20)[]", "int unsigned". It sets nothing else.
func Read(system, declared string) reel.Column {
	if element, ok := strings.CutSuffix(declared, "[]"); ok && system == Postgres {
		return ArrayOf(Read(system, element))
	}
	d := parse(system, declared)
	switch {
	case system == SQLite && d.name == "": // such a column holds any value
		return of(reel.TypeJSON, 0)
	case system == MySQL && d.name == "bit":
		return unsignedOf(d.size(0, 64))
	}
	r := find(system, d.name)
	c := r.column
	switch {
	case !r.sized:
	case c.Type == reel.TypeText, c.Type == reel.TypeBytes:
		c.Width = d.size(0, 0)
	case c.Type == reel.TypeDecimal:
		if c.Precision, c.Scale = d.size(0, 0), d.size(1, 0); system == Postgres && !hasDigits(&c) {
			c.Precision, c.Scale = 0, 0
		}
	case system == Postgres:
		c.SetSecondPlaces(d.size(0, 6))
	default:
		c.SetSecondPlaces(d.size(0, 0))
	}
	return c
}

// ArrayOf returns the type of an array.
func ArrayOf(element reel.Column) reel.Column {
	return reel.Column{Type: reel.TypeArray, Element: &element}
}

// hasDigits reports whether a decimal has sizes that every server understands. A
// scale that is negative, or above the precision, is not among them.
func hasDigits(c *reel.Column) bool {
	return c.Precision > 0 && 0 <= c.Scale && c.Scale <= c.Precision
}

// unsignedOf returns the least type that holds so many bits without a sign.
func unsignedOf(bits int) reel.Column {
	switch {
	case bits >= 64:
		return unsigned64
	case bits >= 32:
		return of(reel.TypeInteger, 0)
	}
	return of(reel.TypeInteger, bits/8*8+8)
}

// IsSet reports whether a column is a SET of MySQL's, whose text lists its members with commas.
func IsSet(c *reel.Column) bool {
	return c.System == MySQL && (c.Native == "set" || strings.HasPrefix(c.Native, "set("))
}
