package keyset

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

const (
	// sampled is how many records a sample is meant to have. Ties and late records
	// can add to them, and one that reaches crowded is given up.
	sampled = 8
	crowded = 3 * sampled
	// mostTraits bounds the fields that a sample keeps.
	mostTraits = 4
)

// A sample knows all the records in (From, Until] by their hashes. Ledgers store
// it, so its JSON and its hashes are fixed.
type sample struct {
	From  reel.Position `json:"f,omitempty"`
	Until reel.Position `json:"u"`
	// Keys has four bytes for each record's key.
	Keys []byte `json:"k,omitempty"`
	// Traits are the fields that tell most of the records apart, and are not what
	// puts them in their places. Each has two bytes for its name, and two for its
	// value in each record.
	Traits [][]byte `json:"t,omitempty"`
	// Anchored is true if there is a record at Until.
	Anchored bool `json:"a,omitempty"`

	// records is set if the sample was not read from a witness.
	records []fingerprint
}

// A fingerprint has the hashes of a record's key, and of its fields' names and values.
type fingerprint struct {
	key           uint32
	names, values []uint16
}

func (f fingerprint) value(name uint16) (_ uint16, present bool) {
	if i := slices.Index(f.names, name); i >= 0 {
		return f.values[i], true
	}
	return 0, false
}

func shortHash(text []byte) uint16 { return uint16(crc32.ChecksumIEEE(text)) }

func (s *sample) size() int { return len(s.Keys) / 4 }

func (s *sample) valid() bool {
	return s == nil || s.Until != "" && !slices.ContainsFunc(s.Traits, func(t []byte) bool { return len(t) != 2+2*s.size() })
}

// A sampler takes the samples of a partition.
type sampler struct {
	Partition
	// placing names the fields that follow from a record's place.
	placing []string
}

// take first asks for just the records that it expects. Looking for more can cost a
// server all those whose cursors start as until does.
func (p sampler) take(ctx context.Context, from, until reel.Position, expected int) (*sample, error) {
	if _, grouped := p.Partition.(Grouped); !grouped && expected > 0 {
		if s, err := p.scan(ctx, from, until, expected); err != nil || s.Anchored || s.size() < expected {
			return s, err
		}
	}
	return p.scan(ctx, from, until, crowded)
}

func (p sampler) retake(ctx context.Context, old *sample) (*sample, error) {
	return p.take(ctx, old.From, old.Until, old.size())
}

func (p sampler) scan(ctx context.Context, from, until reel.Position, limit int) (*sample, error) {
	s := &sample{From: from, Until: until}
	var parser jsonrow.Parser
	last, err := p.Scan(ctx, from, until, limit, func(r *reel.Record) bool {
		f := fingerprint{key: crc32.ChecksumIEEE(r.Key)}
		fields, _ := parser.Object(r.Value) // what is no object has no traits
		for _, field := range fields {
			if !p.places(string(field.Name)) {
				f.names, f.values = append(f.names, shortHash(field.Name)), append(f.values, shortHash(field.Raw))
			} else if r.Key == nil {
				f.key = crc32.Update(f.key, crc32.IEEETable, field.Raw)
			}
		}
		s.records, s.Keys = append(s.records, f), binary.BigEndian.AppendUint32(s.Keys, f.key)
		return true
	})
	if s.Anchored = last == until; len(s.records) > 0 {
		s.Traits = traitsOf(s.records)
	}
	return s, err
}

// places reports whether a field is one of placing, or holds one.
func (p sampler) places(field string) bool {
	return slices.ContainsFunc(p.placing, func(name string) bool {
		outer, _, _ := strings.Cut(name, ".")
		return strings.EqualFold(name, field) || outer == field
	})
}

func traitsOf(records []fingerprint) (traits [][]byte) {
	for _, name := range records[0].names {
		trait, distinct := binary.BigEndian.AppendUint16(nil, name), []uint16(nil)
		for _, f := range records {
			v, _ := f.value(name)
			if trait = binary.BigEndian.AppendUint16(trait, v); !slices.Contains(distinct, v) {
				distinct = append(distinct, v)
			}
		}
		if len(distinct) > max(1, len(records)/2) && len(traits) < mostTraits {
			traits = append(traits, trait)
		}
	}
	return traits
}

// A comparison says what has become of a sample's stretch.
type comparison struct {
	// kept is true if some records are still the ones that they were. Otherwise
	// changed counts those that have their key and none of their traits.
	kept            bool
	changed, traits int
	// turnedUp counts the records with a new key.
	turnedUp int
}

func (c comparison) empty() bool { return !c.kept && c.changed+c.turnedUp == 0 }

// compare takes a trait as kept if half of the records that are left have it, and
// as saying nothing if its field is gone.
func (s *sample) compare(now *sample) (c comparison) {
	unmatched := make([]int, s.size())
	for i := range unmatched {
		unmatched[i] = i
	}
	same, present, left := make([]int, len(s.Traits)), make([]bool, len(s.Traits)), 0
	for _, f := range now.records {
		at := slices.IndexFunc(unmatched, func(i int) bool { return binary.BigEndian.Uint32(s.Keys[4*i:]) == f.key })
		if at < 0 {
			c.turnedUp++
			continue
		}
		for t, trait := range s.Traits {
			v, has := f.value(binary.BigEndian.Uint16(trait))
			if present[t] = present[t] || has; v == binary.BigEndian.Uint16(trait[2+2*unmatched[at]:]) {
				same[t]++
			}
		}
		unmatched, left = slices.Delete(unmatched, at, at+1), left+1
	}
	for t := range s.Traits {
		if present[t] {
			c.kept, c.traits = c.kept || 2*same[t] >= left, c.traits+1
		}
	}
	if c.kept = left > 0 && (c.kept || c.traits == 0); !c.kept {
		c.changed = left
	}
	return c
}
