package cassandra

import (
	"context"
	"math"
	"slices"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
)

// tableEnd is the position after all of a table's rows. Tokens cannot be read
// backwards, so the last row is not known before it comes.
const tableEnd reel.Position = `{"end":true}`

// A partition is a [keyset.Partition]: one of Cassandra's, or a whole table.
type partition struct {
	*layout
	label string
	// fixed is the partition key, or nil for the whole table.
	fixed []cell
	// reversed is set if rows are read against their clustering order.
	reversed bool
}

func (p *partition) whole() statement { return p.equal(0, p.fixed) }

// holds reports whether a row has a place in the partition's order. What stands
// for static columns without any row has one only among tokens.
func (p *partition) holds(row []cell) bool { return p.fixed == nil || row[p.primaryKey-1] != nil }

// order returns the clause that reads with the clustering order, or against it.
func (p *partition) order(against bool) string {
	if !against || p.primaryKey == p.partitionKey {
		return ""
	}
	lead := p.columns[p.partitionKey]
	if lead.descending {
		return " ORDER BY " + quote(lead.name) + " ASC"
	}
	return " ORDER BY " + quote(lead.name) + " DESC"
}

// first returns the primary key of the first row that meets a condition, or nil.
func (l *layout) first(ctx context.Context, where statement, order string) (key []cell, err error) {
	_, err = l.rows(ctx, l.sentence(l.selectKeys, where, order, 1), func(_ []gocql.TypeInfo, row []cell) bool {
		key = slices.Clone(row)
		return false
	})
	return key, err
}

func (p *partition) Scan(ctx context.Context, from, until reel.Position, limit int, take func(*reel.Record) bool) (reel.Position, error) {
	if from == tableEnd {
		return "", nil
	}
	lo, err := p.boundAt(from)
	if err != nil {
		return "", err
	}
	hi, err := p.boundAt(until)
	if err != nil {
		return "", err
	}
	var last []cell
	visit := func(where statement) (more bool, failure error) {
		var r *recorder
		s := p.sentence(p.selectRows, where, p.order(p.reversed), min(limit, math.MaxInt32))
		s.bulk, more = true, true
		if _, err := p.rows(ctx, s, func(types []gocql.TypeInfo, row []cell) bool {
			if !p.holds(row) {
				return true
			} else if r == nil {
				r = p.newRecorder(types)
			}
			if failure = r.make(row); failure != nil {
				failure = reel.Permanentf("the row %.200s of table %s: %w", p.spell(0, bound{values: keyOf(row[:p.primaryKey])}), p.name, failure)
			}
			if more = failure == nil && take(&r.record); more {
				last, limit = append(last[:0], row[:p.primaryKey]...), limit-1
			}
			return more
		}); err != nil {
			return false, err
		}
		return more && limit > 0, failure
	}
	_, err = walk{p, visit}.level(ctx, len(p.fixed), p.whole(), lo, hi)
	if err = p.confirm(ctx, err); err != nil || last == nil {
		return "", err
	}
	return p.positionOf(last), nil
}

func (p *partition) Last(ctx context.Context, before time.Time) (reel.Position, error) {
	where, order := p.whole(), ""
	if p.fixed != nil {
		order = p.order(!p.reversed)
	}
	if !before.IsZero() {
		limit := integerCell(before.Add(time.Millisecond-1).UnixMilli(), 8)
		if p.columns[p.partitionKey].cql == "timeuuid" {
			limit = gocql.MinTimeUUID(before).Bytes()
		}
		where = where.and(p.compare(p.partitionKey, "<", []cell{limit}))
	}
	switch key, err := p.first(ctx, where, order); {
	case err != nil:
		return "", p.confirm(ctx, err)
	case key == nil || !p.holds(key):
		return "", nil
	case p.fixed == nil:
		return tableEnd, nil
	default:
		return p.positionOf(key), nil
	}
}

func (p *partition) Back(ctx context.Context, until reel.Position, n int) (reel.Position, error) {
	if p.fixed == nil { // tokens cannot be read backwards
		return "", nil
	}
	backwards, found := *p, 0
	backwards.reversed = !p.reversed
	from, err := backwards.Scan(ctx, until, "", n, func(*reel.Record) bool {
		found++
		return true
	})
	if found < n {
		from = ""
	}
	return from, err
}

func (p *partition) TimeOf(position reel.Position) (time.Time, bool) {
	b, err := p.boundAt(position)
	if err != nil || p.fixed == nil || len(b.values) == 0 || !p.hasRisingCursor() {
		return time.Time{}, false
	}
	return instant(p.types[p.partitionKey], b.values[p.partitionKey])
}

func (p *partition) Estimate(context.Context, reel.Position, reel.Position) (int64, error) {
	return -1, nil
}
