package elastic

import (
	"strings"

	"github.com/reel/reel"
)

// schema is that of all records, if the setting is one name: that of an index, an alias
// or a data stream. For a list, a pattern or date math it is nil.
func (x *index) schema() *reel.Schema {
	if strings.ContainsAny(x.name, ",*<") || x.name == "_all" {
		return nil
	}
	return reel.Schema{Table: x.name}.Shared()
}

// A namer gives the records of one scan their schemas, which name only a table.
type namer struct {
	all     *reel.Schema
	byIndex map[string]*reel.Schema
}

func (n *namer) schemaOf(h *hit) *reel.Schema {
	if n.all != nil {
		return n.all
	}
	s := n.byIndex[string(h.index)]
	if s == nil {
		s = reel.Schema{Table: string(h.index)}.Shared()
		n.byIndex[s.Table] = s
	}
	return s
}
