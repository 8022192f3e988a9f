package sqlsink

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// narrowings names the columns that the plan leaves too small for some values of the
// source's. Whether such a value ever comes, only the records tell.
func (p *plan) narrowings(source reel.Columns) (warnings []string) {
	for _, from := range source {
		c, _ := p.t.match([]byte(from.Name))
		if c == nil || c.note.Made {
			continue
		}
		to := p.columns[c.place].note.Column.Column
		if from.System == "sqlite" {
			from.Precision = 0 // its sizes limit nothing
		}
		if p.t.system == "sqlite" {
			to.Precision = 0
		}
		// No size says that a column takes no sign.
		if schema.Narrower(&to, &from) || schema.Kindred(to.Type, from.Type) && unsigned(c.Declared) && !unsigned(from.Native) {
			warnings = append(warnings, fmt.Sprintf("column %q is %s here and %s at the source, so a value may not fit: widen it",
				c.Name, c.Declared, cmp.Or(from.Native, from.TypeName())))
		}
	}
	return warnings
}

func unsigned(declared string) bool { return strings.Contains(declared, " unsigned") }
