// Package route fills {table} and {schema} into the name of a sink's table, topic or folder.
//
// What it fills in comes from a record, and so is data. It is never read as a pattern
// again, and each sink says which names it can take.
package route

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// The placeholders.
const (
	Table  = "{table}"
	Schema = "{schema}"
)

// ErrTooMany is the cause for a record that would be routed to one place more than [limit.Tables].
var ErrTooMany = fmt.Errorf("its table would be one more than the limit of %d for a pipeline: route the records to fewer tables", limit.Tables)

var (
	errNoTable  = errors.New("it names no table: set .table in a record transform, or give the sink one fixed name")
	errNoSchema = errors.New("its table is in no schema: leave " + Schema + " out of the sink's name")
)

// Varies reports whether a name has a placeholder.
func Varies(pattern string) bool {
	return strings.Contains(pattern, Table) || strings.Contains(pattern, Schema)
}

// Fill returns the name for the records of a schema, which may be nil. check says why
// a table's or a schema's name cannot stand there, if so. An error is a reject's cause.
func Fill(pattern string, s *reel.Schema, check func(name string) error) (string, error) {
	if s == nil {
		s = new(reel.Schema)
	}
	for _, part := range []struct {
		placeholder, name string
		missing           error
	}{{Table, s.Table, errNoTable}, {Schema, s.Namespace, errNoSchema}} {
		if !strings.Contains(pattern, part.placeholder) {
			continue
		}
		if part.name == "" {
			return "", part.missing
		}
		if err := check(part.name); err != nil {
			return "", fmt.Errorf("%.80q cannot stand for %s, as %w: set .table in a record transform", part.name, part.placeholder, err)
		}
	}
	return strings.NewReplacer(Table, s.Table, Schema, s.Namespace).Replace(pattern), nil
}
