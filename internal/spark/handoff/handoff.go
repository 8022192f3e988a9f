// Package handoff describes a step's ranges to a program that reads them itself:
// Spark under `engine:`, or the job behind `reel feed --ranges`.
package handoff

import (
	"context"

	"github.com/reel/reel"
)

// The formats of a [Reading].
const (
	Kafka = "kafka" // Spark's Kafka source, with Options, and then Filter
	JDBC  = "jdbc"  // Spark's JDBC source, with Options, and one task for each predicate
	SQL   = "sql"   // Spark SQL: Setup, and then the rows of Query that meet a predicate
)

// A Reading says, in Spark's terms, how to read exactly the records of some ranges.
// Its JSON is part of the protocol of `reel feed`.
type Reading struct {
	Format  string            `json:"format"`
	Options map[string]string `json:"options,omitempty"`
	// Filter is a condition in Spark SQL that keeps a truncate from passing for a record.
	Filter string `json:"filter,omitempty"`
	// Query is a whole SELECT, in the source's own SQL, without the ranges.
	Query string `json:"query,omitempty"`
	// Predicates are conditions on Query's rows, which they call t, with their values
	// written out. Each row of the ranges meets exactly one, and no other row meets any.
	Predicates []string `json:"predicates,omitempty"`

	// Secrets are further options, and Setup has statements, which may hold a
	// password. They go to Spark and nowhere else.
	Secrets map[string]string `json:"-"`
	Setup   []string          `json:"-"`
}

// A Locator tells how another program can read a source's ranges, as about the
// given number of tasks. No ranges give a reading of no record, which tells
// the columns. It may be called beside the source's other methods.
type Locator func(ctx context.Context, ranges []reel.Range, tasks int) (Reading, error)

// A Query is a source whose ranges are conditions on the rows of a query.
type Query interface {
	reel.Source
	// Locate is a [Locator] that leaves out how to connect.
	Locate(ctx context.Context, ranges []reel.Range, tasks int) (Reading, error)
}
