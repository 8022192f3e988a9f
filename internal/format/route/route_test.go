package route

import (
	"errors"
	"strings"
	"testing"

	"github.com/reel/reel"
)

func TestFill(t *testing.T) {
	noDots := func(name string) error {
		if strings.Contains(name, ".") {
			return errors.New("it has a dot")
		}
		return nil
	}
	for _, c := range []struct {
		pattern      string
		schema       *reel.Schema
		name, reject string
	}{
		{"fixed.{other}", nil, "fixed.{other}", ""},
		{"{schema}.raw_{table}.{table}", &reel.Schema{Namespace: "s", Table: "t"}, "s.raw_t.t", ""},
		{"{schema}/{table}", &reel.Schema{Namespace: "{table}", Table: "{schema}"}, "{table}/{schema}", ""},
		{"{table}", &reel.Schema{Namespace: "un.used", Table: "t"}, "t", ""},
		{"{table}", nil, "", "names no table"},
		{"{schema}{table}", &reel.Schema{Table: "t"}, "", "in no schema"},
		{"{table}", &reel.Schema{Table: "a.b"}, "", `"a.b" cannot stand for {table}, as it has a dot`},
		{"{schema}", &reel.Schema{Namespace: ".."}, "", `".." cannot stand for {schema}`},
	} {
		name, err := Fill(c.pattern, c.schema, noDots)
		if name != c.name || (err == nil) != (c.reject == "") || err != nil && !strings.Contains(err.Error(), c.reject) {
			t.Errorf("%s with %+v gives %q, %v; want %q, %q", c.pattern, c.schema, name, err, c.name, c.reject)
		}
		if Varies(c.pattern) != (c.name != c.pattern) {
			t.Errorf("Varies(%q) is wrong", c.pattern)
		}
	}
}
