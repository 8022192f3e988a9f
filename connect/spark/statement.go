package spark

import (
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// A span is the rows after from and up to each of until. An empty position is no limit.
type span struct {
	from  reel.Position
	until []reel.Position
}

func between(from reel.Position, until ...reel.Position) span { return span{from, until} }

// name is a cursor column, in rows that are called t.
func (r *rows) name(place int) string { return "t." + sparkconn.QuoteName(r.column(place).Name) }

// operand is a cursor column as it is compared and sorted.
func (r *rows) operand(place int) string { return fmt.Sprintf(r.kinds[place].operand, r.name(place)) }

// eachOfCursor writes every cursor column, followed by the suffix.
func (r *rows) eachOfCursor(suffix, separator string) string {
	terms := make([]string, len(r.cursor))
	for place := range terms {
		terms[place] = r.name(place) + suffix
	}
	return strings.Join(terms, separator)
}

func (r *rows) cursorList() string { return r.eachOfCursor("", ", ") }

// order is the clause that sorts with the cursor's order, or against it.
func (r *rows) order(against bool) string {
	terms := make([]string, len(r.cursor))
	for place := range terms {
		if terms[place] = r.operand(place); against != r.options.Descending {
			terms[place] += " DESC"
		}
	}
	return " ORDER BY " + strings.Join(terms, ", ")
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
		compared, value := r.operand(place)+" "+sign, r.kinds[place].literal(b.values[place])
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
