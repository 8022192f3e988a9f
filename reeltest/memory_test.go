package reeltest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/reeltest"
)

// A flaw names one way in which the connectors here break their contract.
type flaw string

// memoryLog is a source of two partitions, "0" and "1", with offsets.
type memoryLog struct {
	flaw       flaw
	mu         sync.Mutex
	partitions [2][]reel.Record
	highest    [2]int64
}

func logFixture(f flaw) func(*testing.T) reeltest.SourceFixture {
	return func(*testing.T) reeltest.SourceFixture {
		l := &memoryLog{flaw: f}
		return reeltest.SourceFixture{Open: func() reel.Source { return l }, Append: l.append}
	}
}

func (l *memoryLog) append(ids ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		p := id % 2
		l.partitions[p] = append(l.partitions[p], reel.Record{
			Value: fmt.Appendf(nil, `{"id":%d}`, id), Time: time.Unix(id, 0),
			Partition: strconv.FormatInt(p, 10), Offset: int64(len(l.partitions[p])),
		})
	}
}

func (l *memoryLog) described(r reel.Record) reel.Record {
	s := reel.Schema{Table: "log", Columns: reel.Columns{{Name: "id", Type: reel.TypeInteger, NotNull: true}}}
	switch r.Op = reel.OpInsert; l.flaw {
	case "a new schema for each record":
		r.Schema = &s
		return r
	case "an insert with an old row":
		r.Before = r.Value
	case "a key column without a key":
		s.Columns[0].Key = 1
	case "another schema when read again":
		s.Namespace = fmt.Sprint(len(l.partitions[1]))
	}
	r.Schema = s.Shared()
	return r
}

func (l *memoryLog) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info := reel.SourceInfo{Identity: "memory", Start: map[string]reel.Position{"0": "0", "1": "0"}, Offsets: true, Rereads: true}
	if l.flaw == "identity varies" {
		ends, _ := l.Bounds(ctx)
		info.Identity = fmt.Sprint(ends)
	}
	return info, nil
}

func (l *memoryLog) Bounds(ctx context.Context) ([]reel.Range, error) {
	return l.Measure(ctx, []reel.Range{{Partition: "0", From: "0"}, {Partition: "1", From: "0"}})
}

// locate returns a range's partition and offsets.
func (l *memoryLog) locate(g reel.Range) (p int, from, until int64) {
	p, _ = strconv.Atoi(g.Partition)
	from, _ = g.From.Int()
	until, closed := g.Until.Int()
	if !closed || l.flaw == "ignores Until" {
		until = int64(len(l.partitions[p]))
	}
	return p, from, until
}

func (l *memoryLog) Measure(_ context.Context, ranges []reel.Range) ([]reel.Range, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, g := range ranges {
		_, from, until := l.locate(g)
		ranges[i].Until, ranges[i].Count = reel.IntPosition(until), until-from
	}
	return ranges, nil
}

func (l *memoryLog) SeekTime(_ context.Context, t time.Time) (map[string]reel.Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	positions := map[string]reel.Position{}
	for p, records := range l.partitions {
		i, exact := slices.BinarySearchFunc(records, t, func(r reel.Record, t time.Time) int { return r.Time.Compare(t) })
		if exact && l.flaw == "seeks past the time" {
			i++
		}
		positions[strconv.Itoa(p)] = reel.IntPosition(int64(i))
	}
	return positions, nil
}

func (l *memoryLog) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	if err := ctx.Err(); err != nil {
		if l.flaw == "cancelling is permanent" {
			err = reel.Permanent(err)
		}
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var prefixes []reel.Range
	for _, g := range want {
		p, next, until := l.locate(g)
		if l.flaw == "cannot go back" {
			next = max(next, l.highest[p])
		}
		for g.Count = 0; next < until && (!b.Full() || l.flaw == "ignores limits"); next++ {
			b.Add(l.described(l.partitions[p][next]))
			g.Count++
		}
		if g.Count > 0 {
			if l.flaw == "skips a record between steps" && next < until {
				next++
			}
			g.Until, l.highest[p] = reel.IntPosition(next), next
			prefixes = append(prefixes, g)
		}
	}
	return prefixes, nil
}

// memoryTable is a sink that resolves and undoes.
type memoryTable struct {
	flaw  flaw
	mu    sync.Mutex
	rows  map[stepKey][]row
	marks map[stepKey]reel.Mark // the zero Mark is a tombstone
}

type stepKey struct {
	id   string
	step int64
}

