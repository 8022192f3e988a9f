package input

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/reel/reel/internal/format/jsonrow"
)

// Field returns the field that a user means by name: the one spelled exactly so,
// or else the one that differs only in case and in the spaces around it.
func Field(fields []jsonrow.Field, name string) (*jsonrow.Field, error) {
	field, err := lookUp(fields, name)
	if field == nil && err == nil {
		err = missingField(fields, name)
	}
	return field, err
}

// lookUp is [Field], but returns nil for a field that is not there.
func lookUp(fields []jsonrow.Field, name string) (*jsonrow.Field, error) {
	for _, exact := range [...]bool{true, false} {
		var found *jsonrow.Field
		for i := range fields {
			if f := &fields[i]; string(f.Name) == name || !exact && resembles(f.Name, name) {
				if found != nil {
					return nil, fmt.Errorf("%q could be the field %.60q or %.60q: rename one", name, found.Name, f.Name)
				}
				found = f
			}
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, nil
}

func resembles(field []byte, name string) bool {
	return strings.EqualFold(string(bytes.TrimSpace(field)), strings.TrimSpace(name))
}

func missingField(fields []jsonrow.Field, name string) error {
	const mostListed = 12
	if len(fields) == 0 {
		return fmt.Errorf("there is no field %q, nor any other", name)
	}
	var names []string
	for _, f := range fields[:min(len(fields), mostListed)] {
		names = append(names, fmt.Sprintf("%.40q", f.Name))
	}
	if len(fields) > mostListed {
		names = append(names, fmt.Sprintf("and %d more", len(fields)-mostListed))
	}
	return fmt.Errorf("there is no field %q, only %s", name, strings.Join(names, ", "))
}
