package sqlsink

import (
	"cmp"
	"context"
	"database/sql"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/watchdog"
)

// checkStaged has the converters judge the staged values that the server might
// alter without an error. The others, which are most, never leave the server.
func (r *Rows) checkStaged(ctx context.Context, conn *sql.Conn, stage *Stage) error {
	var fields []Field
	var selected, conditions []string
	for _, f := range stage.Fields {
		if condition := mayAlter(f); condition != "" {
			fields, selected, conditions = append(fields, f), append(selected, f.Staged), append(conditions, condition)
		}
	}
	if len(fields) == 0 {
		return nil
	}
	texts, dest := make([]sql.RawBytes, len(fields)), make([]any, len(fields))
	for i := range texts {
		dest[i] = &texts[i]
	}
	var flaw error
	var cell Cell
	var v jsonrow.Value
	query := "SELECT " + strings.Join(selected, ", ") + " FROM " + stage.Quoted + " WHERE " + strings.Join(conditions, " OR ")
	err := sqldb.Each(ctx, conn, query, nil, dest, func() {
		watchdog.Heard(ctx)
		for i := 0; i < len(texts) && flaw == nil; i++ {
			if r.text, v = r.text[:0], (jsonrow.Value{Kind: jsonrow.String, Raw: texts[i], Text: texts[i]}); texts[i] == nil {
				v.Kind = jsonrow.Null
			}
			if err := r.convert(fields[i].Column, &v, &cell); err != nil {
				flaw = reel.Permanentf("mend or filter %q in engine.sql: %w", fields[i].Name, err)
			}
		}
	})
	return cmp.Or(err, flaw)
}

// mayAlter returns a condition for the staged values that a column might alter,
// or nothing. The engine itself checks whole numbers, dates and a decimal's places.
func mayAlter(f Field) string {
	const all, enginePlaces = "1 = 1", 6
	c := f.Column
	sizes, count := schema.Sizes(cmp.Or(c.Native, c.Declared))
	switch cmp.Or(c.Element, c.Base) {
	case "oid", "xid", "xid8", "cid", "year", "float4", "float", "money", "interval", "enum", "set", "name":
		return all
	case "numeric", "double":
		if sizes[1] < 0 || c.Element != "" && count > 0 || c.Base == "double" && count > 0 {
			return all
		}
	case "char", "bpchar", "varchar":
		if count > 0 && c.Element == "" {
			return f.Staged + " LIKE '% '"
		}
	case "time", "timetz", "timestamp", "timestamptz", "datetime":
		switch {
		case f.Server == "mysql" && c.Base == "timestamp" && !c.Nullable:
			return f.Staged + " LIKE '%.%' OR " + f.Staged + " IS NULL"
		case sizes[0] < enginePlaces && (count > 0 || f.Server == "mysql"):
			return f.Staged + " LIKE '%.%'"
		}
	}
	return ""
}
