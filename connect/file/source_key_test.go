package file

import (
	"fmt"
	"testing"
)

func TestKeyIsInTheSchema(t *testing.T) {
	for _, c := range []struct {
		name, text string
		key        []string
		want       string
	}{
		{"a.jsonl", `{"n":1,"id":2}`, []string{"ID", "n"}, "[id n]"},
		{"a.jsonl", `{"a.b":1}`, []string{"a.b"}, "[a.b]"},
		{"a.jsonl", `{"a":{"b":1},"id":2}`, []string{"id", "a.b"}, "[]"},
		{"a.jsonl", `{"id":1}` + "\n" + `{"id":null}`, []string{"id"}, "[]"},
		{"a.csv", "name,id\nx,1", []string{"id"}, "[id]"},
	} {
		_, last := entriesOf(t, c.name, c.text+"\n", SourceOptions{Key: c.key})
		var names []string
		for _, column := range last.Schema.Columns.Key() {
			names = append(names, column.Name)
		}
		if fmt.Sprint(names) != c.want || last.Schema.Distinct {
			t.Errorf("%s has the schema %+v, want the key %s", c.text, last.Schema, c.want)
		}
	}
}
