package spark

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// partitionName is that of the source's one partition.
const partitionName = "query"

// A query is the user's, with the session that answers it.
type query struct {
	session *sparkconn.Session
	options SourceOptions
}

// enclosed is the query in parentheses, where Spark takes no statement that
// changes anything. Its lines keep their numbers, and it may end in a comment.
func (q *query) enclosed() string { return "(" + q.options.Query + "\n)" }

// refresh has Spark list the query's files again, which it otherwise does once in a session.
func (q *query) refresh(ctx context.Context) error {
	return q.blame(q.session.Refresh(ctx, q.enclosed()), q.enclosed())
}

// ask runs a statement that has the query within it.
func (q *query) ask(ctx context.Context, statement string, each func(*sparkconn.Row) error) error {
	return q.blame(q.session.Query(ctx, sparkconn.SQL(statement), each), statement)
}

// blame makes the position in a statement's error count from the start of the user's query.
func (q *query) blame(err error, statement string) error {
	before, _, _ := strings.Cut(statement, q.enclosed())
	return sparkconn.Unindent(err, utf8.RuneCountInString(before+"("))
}

// A layout is a query's columns as they were last seen, and the parts that they play.
type layout struct {
	*query
	columns []reel.Column
	// names are those of the columns, and quoted has them as SQL does.
	names, quoted []string
	// cursor, key and time are places among the columns; time is -1 if there is none.
	cursor, key []int
	time        int
}

// timeTypes are those that a record's time can be read from.
var timeTypes = []reel.ColumnType{reel.TypeTimestampTZ, reel.TypeTimestamp, reel.TypeDate, reel.TypeText, reel.TypeTime, reel.TypeInteger}

func (q *query) describe(ctx context.Context) (*layout, error) {
	columns, err := q.session.Columns(ctx, sparkconn.SQL(q.enclosed()))
	if err != nil {
		return nil, q.blame(err, q.enclosed())
	}
	l, named := &layout{query: q, columns: columns, time: -1}, map[string]bool{}
	for _, c := range columns {
		if named[strings.ToLower(c.Name)] {
			return nil, reel.Permanentf("query: has two columns named %q: leave one out, or rename it with AS", c.Name)
		}
		named[strings.ToLower(c.Name)] = true
		l.names, l.quoted = append(l.names, c.Name), append(l.quoted, sparkconn.QuoteName(c.Name))
	}
	if l.cursor, err = l.find("cursor", q.options.Cursor...); err != nil {
		return nil, err
	}
	if l.key, err = l.find("key", q.options.Key...); err != nil {
		return nil, err
	}
	for place, i := range l.key {
		l.columns[i].Key = place + 1
	}
	if q.options.Time == "" {
		return l, nil
	}
	found, err := l.find("time", q.options.Time)
	if err != nil {
		return nil, err
	}
	if l.time = found[0]; !slices.Contains(timeTypes, columns[l.time].Type) {
		return nil, reel.Permanentf("time: column %q is of type %s, which holds no time: choose another", columns[l.time].Name, columns[l.time].Native)
	}
	return l, nil
}

// find returns the places of the columns that a setting names. As in Spark, case does not matter.
func (l *layout) find(setting string, names ...string) (places []int, _ error) {
	for _, name := range names {
		i := slices.IndexFunc(l.columns, func(c reel.Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 {
			return nil, reel.Permanentf("%s: the query has no column %q; it has %.1000s", setting, name, strings.Join(l.names, ", "))
		} else if slices.Contains(places, i) {
			return nil, reel.Permanentf("%s: names column %q twice", setting, name)
		}
		places = append(places, i)
	}
	return places, nil
}
