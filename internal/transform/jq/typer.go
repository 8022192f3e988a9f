package jq

import (
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
)

// A typer gives outputs their schemas. The zero typer is ready.
type typer struct {
	inputs   schema.Cache[*derived]
	variants map[variant]*reel.Schema
}

// derived is what has been made of one input schema.
type derived struct {
	recent  []*derivation // the last used comes first
	keyOnly *reel.Schema
	// changesKey is nil until it has been worked out.
	changesKey *bool
}

const mostRecent = 16

func newDerived(*reel.Schema) *derived { return new(derived) }

// A derivation says where each field of some outputs comes from.
type derivation struct {
	links  []link
	schema *reel.Schema
	// newKey has the places of the output's fields that stand for the key's columns,
	// if it has them all and the program's text changes one. The text decides, since
	// a delete without its old row must be judged alike, and has no row to show.
	newKey []int
}

// A link leads from an output's field to the input's field that it holds unchanged.
type link struct {
	name string
	// place is the input field's place in its row, and negative if the value is new.
	place int
	// from is the input field's name. For a new value, it is that of the field which
	// a blank one would be taken for, if guesses is true.
	from    string
	guesses bool
	// blank is true if the first output had a blank value there.
	blank, renamed, notNull bool
}

// derive returns the schema of a row that has been made of the one that in has decoded,
// and its [derivation.newKey].
func (t *typer) derive(of *reel.Schema, in *decoder, fields []field, paths rowPaths) (_ *reel.Schema, newKey []int) {
	if len(of.Columns) == 0 {
		return of, nil
	}
	known := t.inputs.Get(of, newDerived)
	at := slices.IndexFunc(known.recent, func(d *derivation) bool { return d.fits(in, fields) })
	if at < 0 {
		d := &derivation{links: findLinks(in, fields, paths, known.recent)}
		if d.describe(of, fields); t.changesKey(of, paths) {
			d.findNewKey(of)
		}
		known.recent = slices.DeleteFunc(known.recent, d.improvesOn)
		at = min(len(known.recent), mostRecent-1)
		known.recent = append(known.recent[:at], d)
	}
	d := known.recent[at]
	if at > 0 {
		copy(known.recent[1:], known.recent[:at])
		known.recent[0] = d
	}
	return d.schema, d.newKey
}

// improvesOn reports whether d differs from an older one only in that it knows
// where some of the fields come from that were blank then.
func (d *derivation) improvesOn(older *derivation) bool {
	return d.schema != older.schema && slices.EqualFunc(d.links, older.links, func(l, old link) bool {
		return l == old || l.name == old.name && l.place >= 0 && (old.place < 0 && old.blank || old.place == l.place && old.notNull == l.notNull)
	})
}

// fits reports whether the derivation holds for another output.
func (d *derivation) fits(in *decoder, fields []field) bool {
	if len(fields) != len(d.links) {
		return false
	}
	for i := range fields {
		l, f := &d.links[i], &fields[i]
		switch {
		case l.name != f.name, l.place >= len(in.names):
			return false
		case l.place >= 0:
			// A field that keeps its name has the input's very string, which spares a comparison.
			if name := in.names[l.place]; l.renamed && name != l.from || !l.renamed && !sameString(name, f.name) {
				return false
			}
			if from := &in.values[l.place]; !sameBox(&f.value, from) && !same(f.value, *from) || l.notNull && f.value == nil {
				return false
			}
		case !isBlank(f.value):
			if in.placeOf(f.value) >= 0 {
				return false
			}
		case l.guesses && in.holds(l.from, f.value):
			return false
		}
	}
	return true
}

func (d *decoder) placeOf(value any) int {
	return slices.IndexFunc(d.values, func(v any) bool { return same(value, v) })
}

func (d *decoder) holds(name string, value any) bool {
	v, has := d.row[name]
	return has && same(value, v)
}

// findLinks finds where each field comes from. A blank value has no identity. It is taken
// for the field that the program's text tells, or else for the one of its own name, for
// the one that it last came from, or, if the program computes its name, for the only such
// field that is left.
func findLinks(in *decoder, fields []field, paths rowPaths, recent []*derivation) []link {
	places := make(map[string]int, len(in.names))
	for place, name := range in.names {
		places[name] = place
	}
	links, used := make([]link, len(fields)), make([]bool, len(in.names))
	var open []int
	for i, f := range fields {
		// A name is a slice of its record's text, which must not be held.
		l := link{name: strings.Clone(f.name), place: -1, blank: isBlank(f.value)}
		from, kind := paths.origin(l.name)
		switch l.from, l.guesses = from, kind == passed || kind == unknown; {
		case l.guesses && in.holds(from, f.value):
			l.place = places[from]
		case !isBlank(f.value):
			l.place = in.placeOf(f.value)
		default:
			if last, known := lastOrigin(recent, f.name); known && in.holds(last, f.value) {
				l.place = places[last]
			} else if kind == unknown && !slices.Contains(paths.reading.names, f.name) {
				open = append(open, i)
			}
		}
		if links[i] = l; l.place >= 0 {
			used[l.place] = true
		}
	}
	for _, i := range open {
		var left []int
		for place, value := range in.values {
			if !used[place] && same(fields[i].value, value) {
				left = append(left, place)
			}
		}
		rival := func(other int) bool { return other != i && same(fields[i].value, fields[other].value) }
		if len(left) == 1 && !slices.ContainsFunc(open, rival) {
			links[i].place = left[0]
		}
	}
	for i := range links {
		if l := &links[i]; l.place >= 0 {
			l.from = strings.Clone(in.names[l.place])
			l.renamed = l.from != l.name
		}
	}
	return links
}

