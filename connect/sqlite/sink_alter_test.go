package sqlite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestRebuildRefusesATableThatHasGainedAColumn(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := Open("sqlite:" + filepath.Join(t.TempDir(), "t.db"))
	must(err)
	defer db.Close()
	conn, err := db.Conn(t.Context())
	must(err)
	defer conn.Close()
	_, err = conn.ExecContext(t.Context(), "CREATE TABLE t (id INTEGER, PRIMARY KEY (id))")
	must(err)
	seen, err := server.Lookup(t.Context(), conn, "t")
	must(err)
	_, err = conn.ExecContext(t.Context(), "ALTER TABLE t ADD note TEXT")
	must(err)
	ddl, err := rebuild(t.Context(), conn, &sqlsink.Target{Table: seen}, sqlsink.Alteration{DropKey: true})
	if err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %q, %v", ddl, err)
	}
}
