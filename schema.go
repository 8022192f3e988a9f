package reel

import (
	"encoding/json"
	"runtime"
	"sync"
	"weak"
)

// A Schema says which table a record belongs to, and what types its fields have.
// It never changes, and many records point to one. So a new pointer is a schema change.
//
// A field that it does not list is not typed, and a sink infers its type from the values.
// Its JSON is a stored format.
type Schema struct {
	// Namespace is the schema, database or keyspace that holds the table. Either may be empty.
	Namespace string  `json:"namespace,omitempty"`
	Table     string  `json:"table,omitempty"`
	Columns   Columns `json:"columns,omitempty"`
	// Distinct is true if the source expects to give each key once. Then the key can
	// be the primary key of a table that only takes inserts.
	Distinct bool `json:"distinct,omitempty"`
	// Zone is that of the times that have no offset, as in "Europe/Berlin" or "+01:00". It is
	// empty for UTC. A sink needs it to store them as instants; the values stay as they are.
	Zone string `json:"zone,omitempty"`
	// Lost, if set, says why Columns is empty though the record's writer knew them, and
	// what would mend that. A sink stops with it rather than guess a new column's type.
	Lost string `json:"lost,omitempty"`
}

// shared maps the JSON of each schema in use to a weak pointer to it.
var shared sync.Map

// Shared returns the one pointer for all schemas that equal s, and keeps its Columns.
// It is too slow to call for each record.
func (s Schema) Shared() *Schema {
	text, _ := json.Marshal(s) // it has only strings, numbers and booleans
	key, fresh := string(text), weak.Make(&s)
	for {
		known, loaded := shared.LoadOrStore(key, fresh)
		if !loaded {
			runtime.AddCleanup(&s, func(key string) { shared.CompareAndDelete(key, fresh) }, key)
			return &s
		}
		if live := known.(weak.Pointer[Schema]).Value(); live != nil {
			return live
		}
		shared.CompareAndDelete(key, known)
	}
}

// A Field is a field of a row that a transform has made.
type Field struct {
	Name string
	// From is the column whose value it holds unchanged, or nil if the value is new.
	From *Column
}

// Derive returns the shared schema of rows that a transform has made of rows of s,
// which may be nil. A field keeps the type of the column that it comes from. The key
// is kept only if all of it is passed on.
func (s *Schema) Derive(table string, fields []Field) *Schema {
	if s == nil {
		s = &Schema{}
	}
	derived := Schema{Namespace: s.Namespace, Table: table, Zone: s.Zone, Lost: s.Lost}
	passed := map[int]bool{} // the places in the key
	for _, f := range fields {
		var c Column
		if f.From != nil {
			c = *f.From
		}
		if c.Name = f.Name; passed[c.Key] {
			c.Key = 0 // a copy
		} else if c.Key > 0 {
			passed[c.Key] = true
		}
		derived.Columns = append(derived.Columns, c)
	}
	whole := len(passed) == len(s.Columns.Key())
	for i := 0; i < len(derived.Columns) && !whole; i++ {
		derived.Columns[i].Key = 0
	}
	derived.Distinct = s.Distinct && whole && table == s.Table
	return derived.Shared()
}