func tableFixture(f flaw) func(*testing.T) reeltest.SinkFixture {
	return func(*testing.T) reeltest.SinkFixture {
		m := &memoryTable{flaw: f, rows: map[stepKey][]row{}, marks: map[stepKey]reel.Mark{}}
		return reeltest.SinkFixture{
			Open: func() reel.Sink { return m }, IDs: m.ids,
			Unstorable: &reel.Record{Value: []byte("not JSON")},
		}
	}
}

// tablesFixture takes changes, to many tables.
func tablesFixture(f flaw) func(*testing.T) reeltest.SinkFixture {
	return func(t *testing.T) reeltest.SinkFixture {
		fixture := tableFixture(f)(t)
		fixture.Changes, fixture.IDs, fixture.TableIDs = true, nil, fixture.Open().(*memoryTable).idsIn
		return fixture
	}
}

// A row is a record as it was stored.
type row struct {
	op    reel.Op
	table string
	id    int64
}

func (m *memoryTable) ids() []int64 { return m.idsIn("") }

func (m *memoryTable) idsIn(table string) (ids []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, step := range slices.SortedFunc(maps.Keys(m.rows), func(a, b stepKey) int { return int(a.step - b.step) }) {
		for _, r := range m.rows[step] {
			if r.op == reel.OpTruncate && r.table == table && m.flaw != "ignores truncates" {
				ids = nil
			}
			if r.table == table && r.op != 0 && (r.op != reel.OpDelete || m.flaw != "ignores deletes") {
				ids = slices.DeleteFunc(ids, func(id int64) bool { return id == r.id })
			}
			if r.table == table && r.op < reel.OpDelete {
				ids = append(ids, r.id)
			}
		}
	}
	return ids
}

func (m *memoryTable) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	return reel.SinkInfo{Identity: "memory"}, nil
}

func (m *memoryTable) Write(ctx context.Context, b *reel.Batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := stepKey{b.Mark.ID, b.Mark.Step}
	if _, taken := m.marks[key]; taken && m.flaw != "does not fence" {
		return errors.New("the step is settled")
	}
	var rows []row
	for i, record := range b.Records {
		var value struct{ ID int64 }
		if record.Value == nil {
			value.ID, _ = strconv.ParseInt(string(record.Key), 10, 64)
		} else if err := json.Unmarshal(record.Value, &value); err != nil {
			if m.flaw == "stores up to a reject" {
				m.rows[key] = rows
			}
			return reel.Rejects{{Index: i, Cause: err}}
		}
		if m.flaw == "writes a step to one table" {
			record.Schema = b.Records[0].Schema
		}
		rows = append(rows, row{record.Op, record.Table(), value.ID})
		if m.flaw == "changes the batch" {
			record.Value[0] = ' '
		}
	}
	if err := ctx.Err(); err != nil {
		if m.flaw == "commits rows without a marker" {
			m.rows[key] = rows
		}
		return err
	}
	if len(rows) > 0 || m.flaw != "no marker for an empty step" {
		m.marks[key] = b.Mark
	}
	if b.Mark.Replaces != 0 && m.flaw != "ignores Replaces" {
		key.step = b.Mark.Replaces
	}
	m.rows[key] = rows
	return nil
}

func (m *memoryTable) Begin(_ context.Context, epoch reel.Mark) (newest reel.Mark, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, mark := range m.marks {
		if mark.Pipeline == epoch.Pipeline && mark.Step > newest.Step && (mark.ID == epoch.ID || m.flaw != "sees only its own ID") {
			newest = mark
		}
	}
	return newest, nil
}

func (m *memoryTable) Resolve(_ context.Context, mark reel.Mark) (reel.Mark, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := stepKey{mark.ID, mark.Step}
	stored := m.marks[key]
	m.marks[key] = stored
	return stored, nil
}

func (m *memoryTable) CanUndo(context.Context, reel.Mark) error { return nil }

func (m *memoryTable) Undo(_ context.Context, mark reel.Mark, steps []int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	own := stepKey{mark.ID, mark.Step}
	if _, again := m.marks[own]; again && m.flaw == "undoes only a list's first part" {
		return nil
	}
	m.marks[own] = mark
	for key := range m.rows {
		if slices.Contains(steps, key.step) {
			m.rows[key] = slices.DeleteFunc(m.rows[key], func(r row) bool { return r.table != "b" || m.flaw != "undoes only some tables" })
		}
	}
	return nil
}
