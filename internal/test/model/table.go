package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/reel/reel"
)

// A Table is a sink like a SQL table with a step column. It stores the field
// "id" of each value, and rejects a value that is no JSON or has "bad":true.
type Table struct {
	mu    sync.Mutex
	rows  map[int64][]int64     // by the step that they carry
	marks map[markKey]reel.Mark // the zero Mark is a tombstone
}

// ErrSettled refuses the Write of a step that has a marker or a tombstone.
var ErrSettled = errors.New("the step has been settled")

type markKey struct {
	id   string
	step int64
}

// NewTable returns an empty table.
func NewTable() *Table { return &Table{rows: map[int64][]int64{}, marks: map[markKey]reel.Mark{}} }

// Backup returns a copy of the table and its markers.
func (t *Table) Backup() *Table {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &Table{rows: maps.Clone(t.rows), marks: maps.Clone(t.marks)}
}

// Rows returns what the table holds, by the step that it carries.
func (t *Table) Rows() map[int64][]int64 { return t.Backup().rows }

// IDs returns what the table holds, in the order of the steps.
func (t *Table) IDs() (ids []int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, step := range slices.Sorted(maps.Keys(t.rows)) {
		ids = append(ids, t.rows[step]...)
	}
	return ids
}

// Write implements [reel.Sink].
func (t *Table) Write(ctx context.Context, b *reel.Batch) error {
	var ids []int64
	var rejects reel.Rejects
	for i, record := range b.Records {
		var value struct {
			ID  int64
			Bad bool
		}
		if err := json.Unmarshal(record.Value, &value); err != nil || value.Bad {
			rejects = append(rejects, reel.Reject{Index: i, Field: "bad", Cause: errors.New("the value is bad")})
		}
		ids = append(ids, value.ID)
	}
	if rejects != nil {
		return rejects
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key := markKey{b.Mark.ID, b.Mark.Step}
	if _, taken := t.marks[key]; taken {
		return ErrSettled
	}
	t.marks[key] = b.Mark
	if b.Mark.Replaces != 0 {
		t.rows[b.Mark.Replaces] = ids
	} else {
		t.rows[b.Mark.Step] = slices.Concat(t.rows[b.Mark.Step], ids)
	}
	return nil
}

// Begin implements [reel.Resolver].
func (t *Table) Begin(_ context.Context, epoch reel.Mark) (newest reel.Mark, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.marks {
		if m.Pipeline == epoch.Pipeline && m.Step > newest.Step {
			newest = m
		}
	}
	return newest, nil
}

// Resolve implements [reel.Resolver].
func (t *Table) Resolve(_ context.Context, m reel.Mark) (reel.Mark, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := markKey{m.ID, m.Step}
	stored, taken := t.marks[key]
	if !taken {
		t.marks[key] = reel.Mark{}
	}
	return stored, nil
}

// CanUndo implements [reel.Undoer].
func (t *Table) CanUndo(context.Context, reel.Mark) error { return nil }

// Undo implements [reel.Undoer].
func (t *Table) Undo(_ context.Context, m reel.Mark, steps []int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.marks[markKey{m.ID, m.Step}] = m
	for _, step := range steps {
		delete(t.rows, step)
	}
	return nil
}

// Markers implements [reel.MarkerKeeper].
func (t *Table) Markers(_ context.Context, first reel.Mark) (markers []reel.Mark, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.marks {
		if m.ID == first.ID && m.Step >= first.Step {
			markers = append(markers, m)
		}
	}
	slices.SortFunc(markers, func(a, b reel.Mark) int { return cmp.Compare(a.Step, b.Step) })
	return markers, nil
}

// Prune implements [reel.MarkerKeeper].
func (t *Table) Prune(_ context.Context, first reel.Mark) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.marks, func(_ markKey, m reel.Mark) bool { return m.ID == first.ID && m.Step < first.Step })
	return nil
}
