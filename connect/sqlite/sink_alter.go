package sqlite

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func (sinkDialect) Room() schema.Room {
	return schema.Room{Unsized: true, Numeric: "NUMERIC", SecondPlaces: 9, WidensFloats: true}
}

func (sinkDialect) KeepsCase() bool { return false }

// Default leaves it to the column's affinity to make a number.
func (sinkDialect) Default(c *reel.Column, _ string, text []byte) string {
	if _, err := hex.DecodeString(string(text)); err == nil && c.Type == reel.TypeBytes {
		return "x'" + string(text) + "'"
	}
	return quoteText(string(text))
}

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (sinkDialect) Alter(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, a sqlsink.Alteration) (ddl []string, err error) {
	table := server.Quote(t.Name)
	if a.Changes != nil || a.DropKey {
		if ddl, err = rebuild(ctx, conn, t, a); err != nil {
			return nil, err
		}
	}
	if a.DropKey {
		if err := checkUnreferred(ctx, conn, t); err != nil {
			return nil, err
		}
		ddl = append(ddl, "CREATE INDEX IF NOT EXISTS "+server.Quote(t.Name+"_by_reel_key")+" ON "+table+" ("+t.PrimaryNames()+")")
	}
	for _, definition := range a.Adds {
		ddl = append(ddl, "ALTER TABLE "+table+" ADD COLUMN "+definition)
	}
	return ddl, nil
}

// checkUnreferred fails if a foreign key needs the table's primary key. SQLite would let that
// go, and then refuse every write to the referring table.
func checkUnreferred(ctx context.Context, conn *sql.Conn, t *sqlsink.Target) error {
	var child string
	found, err := sqldb.First(ctx, conn, `SELECT s.name FROM sqlite_schema s, pragma_foreign_key_list(s.name) k
		WHERE s.type = 'table' AND k."table" = ? COLLATE NOCASE AND (k."to" IS NULL OR k."to" = ? COLLATE NOCASE) LIMIT 1`, []any{t.Name, t.PrimaryKey[0]}, &child)
	if found {
		return reel.Permanentf("a record repeats or lacks the primary key, which reel cannot drop while table %q refers to it: set mode to upsert, or remove that foreign key", child)
	}
	return err
}

// rebuild follows "Making Other Kinds Of Table Schema Changes" in SQLite's manual. Its
// pragmas keep views, triggers and foreign keys pointing at the name, and so at the new table.
func rebuild(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, a sqlsink.Alteration) ([]string, error) {
	const interim = "reel_rebuilt"
	var created, kind, statement string
	var attached []string
	err := sqldb.Each(ctx, conn, "SELECT type, sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL ORDER BY rowid",
		[]any{t.Name}, []any{&kind, &statement}, func() {
			if kind == "table" {
				created = statement
			} else {
				attached = append(attached, statement)
			}
		})
	if err != nil {
		return nil, err
	}
	if err := checkUnchanged(ctx, conn, t); err != nil {
		return nil, err
	}
	definition := parseDefinition(created)
	body, err := definition.altered(t, a)
	if err != nil {
		return nil, err
	}
	var names, values []string
	// A reader may follow the rowid. It comes first, so that a column which becomes its alias overrules it.
	if !definition.has("WITHOUT") && !slices.ContainsFunc(t.Columns, func(c sqldb.Column) bool { return strings.EqualFold(c.Name, "_rowid_") }) {
		names, values = []string{"_rowid_"}, []string{"_rowid_"}
	}
	for _, c := range t.Columns {
		if c.Generated {
			continue
		}
		value := server.Quote(c.Name)
		names = append(names, value)
		if i := slices.IndexFunc(a.Changes, func(change sqlsink.Change) bool { return change.Column.Name == c.Name }); i >= 0 {
			value = converted(a.Changes[i])
		}
		values = append(values, value)
	}
	table := server.Quote(t.Name)
	ddl := []string{"PRAGMA foreign_keys = OFF", "PRAGMA legacy_alter_table = ON", "SAVEPOINT reel", "CREATE TABLE " + interim + " " + body}
	if definition.has("AUTOINCREMENT") {
		ddl = append(ddl, "INSERT INTO sqlite_sequence SELECT '"+interim+"', seq FROM sqlite_sequence WHERE name = "+quoteText(t.Name))
	}
	// Two values may become one, and the table's own ON CONFLICT could then drop a row.
	ddl = append(ddl, fmt.Sprintf("INSERT OR ABORT INTO %s (%s) SELECT %s FROM %s", interim, strings.Join(names, ", "), strings.Join(values, ", "), table),
		"DROP TABLE "+table, "ALTER TABLE "+interim+" RENAME TO "+table)
	return slices.Concat(ddl, attached, []string{"RELEASE reel", "PRAGMA legacy_alter_table = OFF"}), nil
}