// lastOrigin returns the input field that an output's field last came from.
func lastOrigin(recent []*derivation, name string) (string, bool) {
	for _, d := range recent {
		if i := slices.IndexFunc(d.links, func(l link) bool { return l.name == name }); i >= 0 && d.links[i].place >= 0 {
			return d.links[i].from, true
		}
	}
	return "", false
}

// describe fills in what follows from the links.
func (d *derivation) describe(of *reel.Schema, fields []field) {
	var described []reel.Field
	for i := range d.links {
		l := &d.links[i]
		f := reel.Field{Name: l.name}
		if c := of.Columns.Find(l.from); l.place >= 0 && c != nil {
			f.From = new(*c)
			f.From.NotNull = c.NotNull && fields[i].value != nil
			l.notNull = f.From.NotNull
		} else if l.place >= 0 && l.from == l.name {
			continue // as unlisted as it was, or each mix of such fields would be a schema
		}
		described = append(described, f)
	}
	d.schema = of.Derive(of.Table, described)
}

func (d *derivation) findNewKey(of *reel.Schema) {
	if len(d.schema.Columns.Key()) > 0 {
		return
	}
	for _, c := range of.Columns.Key() {
		at := slices.IndexFunc(d.links, func(l link) bool { return l.place >= 0 && l.from == c.Name })
		if at < 0 {
			at = slices.IndexFunc(d.links, func(l link) bool { return l.name == c.Name })
		}
		if d.newKey = append(d.newKey, at); at < 0 {
			d.newKey = nil
			return
		}
	}
}

// changesKey reports whether the program's text gives rows of a schema another key.
func (t *typer) changesKey(of *reel.Schema, paths rowPaths) bool {
	if of == nil {
		return false
	}
	known := t.inputs.Get(of, newDerived)
	if known.changesKey == nil {
		known.changesKey = new(paths.changesKey(of.Columns.Key()))
	}
	return *known.changesKey
}

// keyOnly returns the schema of a record that has no row. It must name no column that
// the program removes from rows, so it has only the key, by the names that the program's
// text gives it. A program that only filters leaves the schema whole.
func (t *typer) keyOnly(of *reel.Schema, paths rowPaths) *reel.Schema {
	if of == nil || len(of.Columns) == 0 {
		return of
	}
	known := t.inputs.Get(of, newDerived)
	if known.keyOnly == nil && paths.unchanged() {
		known.keyOnly = of
	} else if known.keyOnly == nil {
		var fields []reel.Field
		for _, c := range of.Columns.Key() {
			fields = append(fields, reel.Field{Name: paths.newName(c.Name), From: &c})
		}
		known.keyOnly = of.Derive(of.Table, fields)
	}
	return known.keyOnly
}

// A variant is a schema under another table's name, or less what no longer holds.
type variant struct {
	of                         *reel.Schema
	table                      string
	untyped, keyless, repeated bool
}

// repeated returns the schema of rows whose keys may come more than once.
func (t *typer) repeated(of *reel.Schema) *reel.Schema {
	if of == nil || !of.Distinct {
		return of
	}
	return t.vary(variant{of: of, table: of.Table, repeated: true})
}

func (t *typer) vary(v variant) *reel.Schema {
	if v == (variant{of: v.of, table: v.of.Table}) {
		return v.of
	}
	s, known := t.variants[v]
	if !known {
		if t.variants == nil || len(t.variants) >= 4*limit.Tables {
			t.variants = map[variant]*reel.Schema{}
		}
		s = v.schema()
		t.variants[v] = s
	}
	return s
}

func (v variant) schema() *reel.Schema {
	s := reel.Schema{Namespace: v.of.Namespace, Table: v.table, Zone: v.of.Zone}
	if !v.untyped {
		s.Columns, s.Lost = slices.Clone(v.of.Columns), v.of.Lost
	} else if s.Namespace == "" && s.Table == "" && s.Zone == "" {
		return nil
	}
	for i := 0; i < len(s.Columns) && v.keyless; i++ {
		s.Columns[i].Key = 0
	}
	return s.Shared()
}
