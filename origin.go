package reel

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/reel/reel/internal/format/jsonrow"
)

// Origins returns, for each record that a transform has made of the batch, the index of
// the one that it comes from, or -1. That is the only one with its partition and offset,
// or else with its key; or else the next with its value; or else, if the transform gave
// one record for each and nothing shows another order, the one in its place.
func (b *Batch) Origins(made []Record) []int { return new(matcher).match(b.Records, made) }

// A matcher finds origins, and reuses its memory.
type matcher struct {
	read    []Record
	origins []int
	// Each index is empty until a record needs it.
	byPlace, byKey, byValue map[uint64]int
	// twins links each record to the next with its value, or to itself.
	twins  []int
	values jsonrow.Comparer
}

const noOrigin = -1

var originSeed = maphash.MakeSeed()

func (m *matcher) match(read, made []Record) []int {
	if m.byPlace == nil {
		m.byPlace, m.byKey, m.byValue = map[uint64]int{}, map[uint64]int{}, map[uint64]int{}
	}
	clear(m.byPlace)
	clear(m.byKey)
	clear(m.byValue)
	m.read, m.origins = read, m.origins[:0]
	inOrder, last := len(read) == len(made), noOrigin
	for i := range made {
		origin := m.find(&made[i], last)
		if m.origins = append(m.origins, origin); origin != noOrigin {
			inOrder, last = inOrder && origin == i, origin
		}
	}
	for i := 0; inOrder && i < len(made); i++ {
		m.origins[i] = i
	}
	return m.origins
}

func (r *Record) isPlaced() bool { return r.Partition != "" && r.Offset != NoOffset }

func (r *Record) isAt(other *Record) bool {
	return r.Offset == other.Offset && r.Partition == other.Partition
}

// find looks near the last origin first, as most transforms keep the order.
func (m *matcher) find(r *Record, last int) int {
	const nearby = 8
	for i := max(last, 0); r.isPlaced() && i < min(last+nearby, len(m.read)); i++ {
		// Rows that share a cursor's value are neighbours.
		if r.isAt(&m.read[i]) && (i == 0 || !r.isAt(&m.read[i-1])) && (i+1 == len(m.read) || !r.isAt(&m.read[i+1])) {
			return i
		}
	}
	if i := last + 1; i < len(m.read) && r.isAt(&m.read[i]) && r.Value != nil && bytes.Equal(r.Key, m.read[i].Key) && bytes.Equal(r.Value, m.read[i].Value) {
		return i
	}
	if i := m.only(m.byPlace, r, placeHash); i != noOrigin {
		return i
	}
	if i := m.only(m.byKey, r, keyHash); i != noOrigin {
		return i
	}
	return m.withValue(r)
}

// placeHash, like keyHash, is zero where there is nothing to go by.
func placeHash(r *Record) [2]uint64 {
	if !r.isPlaced() {
		return [2]uint64{}
	}
	return [2]uint64{maphash.String(originSeed, r.Partition) + uint64(r.Offset)}
}

// keyHash gives a second hash with the table, since tables have keys in common.
func keyHash(r *Record) (hashes [2]uint64) {
	if r.Key != nil {
		hashes[0] = maphash.Bytes(originSeed, r.Key)
		if table := r.Table(); table != "" {
			hashes[1] = maphash.Comparable(originSeed, [2]uint64{hashes[0], maphash.String(originSeed, table)})
		}
	}
	return hashes
}

// only returns the record that is alone in sharing a hash with r.
func (m *matcher) only(index map[uint64]int, r *Record, hashes func(*Record) [2]uint64) int {
	wanted := hashes(r)
	if wanted[0] != 0 && len(index) == 0 {
		for i := range m.read {
			for _, hash := range hashes(&m.read[i]) {
				if _, taken := index[hash]; taken {
					index[hash] = noOrigin
				} else {
					index[hash] = i
				}
			}
		}
	}
	for _, hash := range wanted {
		if i, found := index[hash]; found && hash != 0 && i != noOrigin {
			return i
		}
	}
	return noOrigin
}

func (m *matcher) withValue(r *Record) int {
	if r.Value == nil {
		return noOrigin
	}
	if len(m.byValue) == 0 {
		m.twins = slices.Grow(m.twins[:0], len(m.read))[:len(m.read)]
		for i := len(m.read) - 1; i >= 0; i-- {
			digest := m.values.Digest(m.read[i].Value)
			next, found := m.byValue[digest]
			if m.twins[i], m.byValue[digest] = i, i; found {
				m.twins[i] = next
			}
		}
	}
	digest := m.values.Digest(r.Value)
	i, found := m.byValue[digest]
	if !found {
		return noOrigin
	}
	m.byValue[digest] = m.twins[i]
	return i
}
