package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A query is a user's SELECT, made fit to stand after FROM.
type query struct {
	relation string
	// subject is the first table that it reads. It stands for the query in the
	// source's identity, so that the rest can be edited.
	subject string
}

// parseQuery looks only for what the server would accept in a subquery and
// paging would get wrong, or what it would refuse in words that help nobody.
func parseQuery(syntax Syntax, text string, paged bool) (*query, error) {
	tokens, err := syntax.tokens(text)
	if err != nil {
		return nil, err
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].text == ";" {
		tokens = tokens[:len(tokens)-1]
	}
	for len(tokens) == 1 && tokens[0].text == "(" {
		tokens = tokens[0].inner
	}
	has := func(words ...string) bool { return phrase(tokens, words...) >= 0 }
	limited := hasLimit(tokens)
	switch {
	case has(";"):
		return nil, errors.New("it has several statements: keep the SELECT, and move those before it to setup")
	case len(tokens) == 0 || !slices.Contains([]string{"select", "with", "values", "table", "("}, tokens[0].text):
		return nil, errors.New("it is not a SELECT: write one, or name a table with the table setting")
	case writes(tokens):
		return nil, errors.New("it writes, and a source only reads: make it a plain SELECT")
	case has("for", "update") || has("for", "share") || has("for", "no", "key") || has("for", "key") || has("lock", "in"):
		return nil, errors.New("it locks rows, which would block writers: remove its locking clause")
	case limited && paged:
		return nil, errors.New("its LIMIT, OFFSET or FETCH would choose other rows for each page: " +
			"remove it (step.records sizes the steps), or set repeat in place of cursor")
	}
	end, suffix := len(tokens), ""
	switch order := phrase(tokens, "order", "by"); {
	case order <= 0 || limited:
	case !paged:
		suffix = " LIMIT 9223372036854775807" // without one, a server may ignore a subquery's order
	case !has("distinct", "on"):
		end = order // the cursor gives the order, and this one would have each page sort all rows
	}
	return &query{relation: "(" + text[tokens[0].start:tokens[end-1].end] + suffix + ") t", subject: subject(tokens)}, nil
}

// phrase returns where the words first stand, other than as a name, or -1.
func phrase(tokens []token, words ...string) int {
	for i := range len(tokens) - len(words) + 1 {
		named := i > 0 && (tokens[i-1].text == "." || tokens[i-1].text == "as" || tokens[i-1].text == "@")
		if !named && slices.EqualFunc(tokens[i:i+len(words)], words, func(t token, word string) bool { return t.text == word }) {
			return i
		}
	}
	return -1
}

func hasLimit(tokens []token) bool {
	// OFFSET is also a name in some servers; as a clause it has a number.
	offset := phrase(tokens, "offset") + 1
	return phrase(tokens, "limit") >= 0 || phrase(tokens, "fetch", "first") >= 0 || phrase(tokens, "fetch", "next") >= 0 ||
		offset > 0 && offset < len(tokens) && strings.IndexAny(tokens[offset].text, "0123456789") == 0
}

func writes(tokens []token) bool {
	for i, t := range tokens {
		startsStatement := i == 0 || tokens[i-1].text == "("
		isCall := i+1 < len(tokens) && tokens[i+1].text == "("
		if startsStatement && (t.text == "update" || t.text == "delete") && !isCall || writes(t.inner) {
			return true
		}
	}
	return phrase(tokens, "into") >= 0
}

// subject returns the first table after FROM, in lower case and without its
// quotes and schema, seen through subqueries and WITH.
func subject(tokens []token) string {
	from := 0
	for from < len(tokens) && (tokens[from].text != "from" || from > 0 && tokens[from-1].text == "distinct") {
		from++
	}
	if from+1 < len(tokens) {
		name := firstTable(tokens[from+1:])
		for i, t := range tokens[:from] {
			if tokens[0].text == "with" && bare(t) == name {
				if body := slices.IndexFunc(tokens[i:], func(t token) bool { return t.text == "(" && subject(t.inner) != "" }); body >= 0 {
					return subject(tokens[i+body].inner)
				}
			}
		}
		return name
	} else if len(tokens) > 0 && tokens[0].text == "(" {
		return subject(tokens[0].inner)
	}
	return ""
}

func firstTable(tokens []token) string {
	for len(tokens) > 2 && tokens[1].text == "." || len(tokens) > 1 && tokens[0].text == "only" {
		tokens = tokens[1:]
		if tokens[0].text == "." {
			tokens = tokens[1:]
		}
	}
	switch {
	case len(tokens) == 0 || strings.ContainsAny(tokens[0].text, "'$"): // a literal may be a secret
		return ""
	case tokens[0].text != "(":
		return bare(tokens[0])
	case phrase(tokens[0].inner, "select") >= 0:
		return subject(tokens[0].inner)
	}
	return firstTable(tokens[0].inner)
}

func bare(t token) string { return strings.Trim(t.text, "\"`[]") }

// describe returns the query's result as a view without keys.
func (q *query) describe(ctx context.Context, d *Dialect, conn *sql.Conn) (*sqldb.Table, error) {
	t := &sqldb.Table{TableName: sqldb.TableName{Name: "query", Visible: true}, View: true, Query: true}
	if err := d.DescribeQuery(ctx, conn, q.relation, t); err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	for i, c := range t.Columns {
		if slices.ContainsFunc(t.Columns[:i], func(earlier sqldb.Column) bool { return earlier.Name == c.Name }) {
			return nil, fmt.Errorf("query: %w", RepeatedColumn(c.Name))
		}
	}
	return t, nil
}

// Writes is the error for a statement that its read-only transaction stopped.
func Writes(cause error) error {
	return reel.Permanentf("%w: a source only reads, so remove the call that writes", cause)
}

// RepeatedColumn is the error for a query that has two columns of one name.
func RepeatedColumn(name string) error {
	return reel.Permanentf("it has more than one column named %q: list its columns, and give each its own name with AS", name)
}
