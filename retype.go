package reel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

// A retyper gives the output of a transform that is not [Batch.Typed] the tables,
// operations and types that follow from its input. The zero retyper is ready.
type retyper struct {
	matcher matcher
	// given has the schemas that the transform was given. Any other is its own.
	given    map[*Schema]bool
	lineages map[lineageKey]*lineage
	last     *lineage
	// assigned has the lineage of each output, or nil for one that keeps its schema.
	assigned []*lineage
	rows     rowPair
	// read has the input's records, since a transform may assign to those that it is given.
	read Batch
	// typed is set while the transform types its own output, and spares it that copy.
	typed bool
}

// run applies a transform, and completes its output.
func (t *retyper) run(ctx context.Context, transform Transform, in, out *Batch) error {
	defer t.read.Reset(Limits{})
	if !t.typed && slices.ContainsFunc(in.Records, isDescribed) {
		t.read.Records = append(t.read.Records, in.Records...)
	}
	err := transform.Apply(ctx, in, out)
	rejects, rejected := errors.AsType[Rejects](err)
	if err != nil && !rejected {
		return err
	}
	if t.typed && !out.Typed {
		t.read.Records = append(t.read.Records, in.Records...)
	}
	if t.typed = out.Typed; t.typed {
		return err
	}
	if rejected {
		rejects, _ = t.read.inOrder(slices.Clone(rejects)) // a flaw ends the run when they are set aside
		t.read.drop(rejects)
	}
	return cmp.Or(t.complete(t.read.Records, out), err)
}

func isDescribed(r Record) bool { return r.Schema != nil || r.Op != 0 }

// A survey is what holds for all of a step's input.
type survey struct {
	truncates bool
	// mixed is set if it has several tables. Otherwise table names the one, if any.
	mixed bool
	table *Schema
}

func (t *retyper) survey(read []Record) (s survey) {
	if t.given == nil || len(t.given)+len(t.lineages) > 8*limit.Tables {
		t.given, t.lineages = map[*Schema]bool{}, map[lineageKey]*lineage{}
	}
	for i := range read {
		r := &read[i]
		s.truncates = s.truncates || r.Op == OpTruncate
		if i == 0 {
			s.table = r.Schema
		} else if r.Schema == read[i-1].Schema {
			continue
		}
		t.given[r.Schema], s.mixed = true, s.mixed || tableOf(r.Schema) != tableOf(s.table)
	}
	if s.mixed {
		s.table = nil
	}
	return s
}

type tableName struct{ namespace, table string }

func tableOf(s *Schema) tableName {
	if s == nil {
		return tableName{}
	}
	return tableName{s.Namespace, s.Table}
}

var errLostTruncate = errors.New(`it has neither key nor value, so it may be the step's truncate: keep the "op" of each record`)

// complete works on out, which was made of the records read. They may be left out
// if none has a schema or an Op.
func (t *retyper) complete(read []Record, out *Batch) error {
	step := t.survey(read)
	var origins []int
	if len(read) > 0 {
		origins = t.matcher.match(read, out.Records)
	}
	t.assigned = t.assigned[:0]
	for i := range out.Records {
		r := &out.Records[i]
		dropsBefore := r.Before != nil && !out.KeepBefore
		if dropsBefore {
			r.Before = nil
		}
		if len(read) > 0 {
			var from *Record
			if origins[i] != noOrigin && (!step.mixed || t.confirms(r, &read[origins[i]])) {
				from = &read[origins[i]]
				r.inheritOp(from)
			}
			t.assigned = append(t.assigned, t.trace(r, from, step.table))
		}
		var err error
		if r.Op != 0 || r.Before != nil {
			err = r.Validate()
		} else if step.truncates && r.Key == nil && r.Value == nil {
			err = errLostTruncate
		}
		if err != nil && dropsBefore && r.Op == OpDelete && r.Value == nil {
			err = errors.New("the delete has only its old row to go by: treat old rows like values, and then set keep_before, or KeepBefore in Go")
		}
		if err != nil {
			return Permanentf("its record for %s is wrong: %w", r.origin(), err)
		}
	}
	// Only now is all the evidence in, so that the step's records agree.
	for i, l := range t.assigned {
		if l != nil {
			out.Records[i].Schema = l.schema()
		}
	}
	return nil
}

