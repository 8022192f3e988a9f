package kafkaheader

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reel/reel"
)

func TestStoredForms(t *testing.T) {
	definition := Define("a", &reel.Schema{Table: "t", Columns: reel.Columns{{Name: "id", Type: reel.TypeInteger}}})
	for got, want := range map[string]string{
		string(definition):  `{"written_to":"a","table":"t","columns":[{"name":"id","type":"integer"}]}`,
		Hash([]byte("abc")): "ungWv48Bz-pB", // the start of SHA-256's published example
		Reference{"ungWv48Bz-pB", DefaultCommitsTopic}.String() + " " + Reference{"ungWv48Bz-pB", "c"}.String(): "ungWv48Bz-pB ungWv48Bz-pB@c",
		string(Truncate{"X7", 3}.Key()): "reel-truncate/X7/3",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := Define("a", &reel.Schema{Table: "t", Columns: reel.Columns{{Name: "id"}}}); got != nil {
		t.Errorf("names alone are defined as %s", got)
	}
}

func TestAnyTableComesBack(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("a.%2E+ é/\x00")), 0, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		s := reel.Schema{Namespace: name.Draw(t, "namespace"), Table: name.Draw(t, "table")}
		header, err := FormatTable(&s)
		namespace, table, errBack := ParseTable(header)
		if err != nil || errBack != nil || namespace != s.Namespace || table != s.Table {
			t.Fatalf("%q became %q and %q: %v, %v", header, namespace, table, err, errBack)
		}
	})
}

func TestNativeTypeComesBackUnlessItCannotBePrinted(t *testing.T) {
	for native, want := range map[string]string{`"char"`: `"char"`, `enum('a\\b')`: `enum('a\\b')`, "int\x1b[2J": ""} {
		inner := reel.Column{Type: reel.TypeText, System: "mysql", Native: native}
		d, err := ParseDefinition(Define("a", &reel.Schema{Columns: reel.Columns{inner, {Name: "a", Type: reel.TypeArray, Element: &inner}}}))
		if err != nil || d.Columns[0].Native != want || d.Columns[1].Element.Native != want {
			t.Errorf("%q became %+v, %v", native, d, err)
		}
	}
}

func TestImpossibleDefinitions(t *testing.T) {
	for _, columns := range []string{
		`7`, `[{"type":"money"}]`, `[{"type":"text(5)"}]`, `[{"type":"integer","width":65}]`, `[{"width":-1}]`, `[{"precision":999999999}]`,
		`[{"name":"a"},{"name":"a"}]`, `[{"default":"now()"}]`, `[{"resolution":-1}]`, `[{"fields":[{"key":-1}]}]`, `[{"type":"text","element":{}}]`,
		"[" + strings.Repeat(`{"type":"array","element":`, 200) + "{}" + strings.Repeat("}", 200) + "]",
	} {
		if s, err := ParseDefinition([]byte(`{"columns":` + columns + `}`)); err == nil {
			t.Errorf("%.60s became %+v", columns, s)
		}
	}
}
