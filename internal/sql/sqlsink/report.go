package sqlsink

import (
	"fmt"
	"strings"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// report says in one line what a plan changes in a table that exists, and why.
func (p *plan) report() string {
	var changes []string
	types := p.types()
	for _, c := range p.columns {
		switch {
		case c.was == nil:
			changes = append(changes, fmt.Sprintf("added column %q (%s), as %s", c.name, types[c], c.whyType))
			continue
		case types[c] != "" && c.whyType == "":
			changes = append(changes, fmt.Sprintf("made column %q %s, as the key needs room", c.name, types[c]))
		case types[c] != "":
			changes = append(changes, fmt.Sprintf("made column %q %s, as %s", c.name, types[c], c.whyType))
		}
		if c.was.note.Column.NotNull && !c.note.Column.NotNull {
			changes = append(changes, fmt.Sprintf("made column %q nullable, as %s", c.name, c.whyNull))
		}
	}
	if p.layout.ownKey && !p.ownKey {
		changes = append(changes, fmt.Sprintf("dropped the primary key (%s), as a record's key is taken, missing or too long", p.t.PrimaryNames()))
	}
	return fmt.Sprintf("altered table %q: %s", p.t.Name, strings.Join(changes, "; "))
}

func fieldCause(f *jsonrow.Field) string {
	return fmt.Sprintf("field %q has the value %s", f.Name, strings.Join(strings.Fields(schema.Excerpt(f.Raw)), " "))
}
