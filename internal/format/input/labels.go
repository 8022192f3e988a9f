package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

// Labels give records the key and the time that their values hold. A name is
// that of a field or, with dots, the path to a field inside others.
type Labels struct {
	// Key names the key's fields, and Time the time's. With none, a record keeps what it has.
	Key  []string
	Time string
	// Times reads the time.
	Times *Times

	outer, inner jsonrow.Parser
	key          []byte
}

// Apply sets r's key and time from its value. The key lasts until the next call.
// A field that is absent counts as null: it gives no key, and leaves the time alone.
func (l *Labels) Apply(r *reel.Record) error {
	if len(l.Key) == 0 && l.Time == "" {
		return nil
	}
	fields, err := l.outer.Object(r.Value)
	if err != nil {
		return err
	}
	return l.ApplyFields(r, fields)
}

// ApplyFields is like Apply, for a value whose fields are at hand.
func (l *Labels) ApplyFields(r *reel.Record, fields []jsonrow.Field) (err error) {
	if len(l.Key) > 0 {
		if r.Key, err = l.keyOf(fields); err != nil {
			return fmt.Errorf("key: %w", err)
		}
	}
	if l.Time == "" {
		return nil
	}
	field, err := l.find(fields, l.Time)
	if err == nil && field.Kind != jsonrow.Null {
		r.Time, err = l.Times.Read(field)
	}
	if err != nil {
		return fmt.Errorf("time: %w", err)
	}
	return nil
}

// Missing returns an error for the first of the names that has no field.
func (l *Labels) Missing(fields []jsonrow.Field) error {
	for _, name := range append([]string{l.Time}, l.Key...) {
		if field, _ := l.find(fields, name); name != "" && field == &absent {
			return missingField(fields, name)
		}
	}
	return nil
}

// TopLevelKey returns the names of the key's fields as a row spells them, or nil unless
// each is another of the row's own fields.
func (l *Labels) TopLevelKey(fields []jsonrow.Field) (names []string) {
	for _, name := range l.Key {
		field, _ := lookUp(fields, name) // a name that could be either field makes the row a reject
		if field == nil || slices.Contains(names, string(field.Name)) {
			return nil
		}
		names = append(names, string(field.Name))
	}
	return names
}

// keyOf returns the text of one field, or a JSON array of several.
func (l *Labels) keyOf(fields []jsonrow.Field) ([]byte, error) {
	l.key = l.key[:0]
	for _, name := range l.Key {
		switch field, err := l.find(fields, name); {
		case err != nil:
			return nil, err
		case len(l.Key) > 1:
			l.key = append(append(l.key, ','), field.Raw...)
		case field.Kind == jsonrow.Null:
			return nil, nil
		default:
			l.key = append(append(l.key, '['), field.Text...)
			return l.key[1:], nil // so that an empty key is not nil
		}
	}
	l.key[0] = '['
	l.key = append(l.key, ']')
	return l.key, nil
}

var absent = jsonrow.Field{Value: jsonrow.Value{Kind: jsonrow.Null, Raw: []byte("null"), Text: []byte("null")}}

// find prefers a field with dots in its name to a path. Its result lasts until its next call.
func (l *Labels) find(fields []jsonrow.Field, path string) (*jsonrow.Field, error) {
	for {
		if field, err := lookUp(fields, path); field != nil || err != nil {
			return field, err
		}
		head, rest, nested := strings.Cut(path, ".")
		if !nested {
			return &absent, nil
		}
		field, err := lookUp(fields, head)
		if field == nil || field.Kind != jsonrow.Object {
			return &absent, err
		}
		if fields, err = l.inner.Object(field.Raw); err != nil {
			return nil, err
		}
		path = rest
	}
}
