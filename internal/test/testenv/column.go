package testenv

import (
	"slices"
	"testing"
)

// ExpectColumn fails the test unless a query of one column gives just these values, as text.
func ExpectColumn(t testing.TB, databaseURL, query string, want ...string) {
	t.Helper()
	rows, err := Open(t, databaseURL).QueryContext(t.Context(), query)
	must(t, query, err)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var value string
		must(t, query, rows.Scan(&value))
		got = append(got, value)
	}
	if must(t, query, rows.Err()); !slices.Equal(got, want) {
		t.Errorf("%s gives %q, want %q", query, got, want)
	}
}
