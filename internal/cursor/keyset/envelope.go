package keyset

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// An Envelope is the form that the positions of all cursors share: one value or an
// array of them, perhaps under a mark, as in 7, [7,"a"] and {"before":[7]}. How a
// value is spelled is the connector's to say. Ledgers store positions, so neither may change.
type Envelope struct {
	Mark Mark
	// Values are JSON, one for each of the cursor's leading fields.
	Values [][]byte
	// Array says that the values are in an array, even if there is only one.
	Array bool
}

// A Mark says on which side of the records with its values a position lies.
// Without one, it lies just after them.
type Mark string

// Before puts a position just before those records.
const Before Mark = "before"

// If returns m, or no mark.
func (m Mark) If(marked bool) Mark {
	if marked {
		return m
	}
	return ""
}

// On marks a position that has no mark.
func (m Mark) On(p reel.Position) reel.Position {
	if m == "" {
		return p
	}
	return reel.Position(m.opening()) + p + "}"
}

func (m Mark) opening() string { return `{"` + string(m) + `":` }

// Position writes the envelope.
func (e Envelope) Position() reel.Position {
	p := reel.Position(bytes.Join(e.Values, []byte(",")))
	if e.Array || len(e.Values) != 1 {
		p = "[" + p + "]"
	}
	return e.Mark.On(p)
}

// ParseEnvelope is the inverse of [Envelope.Position], for a connector that writes
// these marks. Any other object is a value.
func ParseEnvelope(p reel.Position, marks ...Mark) (e Envelope, _ error) {
	text := string(p)
	for _, mark := range marks {
		if inner, ok := strings.CutPrefix(string(p), mark.opening()); ok {
			e.Mark, text = mark, strings.TrimSuffix(inner, "}")
		}
	}
	if e.Array = strings.HasPrefix(text, "["); !e.Array {
		text = "[" + text + "]"
	}
	items, err := new(jsonrow.Parser).Array([]byte(text))
	if err != nil {
		return Envelope{}, err
	} else if !e.Array && len(items) != 1 {
		return Envelope{}, errors.New("it is neither one value nor an array")
	}
	for _, item := range items {
		e.Values = append(e.Values, item.Raw)
	}
	return e, nil
}

// Unquoted returns one of an envelope's values as text: a string without its quotes
// and escapes, and any other as it stands.
func Unquoted(value []byte) []byte {
	if value[0] != '"' {
		return value
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it is valid JSON
	return text
}
