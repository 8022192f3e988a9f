package cassandra

import (
	"encoding/hex"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// A bound lies just after, or just before, all rows whose keys start with its values.
//
// As a position it has the key columns that its partition does not fix: one
// value, or an array of them. A bound before them is {"before":…}.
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
	text := l.spellValues(first, b.values)
	if b.before {
		text = `{"before":` + text + `}`
	}
	return reel.Position(text)
}

func (l *layout) spellValues(first int, values []cell) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = spellValue(l.types[first+i], value)
	}
	if len(texts) == 1 {
		return texts[0]
	}
	return "[" + strings.Join(texts, ",") + "]"
}

// spellValue writes a value as records have it if that gives the same bytes
// back, and else as those bytes in hexadecimal.
func spellValue(t gocql.TypeInfo, value cell) string {
	var parser jsonrow.Parser
	if list, err := newEncoder(t, false)([]byte("["), value); err == nil && t.Type() != gocql.TypeBlob {
		if items, err := parser.Array(append(list, ']')); err == nil {
			if again, err := parseValue(t, string(items[0].Text), nil); err == nil && slices.Equal(again, value) {
				return string(items[0].Raw)
			}
		}
	}
	return `"0x` + hex.EncodeToString(value) + `"`
}

// boundAt reads a position, and puts the partition's own key before its values.
func (p *partition) boundAt(position reel.Position) (b bound, _ error) {
	if position == "" || position == tableEnd {
		return b, nil
	}
	text, before := strings.CutPrefix(string(position), `{"before":`)
	if before {
		text = strings.TrimSuffix(text, "}")
	}
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	var parser jsonrow.Parser
	items, err := parser.Array([]byte(text))
	b = bound{values: slices.Clone(p.fixed), before: before}
	n := len(b.values) + len(items)
	fits := err == nil && n <= p.primaryKey && n >= p.partitionKey && (len(items) > 0 || n == p.primaryKey)
	for i := 0; fits && i < len(items); i++ {
		value, err := parseValue(p.types[len(b.values)], string(items[i].Text), nil)
		b.values, fits = append(b.values, value), err == nil
	}
	if !fits {
		return b, refuse("position %.200s does not fit the key (%s) of table %s: reel reset chooses another",
			position, p.names(len(p.fixed), p.primaryKey), p.name)
	}
	return b, nil
}
