package schema

import (
	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// A Cache keeps what has been worked out for each schema, so that a record costs
// the comparison of a pointer. The zero Cache is ready. It serves one goroutine at a time.
type Cache[T any] struct {
	last   *reel.Schema
	value  T
	others map[*reel.Schema]T // nil until there is a last
}

// Get returns the value for a schema, which may be nil, and calls work if it has none.
// It forgets all values when there are more than a pipeline's tables would explain.
func (c *Cache[T]) Get(s *reel.Schema, work func(*reel.Schema) T) T {
	if s == c.last && c.others != nil {
		return c.value
	}
	value, known := c.others[s]
	if !known {
		if value = work(s); c.others == nil || len(c.others) >= 4*limit.Tables {
			c.others = map[*reel.Schema]T{}
		}
		c.others[s] = value
	}
	c.last, c.value = s, value
	return value
}
