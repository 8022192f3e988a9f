package elastic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// An order puts all documents in one line: by the cursor's fields, then by
// _seq_no, then by index, id and routing.
//
// The server sorts up to _seq_no, which both kinds accept and which outlasts
// merges and restarts. But each shard counts its own, so there can be a document
// from each shard with the same sort values. reel orders such twins itself.
// _seq_no always ascends, so that an update moves a document ahead of the reader
// and never behind it.
type order struct {
	fields     []field // the last is seqNo
	descending bool
}

// A place is a position, taken apart. It is a document's, or else an edge: before
// or after all the documents whose leading values are these.
type place struct {
	values []value
	edge   keyset.Mark // edgeBefore, edgeAfter, or none
	name   []string    // a document's index, id and, if it has one, routing
}

// The marks of edges are named after the settings that give such places.
const edgeBefore, edgeAfter keyset.Mark = "start", "after"

// sides say where an edge lies from the documents with its values.
var sides = map[keyset.Mark]int{edgeBefore: -1, edgeAfter: 1}

func (o *order) falls(i int) bool { return o.descending && i < len(o.fields)-1 }

func (o *order) compare(a, b *place) int {
	for i := range min(len(a.values), len(b.values)) {
		if c := a.values[i].compare(b.values[i]); c != 0 && o.falls(i) {
			return -c
		} else if c != 0 {
			return c
		}
	}
	switch {
	case len(a.values) < len(b.values):
		return sides[a.edge]
	case len(a.values) > len(b.values):
		return -sides[b.edge]
	}
	return cmp.Or(cmp.Compare(sides[a.edge], sides[b.edge]), slices.Compare(a.name, b.name))
}

// position spells a place. Ledgers store it, so the spelling is fixed.
func (o *order) position(p *place) reel.Position {
	e := keyset.Envelope{Mark: p.edge, Array: true}
	for i, v := range p.values {
		e.Values = append(e.Values, o.fields[i].spell(v))
	}
	for _, part := range p.name {
		e.Values = append(e.Values, quote(part))
	}
	return e.Position()
}

// place is the inverse of position. An open end has none.
func (o *order) place(position reel.Position) (p *place, err error) {
	if position == "" {
		return nil, nil
	}
	if p, err = o.parse(position); err != nil {
		return nil, fmt.Errorf("%w: the position %s does not fit the cursor's mapping (%w): run `reel reset`", reel.ErrChanged, position, err)
	}
	return p, nil
}

func (o *order) parse(position reel.Position) (*place, error) {
	e, err := keyset.ParseEnvelope(position, edgeBefore, edgeAfter)
	if err != nil {
		return nil, err
	}
	p := place{edge: e.Mark}
	if extra := len(e.Values) - len(o.fields); !e.Array || len(e.Values) == 0 || p.edge != "" && extra >= 0 || p.edge == "" && extra != 2 && extra != 3 {
		return nil, errors.New("it has another number of values")
	}
	for i, part := range e.Values {
		if i >= len(o.fields) {
			p.name = append(p.name, string(keyset.Unquoted(part)))
			continue
		}
		v, err := o.fields[i].read(part)
		if err != nil {
			return nil, fmt.Errorf("%q is a %s: %w", o.fields[i].name, o.fields[i].kind, err)
		}
		p.values = append(p.values, v)
	}
	return &p, nil
}

// sort returns a search's sort. A field with several values counts by the one that
// comes last, also when reversed. A range query is thus exact for what lies ahead.
func (o *order) sort(reversed bool) (sort []object) {
	for i, f := range o.fields {
		by := object{"order": "asc"}
		if o.falls(i) != reversed {
			by["order"] = "desc"
		}
		if f != seqNo {
			by["unmapped_type"], by["mode"] = f.kind, "max"
			if o.descending {
				by["mode"] = "min"
			}
		}
		sort = append(sort, object{f.name: by})
	}
	return sort
}

// searchAfter returns the search_after that starts at the twins with these values.
func (o *order) searchAfter(values []value, reversed bool) (after []jsontext.Value) {
	for i, v := range values {
		if o.fields[i] == seqNo && reversed {
			v.number++
		} else if o.fields[i] == seqNo {
			v.number--
		}
		after = append(after, o.fields[i].raw(v))
	}
	return after
}

// ahead returns the relation in which later values of a field stand to earlier ones.
func (o *order) ahead(i int) string {
	if o.falls(i) {
		return "lt"
	}
	return "gt"
}

// beyond returns the query for the documents after a place, less its twins.
func (o *order) beyond(p *place) object {
	last := len(p.values) - 1
	relation := o.ahead(last)
	if p.edge == edgeBefore {
		relation += "e"
	}
	query := o.fields[last].is(relation, p.values[last])
	for i := last - 1; i >= 0; i-- {
		f, v := o.fields[i], p.values[i]
		query = object{"bool": object{"should": []object{f.is(o.ahead(i), v), all(f.is(o.ahead(i)+"e", v), query)}}}
	}
	return query
}

// around returns a cheap query that holds the documents between two places, either
// of which may be nil. It lets the server pass over shards and segments.
func (o *order) around(from, until *place) object {
	first, last := "gte", "lte"
	if o.descending {
		first, last = last, first
	}
	limits := map[string]value{}
	if from != nil {
		limits[first] = from.values[0]
	}
	if until != nil {
		limits[last] = until.values[0]
	}
	if len(limits) == 0 {
		return all()
	}
	return o.fields[0].within(limits)
}

func all(queries ...object) object { return object{"bool": object{"filter": queries}} }

func not(query object) object { return object{"bool": object{"must_not": query}} }
