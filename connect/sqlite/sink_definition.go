package sqlite

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// A definition is a CREATE TABLE, taken apart just enough to edit it and leave all else as it was written.
type definition struct {
	text    string
	opening int // where its first parenthesis stands
	// items has the words of each column and then of each constraint. What stands in
	// parentheses is one word.
	items [][]word
	// options has the words after the last parenthesis.
	options []word
}

type word struct {
	upper      string
	start, end int
}

var token = regexp.MustCompile("(?s)--[^\n]*|/\\*.*?\\*/|'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`|\\[[^\\]]*\\]|[\\w$\\x{80}-\\x{10ffff}]+|\\S")

func parseDefinition(text string) definition {
	d, depth := definition{text: text}, 0
	for _, span := range token.FindAllStringIndex(text, -1) {
		w, last := word{strings.ToUpper(text[span[0]:span[1]]), span[0], span[1]}, len(d.items)-1
		switch {
		case strings.HasPrefix(w.upper, "--"), strings.HasPrefix(w.upper, "/*"):
			continue
		case depth == 0 && w.upper == "(":
			d.opening, d.items = w.start, [][]word{nil}
		case depth == 0 && d.items != nil:
			d.options = append(d.options, w)
		case depth == 1 && w.upper == ",":
			d.items = append(d.items, nil)
		case depth == 1 && w.upper != ")":
			d.items[last] = append(d.items[last], w)
		case depth > 1:
			d.items[last][len(d.items[last])-1].end = w.end
		}
		switch w.upper {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	return d
}

func isAny(words ...string) func(word) bool {
	return func(w word) bool { return slices.Contains(words, w.upper) }
}

func (d *definition) has(keyword string) bool {
	return slices.ContainsFunc(append(slices.Concat(d.items...), d.options...), isAny(keyword))
}

var startsConstraint = isAny("CONSTRAINT", "PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS")

// altered returns the definition from its first parenthesis on, with the changes made.
func (d *definition) altered(t *sqlsink.Target, a sqlsink.Alteration) (string, error) {
	if len(d.items) < len(t.Columns) || strings.HasPrefix(d.text, "CREATE VIRTUAL") {
		return "", reel.Permanentf("table %q is no plain table: change it yourself", t.Name)
	}
	type edit struct {
		start, end int
		text       string
	}
	var edits []edit
	for i, item := range d.items {
		if i >= len(t.Columns) {
			if previous := d.items[i-1]; a.DropKey && item[0].upper == "PRIMARY" {
				edits = append(edits, edit{previous[len(previous)-1].end, item[len(item)-1].end, ""})
			}
			continue
		}
		place := slices.IndexFunc(a.Changes, func(c sqlsink.Change) bool { return c.Column.Name == t.Columns[i].Name })
		if place < 0 {
			continue
		}
		typeWords := slices.IndexFunc(item[1:], startsConstraint)
		if typeWords < 0 {
			typeWords = len(item) - 1
		}
		if name := a.Changes[place].Type; name != "" {
			edits = append(edits, edit{item[0].end, item[typeWords].end, " " + name})
		}
		for k := typeWords + 1; k+1 < len(item) && a.Changes[place].Nullable; k++ {
			if item[k].upper == "NOT" && item[k+1].upper == "NULL" { // a bare NULL is allowed, and says nothing
				edits = append(edits, edit{item[k].start, item[k+1].start, ""})
			}
		}
	}
	var body strings.Builder
	done := d.opening
	for _, e := range edits {
		body.WriteString(d.text[done:e.start] + e.text)
		done = e.end
	}
	return body.String() + d.text[done:], nil
}
