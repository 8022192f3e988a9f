package cassandra

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// A walk cuts a range of rows into stretches that one statement each can read.
//
// Rows are ordered by levels: the token, the partition key among those with one
// token, and each run of clustering columns that go in one direction. A statement
// can fix some levels and bound the next, so a range is the rest of its first
// row's group, the groups between, and the start of its last row's group. Only the
// server compares values, so no type or partitioner needs code here.
type walk struct {
	*partition
	// visit reads the rows that meet a condition, and says whether to go on.
	visit func(where statement) (bool, error)
}

// level walks the rows between lo and hi that meet fixed, which fixes the key
// columns before first. Bounds have values from the first key column on, or none
// if that side is open. It returns whether to go on.
func (w walk) level(ctx context.Context, first int, fixed statement, lo, hi bound) (more bool, err error) {
	if first == w.primaryKey { // the one row of a partition that has no clustering columns
		if len(lo.values) > 0 {
			return true, nil
		}
		return w.visit(fixed)
	}
	end, after, before := w.levelAt(first)
	edge := func(b bound, operator string) statement {
		if len(b.values) == 0 {
			return statement{}
		}
		return w.compare(first, operator, b.values[first:min(end, len(b.values))])
	}
	// A bound that lies inside a group is left to the next level.
	loInside, hiInside := first == 0 && len(lo.values) > 0 || len(lo.values) > end, first == 0 && len(hi.values) > 0 || len(hi.values) > end
	low, high := edge(lo, after), edge(hi, before+"=")
	if lo.before && !loInside {
		low = edge(lo, after+"=")
	}
	if hiInside && len(lo.values) > 0 {
		same := loInside && compareKeys(lo.values[first:end], hi.values[first:end]) == 0
		// A row between two values proves their order. Different bytes can be
		// equal too, as 1.0 and 1.00 are, or two keys with one token.
		trials := []statement{fixed.and(low, high)}
		if loInside {
			trials = append(trials, fixed.and(edge(lo, after+"="), edge(hi, before)), fixed.and(edge(lo, after+"="), high))
		}
		if !same {
			found, err := w.firstMet(ctx, trials)
			if found < 0 {
				return err == nil, err
			}
			same = found == 2
		}
		if same {
			return w.group(ctx, first, end, fixed, lo, lo, hi)
		}
	}
	if loInside {
		if more, err = w.group(ctx, first, end, fixed, lo, lo, bound{}); !more {
			return false, err
		}
	}
	if !hiInside {
		return w.visit(fixed.and(low, high))
	}
	if more, err = w.visit(fixed.and(low, edge(hi, before))); !more {
		return false, err
	}
	return w.group(ctx, first, end, fixed, hi, bound{}, hi)
}

// levelAt returns where the level that starts at a column ends, and the
// operators for what is read later and earlier.
func (w walk) levelAt(first int) (end int, after, before string) {
	if first == 0 {
		return w.partitionKey, ">", "<"
	}
	descending := w.columns[first].descending
	for end = first; end < w.primaryKey && w.columns[end].descending == descending; {
		end++
	}
	if descending != w.reversed {
		return end, "<", ">"
	}
	return end, ">", "<"
}

// firstMet returns the place of the first condition that a row meets, or -1.
func (w walk) firstMet(ctx context.Context, conditions []statement) (int, error) {
	for i, where := range conditions {
		if row, err := w.first(ctx, where, ""); err != nil {
			return -1, err
		} else if row != nil {
			return i, nil
		}
	}
	return -1, nil
}

// group walks the rows between lo and hi that are equal to at on one level.
func (w walk) group(ctx context.Context, first, end int, fixed statement, at, lo, hi bound) (more bool, err error) {
	if first > 0 {
		return w.level(ctx, end, fixed.and(w.equal(first, at.values[first:end])), lo, hi)
	}
	var keys [][]cell
	distinct := "SELECT DISTINCT" + w.selectCells(end)[len("SELECT"):]
	if _, err := w.rows(ctx, w.sentence(distinct, w.compare(0, "=", at.values[:end]), "", math.MaxInt32), func(_ []gocql.TypeInfo, key []cell) bool {
		keys = append(keys, slices.Clone(key))
		return true
	}); err != nil {
		return false, err
	}
	for _, key := range keys {
		var within [2]bound
		outside := false
		for side, b := range [2]bound{lo, hi} {
			if len(b.values) == 0 {
				continue
			}
			// A bound with no clustering values lies after its whole partition.
			order := compareKeys(key, b.values[:end])
			if order == 0 && len(b.values) > end {
				within[side] = b
			} else if side == 0 && order <= 0 || side == 1 && order > 0 {
				outside = true
			}
		}
		if outside {
			continue
		}
		if more, err = w.level(ctx, end, w.equal(0, key), within[0], within[1]); !more {
			return false, err
		}
	}
	return true, nil
}

// compareKeys orders partitions with one token as the server does: by their keys'
// bytes, in which each part of a composite key follows its length.
func compareKeys(a, b []cell) int {
	if len(a) == 1 {
		return bytes.Compare(a[0], b[0])
	}
	return slices.CompareFunc(a, b, func(x, y cell) int { return cmp.Or(len(x)-len(y), bytes.Compare(x, y)) })
}