// confirms reports whether more than a key or the order speaks for an origin. Among
// several tables, a wrong one would send the record to the wrong place.
func (t *retyper) confirms(r, from *Record) bool {
	switch {
	case r.isPlaced() && r.isAt(from), r.Schema != nil && r.Table() == from.Table():
		return true
	case r.Value == nil || from.Value == nil:
		return r.Value == nil && from.Value == nil
	}
	return bytes.Equal(r.Value, from.Value) || t.rows.parse(from.Value, r.Value) && t.rows.overlap()
}

// inheritOp gives a record that has no operation of its own that of its origin, as far
// as it still fits.
func (r *Record) inheritOp(from *Record) {
	switch {
	case from.Op == 0 || r.Op != 0 && r.Op != from.Op:
	case r.Value == nil && from.Op == OpTruncate:
		r.Op, r.Key = OpTruncate, nil
	case r.Value == nil:
		r.Op = OpDelete
	case from.Op == OpTruncate:
		r.Op = 0
	case from.Op == OpDelete:
		r.Op = OpUpdate
	default:
		r.Op = from.Op
	}
}

// trace returns the lineage of a record, having shown the record to it. from is nil if
// the origin is unknown, and then the table is that of the whole step.
func (t *retyper) trace(r, from *Record, stepTable *Schema) *lineage {
	if r.Schema != nil && len(r.Schema.Columns) > 0 && (from == nil || r.Schema != from.Schema) && !t.given[r.Schema] {
		return nil
	}
	var key lineageKey
	if from != nil {
		key.source, stepTable = from.Schema, from.Schema
	}
	own, inherited := tableOf(r.Schema), tableOf(stepTable)
	key.tableName = tableName{cmp.Or(own.namespace, inherited.namespace), cmp.Or(own.table, inherited.table)}
	l := t.lineage(key)
	if len(l.columns) == 0 {
		return l
	}
	// A transform may make a delete of a row, or a row of a delete.
	row, old := from.Value, from.Before
	if row == nil {
		row = old
	} else if old == nil {
		old = row
	}
	if l.compareKeys(from.Key, r.Key); l.compareRows(&t.rows, row, r.Value) && l.compareRows(&t.rows, old, r.Before) {
		return l
	}
	return t.lineage(lineageKey{tableName: key.tableName})
}

func (t *retyper) lineage(key lineageKey) *lineage {
	if t.last == nil || t.last.lineageKey != key {
		if t.last = t.lineages[key]; t.last == nil {
			t.last = newLineage(key)
			t.lineages[key] = t.last
		}
	}
	return t.last
}

// A rowPair is the fields of a row as it was read and as a transform has made it.
type rowPair struct {
	read, made             []jsonrow.Field
	readParser, madeParser jsonrow.Parser
	values                 jsonrow.Comparer
}

// parse reports whether both are rows.
func (p *rowPair) parse(read, made []byte) bool {
	var readErr, madeErr error
	p.read, readErr = p.readParser.Object(read)
	p.made, madeErr = p.madeParser.Object(made)
	return readErr == nil && madeErr == nil
}

// overlap reports whether they have a value other than null in common.
func (p *rowPair) overlap() bool {
	return slices.ContainsFunc(p.made, func(made jsonrow.Field) bool {
		return made.Kind != jsonrow.Null && slices.ContainsFunc(p.read, func(read jsonrow.Field) bool { return p.values.Equal(&read.Value, &made.Value) })
	})
}

// fieldNamed returns the value of a field, which is most likely at the given place, or nil.
func fieldNamed(fields []jsonrow.Field, name string, likely int) *jsonrow.Value {
	if likely < len(fields) && string(fields[likely].Name) == name {
		return &fields[likely].Value
	}
	for i := range fields {
		if string(fields[i].Name) == name {
			return &fields[i].Value
		}
	}
	return nil
}
