package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel"
)

func decodeColumns(t *testing.T, text string) (Section, reel.Columns, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "reel.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var settings struct {
		Columns reel.Columns `yaml:"columns"`
	}
	top, err := Read(path)
	if err == nil {
		err = top.Decode(&settings)
	}
	return top, settings.Columns, err
}

func TestMappingKeepsTheFilesOrderAndNames(t *testing.T) {
	t.Setenv("KIND", "uuid")
	for _, text := range []string{
		"columns:\n  zip: &t text\n  007: decimal(12,2)\n  'a b': ${KIND}\n  true: *t\n",
		`columns: {zip: text, 007: "decimal(12,2)", "a b": "${KIND}", true: text}`,
	} {
		_, columns, err := decodeColumns(t, text)
		var got []string
		for _, c := range columns {
			got = append(got, c.Name+"="+c.TypeName())
		}
		if want := "zip=text 007=decimal(12,2) a b=uuid true=text"; err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, %v; want %s", text, got, err, want)
		}
	}
}

func TestAMappingsOrderIsInTheDigest(t *testing.T) {
	digest := func(text string) string {
		top, _, err := decodeColumns(t, text)
		if err != nil {
			t.Fatal(err)
		}
		return top.Digest()
	}
	if one := digest("columns: {a: text, b: uuid}"); one != digest("columns:\n  a: text\n  b: uuid\n") ||
		one == digest("columns: {b: uuid, a: text}") || one == digest("columns: {a: text, b: date}") {
		t.Error("the digest goes by the layout, or misses the order or a type")
	}
}

func TestMappingFaultsHaveTheirLine(t *testing.T) {
	for _, c := range []struct {
		text, words string
		line        int
	}{
		{"columns:\n  a: text\n  b: varchar\n", `columns.b: "varchar" is no type`, 3},
		{"columns: {fee: decimal(12,2)}", `put "quotes" around`, 1},
		{"columns:\n  a: text\n  b:\n", "a name has no value", 3},
		{"columns: [a, b]", "expected one `name: value` a line", 1},
		{"columns:\n  a: [text]\n", "columns.a", 2},
	} {
		_, _, err := decodeColumns(t, c.text)
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Line != c.line || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%q gives %v, want %q on line %d", c.text, err, c.words, c.line)
		}
	}
}
