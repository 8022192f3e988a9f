package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
)

// undeclared tells of the columns that reel has made text and that [Options.Columns] gives
// another type. The run goes on, since the redo that mends their stray values must be able to write.
func (w *tableWriter) undeclared(ctx context.Context, conn *sql.Conn) (warnings []string, _ error) {
	t := w.target
	var columns, ddl []string
	var a Alteration // one for all, as a statement may repeat the whole table's definition
	for _, c := range t.columns {
		if c.declaration == nil || !c.note.Made || c.note.Column.Type != reel.TypeText || c.declaration.Type == reel.TypeText {
			continue
		}
		p, to := t.newPlan(), c.note.Column.As(c.declaration.Column)
		typeName := p.spell(to)
		if typeName == p.spell(c.note.Column) {
			continue
		}
		column := fmt.Sprintf("column %q of table %q stays text, though columns declares %s", c.Name, t.Name, c.declaration.TypeName())
		first, castable := t.beforeCast(c, to.Type)
		if !castable {
			warnings = append(warnings, column+": change its type yourself")
			continue
		}
		columns, ddl = append(columns, column), append(ddl, first...)
		a.Changes = append(a.Changes, Change{Column: c, From: c.note.Column, To: to.Column, Type: typeName})
	}
	if columns == nil {
		return warnings, nil
	}
	alter, err := w.dialect.Alter(ctx, conn, t, a)
	if err != nil {
		return nil, err
	}
	return append(warnings, fmt.Sprintf("%s. Mend the rows whose values do not fit, and run: %s",
		strings.Join(columns, "; "), strings.Join(slices.Concat(ddl, alter), "; "))), nil
}

// beforeCast returns what turns reel's spelling of a type's values into one that the server
// reads as that type, and whether there is such a thing.
func (t *Target) beforeCast(c *Column, to reel.ColumnType) (statements []string, castable bool) {
	var update string
	switch to {
	case reel.TypeInteger, reel.TypeDecimal, reel.TypeFloat, reel.TypeDate:
		return nil, true
	case reel.TypeBoolean:
		update = "%[2]s = CASE %[2]s WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE %[2]s END"
	case reel.TypeTimestamp, reel.TypeTimestampTZ:
		update = "%[2]s = REPLACE(REPLACE(%[2]s, 'T', ' '), 'Z', '') WHERE %[2]s LIKE '____-__-__T%%'"
	default:
		return nil, false
	}
	if t.system == "postgres" {
		return nil, true
	}
	return []string{fmt.Sprintf("UPDATE %[1]s SET "+update, t.Quoted, c.Quoted)}, true
}

// warnUndeclared logs once what [tableWriter.undeclared] finds. A description does not
// know every routed table, and a redo does not log it.
func (w *tableWriter) warnUndeclared(ctx context.Context, conn *sql.Conn) error {
	if w.warned {
		return nil
	}
	warnings, err := w.undeclared(ctx, conn)
	for _, text := range warnings {
		reel.Warn(ctx, text)
	}
	w.warned = len(warnings) > 0
	return err
}
