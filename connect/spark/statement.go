package spark

import (
	"fmt"
	"strings"

	"github.com/reel/reel"
)

// A span is the rows after from and up to each of until. An empty position is no limit.
type span struct {
	from  reel.Position
	until []reel.Position
}

func between(from reel.Position, until ...reel.Position) span { return span{from, until} }

// eachOfCursor writes every cursor column, followed by the suffix.
func (r *rows) eachOfCursor(suffix, separator string) string {
	return strings.Join(r.terms, suffix+separator) + suffix
}

func (r *rows) cursorList() string { return strings.Join(r.terms, ", ") }

// order is the clause that sorts with the cursor's order, or against it.
func (r *rows) order(against bool) string {
	if against != r.options.Descending {
		return " ORDER BY " + strings.Join(r.operands, " DESC, ") + " DESC"
	}
	return " ORDER BY " + strings.Join(r.operands, ", ")
}

// condition holds for the rows of a span.
func (r *rows) condition(s span) (string, error) {
	terms := []string{r.eachOfCursor(" IS NOT NULL", " AND ")}
	for i, position := range append([]reel.Position{s.from}, s.until...) {
		if position == "" {
			continue
		}
		b, err := r.boundAt(position)
		if err != nil {
			return "", err
		}
		terms = append(terms, r.beside(b, i == 0))
	}
	return strings.Join(terms, " AND "), nil
}

// beside holds for the rows after a bound, or for those up to it. It compares
// column by column, and the first one by itself too, as Spark can push only such
// comparisons down to files and servers.
func (r *rows) beside(b bound, after bool) (condition string) {
	sign := "<"
	if after != r.options.Descending {
		sign = ">"
	}
	for place := len(b.values) - 1; place >= 0; place-- {
		compared, value := r.operands[place]+" "+sign, r.kinds[place].literal(b.values[place])
		switch {
		case condition != "":
			condition = fmt.Sprintf("%[1]s= %[2]s AND (%[1]s %[2]s OR %[3]s)", compared, value, condition)
		case after == b.before:
			condition = compared + "= " + value
		default:
			condition = compared + " " + value
		}
	}
	return condition
}

func (q *query) selectFrom(list string) string {
	return "SELECT " + list + " FROM " + q.enclosed() + " t"
}

// selection selects the list from the rows of a span.
func (r *rows) selection(list string, s span) (string, error) {
	condition, err := r.condition(s)
	return r.selectFrom(list) + " WHERE " + condition, err
}
