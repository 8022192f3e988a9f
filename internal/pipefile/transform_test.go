package pipefile

import (
	"strings"
	"testing"

	"github.com/reel/reel"
)

const toPrint = "name: p\nsource: {url: 'sqlite:a', table: t}\nsink: {url: 'stdout:'}\n"

func TestVarsAreJSON(t *testing.T) {
	t.Setenv("N", "17")
	t.Setenv("V", `" | error # '`)
	const vars = `vars:
  n: [1.50, -3, 1e3, 123456789012345678901234567890]
  text: ["7", "${N}", "$${N}", yes, 2021-01-01, '', "007"]
  rest: &rest {a: null, b: [true, false, [], {}], 7: x}
  again: *rest
  block: |
    12
  v: ${V}
`
	const want = `[[1.50,-3,1e3,123456789012345678901234567890],["7","17","${N}","yes","2021-01-01","","007"],` +
		`{"7":"x","a":null,"b":[true,false,[],{}]},"12\n",true]`
	const program = `[$n, $text, $again, $block, $v == "${V}"]`
	for _, transform := range []string{"transform: '" + program + "'", "transform: {record: '.value = " + program + "'}"} {
		f, err := loadText(t, toPrint+vars+transform)
		if err != nil {
			t.Fatal(err)
		}
		var out reel.Batch
		if err := f.Pipeline.Transform.Apply(t.Context(), &reel.Batch{Records: []reel.Record{{Value: []byte("1")}}}, &out); err != nil {
			t.Fatal(err)
		} else if got := string(out.Records[0].Value); got != want {
			t.Errorf("%s:\n got %s\nwant %s", transform, got, want)
		}
	}
}

func TestVarsAndRecordAreInTheRevision(t *testing.T) {
	t.Setenv("V", "x")
	seen := map[string]int{}
	for i, alike := range [][]string{
		{"transform: ."}, {"transform: {record: .}"}, {"vars: {a: 1}"}, {"vars: {a: '1'}"}, {"vars: {b: 1}"},
		{"vars: {a: {b: [x], c: 2}, d: 3}", "vars:\n  d: 3\n  a: {c: 2, b: ['${V}']}"}, {"vars: {a: {b: [y], c: 2}, d: 3}"},
	} {
		for _, text := range alike {
			f, err := loadText(t, toPrint+text)
			if err != nil {
				t.Fatal(err)
			}
			if seen[f.Pipeline.Revision] = i; len(seen) != i+1 {
				t.Fatalf("with %q there are %d revisions, want %d", text, len(seen), i+1)
			}
		}
	}
}

func TestEachQueryTakesVars(t *testing.T) {
	const kafka = "source: {url: 'kafka://localhost/a'}\n"
	for setting, text := range map[string]string{
		"source.query": "source: {url: 'cassandra://localhost/k', query: 'SELECT * FROM t WHERE a = :x'}",
		"source.setup": "source: {url: 'spark://localhost', query: 'SELECT :a', setup: 'SELECT :x', repeat: true}",
		"engine.sql":   kafka + "engine: {url: 'spark://localhost', sql: 'SELECT :x FROM step'}",
		"engine.setup": kafka + "engine: {url: 'spark://localhost', setup: 'SELECT :x'}",
	} {
		text = "name: p\nsink: {url: 'file:out'}\n" + text
		if _, err := loadText(t, "vars: {a: 1, x: \"it's\"}\n"+text); err != nil {
			t.Errorf("%s: %v", setting, err)
		}
		if _, err := loadText(t, "vars: {a: 1}\n"+text); err == nil || !strings.Contains(err.Error(), setting+": ") || !strings.Contains(err.Error(), ":x is not among") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}
