// Package example is the connector of docs/contributing/connector.md: a source and an
// exactly-once sink, for a store that lives in memory.
package example

import (
	"sync"

	"github.com/reel/reel"
)

// A Store stands for a server that keeps a list of values. Holding mu stands for
// one of its transactions.
type Store struct {
	Name string

	mu     sync.Mutex
	values []string
	marks  map[stepKey]reel.Mark // the zero Mark is an abort marker
}

type stepKey struct {
	id   string
	step int64
}

// NewStore returns an empty store.
func NewStore(name string) *Store { return &Store{Name: name, marks: map[stepKey]reel.Mark{}} }

// Append adds values at the end.
func (s *Store) Append(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = append(s.values, values...)
}

// Values returns what the store holds now. The caller must not change it.
func (s *Store) Values() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values
}
