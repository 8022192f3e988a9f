package compat

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// column returns the last column of a query's rows.
func (w *world) column(format string, args ...any) (cells []string) {
	w.t.Helper()
	rows, err := w.admin.Query(fmt.Sprintf(format, args...))
	must(w.t, err)
	defer rows.Close()
	names, err := rows.Columns()
	must(w.t, err)
	var cell string
	into := make([]any, len(names))
	for i := range into {
		into[i] = &cell
	}
	for rows.Next() {
		must(w.t, rows.Scan(into...))
		cells = append(cells, cell)
	}
	must(w.t, rows.Err())
	return cells
}

// inserts returns a table's rows, given an expression that spells one in SQL.
func (w *world) inserts(table, row string) (statements []string) {
	for _, values := range w.column("SELECT %s FROM %s", row, table) {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES (%s)", table, values))
	}
	return statements
}

func script(statements []string) string { return strings.Join(append(statements, ""), ";\n") }

func (w *world) dumpSQLite() string {
	const own = "FROM sqlite_master WHERE name NOT LIKE 'sqlite%%'"
	statements := w.column("SELECT sql " + own + " ORDER BY tbl_name, type DESC, name")
	for _, table := range w.column("SELECT name " + own + " AND type = 'table' ORDER BY name") {
		quoted := w.column(`SELECT 'quote("' || name || '")' FROM pragma_table_info('%s')`, table)
		statements = append(statements, w.inserts(table, strings.Join(quoted, " || ', ' || "))...)
	}
	return script(statements)
}

func (w *world) dumpMySQL() string {
	var schema, rows []string
	for _, table := range w.column("SHOW TABLES") {
		schema = append(schema, w.column("SHOW CREATE TABLE %s", table)...)
		quoted := w.column("SELECT CONCAT('QUOTE(`', column_name, '`)') FROM information_schema.columns "+
			"WHERE table_schema = DATABASE() AND table_name = '%s' ORDER BY ordinal_position", table)
		rows = append(rows, w.inserts(table, "CONCAT_WS(', ', "+strings.Join(quoted, ", ")+")")...)
	}
	return script(append(schema, rows...))
}

// psqlOnly matches the lines of a dump that are not the database's content.
var psqlOnly = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n`)

func (w *world) dumpPostgres() string {
	dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", w.url).Output()
	must(w.t, err)
	return psqlOnly.ReplaceAllString(string(dump), "")
}
