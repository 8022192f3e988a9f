package sqlsource

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// A selection is a statement that returns the cursor's values among its cells.
type selection struct {
	Statement
	places []int // for each cursor column, the cell that holds it
}

// A span says which rows a statement returns, and in what order.
type span struct {
	from, until   reel.Position
	backwards     bool
	limit, offset int
}

// selectRows selects the cursor of a span's rows and, before it, all columns if whole is set.
func (l *layout) selectRows(sp span, whole bool) (*selection, error) {
	s := &selection{Statement: Statement{dialect: l.dialect.Dialect}}
	var list, order []string
	if whole {
		for i, f := range l.fields {
			list, s.Columns = append(list, f.Select), append(s.Columns, &l.table.Columns[i])
		}
	}
	for place, i := range l.cursor {
		f := l.fields[i]
		if !slices.Contains(list, f.Place) {
			list, s.Columns = append(list, f.Place), append(s.Columns, &l.table.Columns[i])
		}
		s.places = append(s.places, slices.Index(list, f.Place))
		if sp.backwards != l.descending {
			f.Order += " DESC"
		}
		if place >= l.fixed {
			order = append(order, f.Order)
		}
	}
	where, err := l.where(&s.Statement, sp)
	s.SQL = "SELECT " + strings.Join(list, ", ") + " FROM " + l.relation + where
	if order != nil {
		s.SQL += " ORDER BY " + strings.Join(order, ", ") + sp.limitClause()
	}
	return s, err
}

func (sp span) limitClause() string {
	if sp.limit == 0 {
		return ""
	}
	return fmt.Sprintf(" LIMIT %d OFFSET %d", sp.limit, sp.offset)
}

// nullable returns the expressions of those of the columns that can be NULL.
func (l *layout) nullable(columns []int) []string {
	var found []string
	for _, i := range columns {
		if c := &l.table.Columns[i]; c.Nullable || c.Unchecked {
			found = append(found, l.fields[i].Order)
		}
	}
	return found
}

func (l *layout) where(s *Statement, sp span) (string, error) {
	var conditions []string
	for _, column := range l.nullable(l.cursor) {
		conditions = append(conditions, column+" IS NOT NULL")
	}
	for _, end := range []struct {
		position reel.Position
		operator string
	}{{sp.from, "="}, {sp.from, ">"}, {sp.until, "<="}} {
		if end.position == "" || end.operator == "=" && l.fixed == 0 {
			continue
		}
		condition, err := l.compare(s, end.operator, end.position)
		if err != nil {
			return "", reel.Permanentf("position %s does not fit cursor %s: %w", end.position, strings.Join(l.cursorNames(), ", "), err)
		}
		conditions = append(conditions, condition)
	}
	if conditions == nil {
		return "", nil
	}
	return " WHERE " + strings.Join(conditions, " AND "), nil
}

var (
	justBeforeOperators = map[string]string{">": ">=", "<=": "<", "=": "="}
	descendingOperators = strings.NewReplacer("<", ">", ">", "<")
)

// compare returns the condition "cursor operator position", in the form for
// which the server seeks an index. A position with fewer values than the cursor
// has columns stands for all the rows that start with them. "=" compares the
// fixed columns, and the other operators the rest.
func (l *layout) compare(s *Statement, operator string, position reel.Position) (string, error) {
	e, err := l.split(position)
	if err != nil {
		return "", err
	}
	values := e.Values
	column := func(place int) string { return l.fields[l.cursor[place]].Order }
	// Each use makes its own operand, since a placeholder may be used only once.
	operand := func(place int) string {
		text, failure := l.fields[l.cursor[place]].Operand(s, values[place])
		err = errors.Join(err, failure)
		return text
	}
	if e.Mark == keyset.Before {
		operator = justBeforeOperators[operator]
	}
	if l.descending {
		operator = descendingOperators.Replace(operator)
	}
	if l.dialect.RowValues {
		first := l.fixed
		if operator == "=" {
			first, values = 0, values[:l.fixed]
		}
		var columns, operands []string
		for place := first; place < len(values); place++ {
			columns, operands = append(columns, column(place)), append(operands, operand(place))
		}
		return "(" + strings.Join(columns, ", ") + ") " + operator + " (" + strings.Join(operands, ", ") + ")", err
	}
	var text string
	last := len(values) - 1
	for place := range last {
		text += fmt.Sprintf("(%s %s %s OR %[1]s = %[4]s AND ", column(place), operator[:1], operand(place), operand(place))
	}
	text += column(last) + " " + operator + " " + operand(last) + strings.Repeat(")", last)
	return text, err
}

// position spells the cursor's cells.
func (l *layout) position(cells [][]byte) (_ reel.Position, err error) {
	values := make([][]byte, len(l.cursor))
	for place, i := range l.cursor {
		if values[place], err = l.fields[i].Position(nil, cells[place]); err != nil {
			return "", reel.Permanentf("cursor %q: %w", l.columns[i].Name, err)
		}
	}
	return l.join(values), nil
}

// join returns the position after the rows that start with these values.
func (l *layout) join(values [][]byte) reel.Position {
	return keyset.Envelope{Values: values, Array: len(l.cursor) > 1}.Position()
}

// split takes apart a position, which has at least one value.
func (l *layout) split(position reel.Position) (keyset.Envelope, error) {
	e, err := keyset.ParseEnvelope(position, keyset.Before)
	if err == nil && (len(e.Values) == 0 || len(e.Values) > len(l.cursor)) {
		return keyset.Envelope{}, fmt.Errorf("it has %d values", len(e.Values))
	}
	return e, err
}
