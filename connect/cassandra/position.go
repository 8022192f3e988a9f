package cassandra

import (
	"encoding/hex"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// A bound lies just after, or just before, all rows whose keys start with its values.
//
// As a position it has the key columns that its partition does not fix.
type bound struct {
	values []cell
	before bool
}

// keyOf leaves out the clustering columns that static columns alone do not have.
func keyOf(key []cell) []cell {
	if i := slices.IndexFunc(key, func(c cell) bool { return c == nil }); i >= 0 {
		return key[:i]
	}
	return key
}

func (p *partition) positionOf(key []cell) reel.Position {
	return p.spell(len(p.fixed), bound{values: keyOf(key)[len(p.fixed):]})
}

// spell writes a bound whose values are those of the key columns from first on.
func (l *layout) spell(first int, b bound) reel.Position {
	e := keyset.Envelope{Mark: keyset.Before.If(b.before)}
	for i, value := range b.values {
		e.Values = append(e.Values, spellValue(l.types[first+i], value))
	}
	return e.Position()
}

// spellValue writes a value as records have it if that gives the same bytes
// back, and else as those bytes in hexadecimal.
func spellValue(t gocql.TypeInfo, value cell) []byte {
	if text, err := newEncoder(t, false)(nil, value); err == nil && t.Type() != gocql.TypeBlob {
		if again, err := parseValue(t, string(keyset.Unquoted(text)), nil); err == nil && slices.Equal(again, value) {
			return text
		}
	}
	return []byte(`"0x` + hex.EncodeToString(value) + `"`)
}

// boundAt reads a position, and puts the partition's own key before its values.
func (p *partition) boundAt(position reel.Position) (b bound, _ error) {
	if position == "" || position == tableEnd {
		return b, nil
	}
	e, err := keyset.ParseEnvelope(position, keyset.Before)
	b = bound{values: slices.Clone(p.fixed), before: e.Mark != ""}
	n := len(b.values) + len(e.Values)
	fits := err == nil && n <= p.primaryKey && n >= p.partitionKey && (len(e.Values) > 0 || n == p.primaryKey)
	for i := 0; fits && i < len(e.Values); i++ {
		value, err := parseValue(p.types[len(b.values)], string(keyset.Unquoted(e.Values[i])), nil)
		b.values, fits = append(b.values, value), err == nil
	}
	if !fits {
		return b, reel.Permanentf("position %.200s does not fit the key (%s) of table %s: reel reset chooses another",
			position, p.names(len(p.fixed), p.primaryKey), p.name)
	}
	return b, nil
}