// checkUnchanged fails if the table's columns are no longer the target's, which are all that a rebuild copies.
func checkUnchanged(ctx context.Context, conn *sql.Conn, t *sqlsink.Target) error {
	now := &sqldb.Table{TableName: t.TableName}
	if err := server.Describe(ctx, conn, now); err != nil {
		return err
	}
	if !slices.EqualFunc(now.Columns, t.Columns, func(a, b sqldb.Column) bool { return a.Name == b.Name }) {
		return sqlerr.Passing(fmt.Errorf("another program has just changed table %q", t.Name))
	}
	return nil
}

// converted returns a column's value for its new type. Text gets it as reel spells it.
func converted(c sqlsink.Change) string {
	// Other programs may have stored anything, and what is not in reel's own form stays as it is.
	const ownTime = "%[1]s GLOB '????-??-?? ??:??:??*' AND substr(%[1]s, 20) NOT GLOB '*[^0-9.]*'"
	value := "%[1]s"
	switch from := c.From; {
	case !strings.Contains(strings.ToUpper(c.Type), "TEXT"):
	case from.Type == reel.TypeBoolean:
		value = "CASE %[1]s WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE %[1]s END"
	case from.Type == reel.TypeTimestamp:
		value = "CASE WHEN " + ownTime + " THEN replace(%[1]s, ' ', 'T') ELSE %[1]s END"
	case from.Type == reel.TypeTimestampTZ:
		value = "CASE WHEN " + ownTime + " THEN replace(%[1]s, ' ', 'T') || 'Z' ELSE %[1]s END"
	case from.Type == reel.TypeDecimal, from.Type == reel.TypeFloat:
		value = "CASE WHEN typeof(%[1]s) <> 'real' THEN %[1]s WHEN CAST(printf('%%.15g', %[1]s) AS REAL) = %[1]s THEN printf('%%.15g', %[1]s) " +
			"ELSE printf('%%!.17g', %[1]s) END"
		if from.Padded && from.Scale > 0 && !from.Respelled {
			padded := "printf('%%." + fmt.Sprint(from.Scale) + "f', %[1]s)"
			value = "CASE WHEN typeof(%[1]s) IN ('integer', 'real') AND CAST(" + padded + " AS NUMERIC) = %[1]s THEN " + padded + " ELSE " + value + " END"
		}
	}
	return fmt.Sprintf(value, c.Column.Quoted)
}

func (sinkDialect) Respell(*sqlsink.Target, []sqlsink.Change) []string { return nil }

// Alone turns foreign keys off, which cannot be done in a transaction. With them, dropping
// a table would delete the rows that refer to it.
func (sinkDialect) Alone(ctx context.Context, conn *sql.Conn, _ string, work func() error) error {
	var keys, legacy int
	if err := conn.QueryRowContext(ctx, "SELECT * FROM pragma_foreign_keys, pragma_legacy_alter_table").Scan(&keys, &legacy); err != nil {
		return err
	}
	return sqldb.Session{
		Enter: "PRAGMA foreign_keys = OFF",
		Leave: fmt.Sprintf("PRAGMA foreign_keys = %d; PRAGMA legacy_alter_table = %d", keys, legacy),
	}.Around(ctx, conn, work)
}

const madeByReel = "/* " + sqlsink.MadeByReel + " */"

// Mark puts a comment where SQLite keeps it: between the parentheses.
func (sinkDialect) Mark(create string) string {
	opening := parseDefinition(create).opening + len("(")
	return create[:opening] + madeByReel + " " + create[opening:]
}

func (sinkDialect) Birthmark(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, _, noted string) (birthmark string, same bool, err error) {
	var created string
	err = conn.QueryRowContext(ctx, "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", t.Name).Scan(&created)
	if strings.Contains(created, madeByReel) {
		birthmark = sqlsink.MadeByReel
	}
	return birthmark, birthmark == noted, err
}
