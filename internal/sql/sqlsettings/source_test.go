package sqlsettings

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/sql/sqlsource"
)

func TestSourceSettingsArriveAsTyped(t *testing.T) {
	t.Setenv("ZONE", "n")
	options := func(settings string) sqlsource.Options {
		s := source{database: &Database{}}
		path := filepath.Join(t.TempDir(), "reel.yaml")
		if err := os.WriteFile(path, []byte("url: sqlite:a\n"+settings), 0o600); err != nil {
			t.Fatal(err)
		}
		top, err := config.Read(path)
		if err == nil {
			err = errors.Join(top.Decode(&s), s.check())
		}
		if err != nil {
			t.Fatal(err)
		}
		return s.options()
	}
	got := options(`query: SELECT $$a$$, $$${1}$$, j->'$.a', '$${x}' FROM t WHERE zone = '${ZONE}'
cursor: [a, b, c, d]
order: desc
after: [007, 1.10, 2026-01-02 03:04:05.000001, 18446744073709551615]
setup: SET a = 1, b = 2
lag: 0s
timezone: UTC
tables: t`)
	want := sqlsource.Options{
		Query:  "SELECT $$a$$, $${1}$$, j->'$.a', '${x}' FROM t WHERE zone = 'n'",
		Cursor: []string{"a", "b", "c", "d"}, Descending: true,
		After: []string{"007", "1.10", "2026-01-02 03:04:05.000001", "18446744073709551615"},
		Setup: []string{"SET a = 1, b = 2"}, Lag: new(time.Duration), Timezone: time.UTC, Tables: []string{"t"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if got := options("table: t\nrepeat: true"); !reflect.DeepEqual(got, sqlsource.Options{Table: "t", Repeat: true}) {
		t.Errorf("got %+v", got)
	}
}
