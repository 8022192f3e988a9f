package csvout

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv/jsongen"
)

var (
	formula  = regexp.MustCompile(`^[-=+@]`)
	negative = regexp.MustCompile(`^-(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
)

// shown is what encoding/csv should read for a text. It drops a CR before an LF.
func shown(text string) string {
	if bare := strings.TrimSpace(text); formula.MatchString(bare) && !negative.MatchString(bare) {
		text = "'" + text
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

func FuzzRow(f *testing.F) {
	jsongen.Seeds(f)
	f.Fuzz(func(t *testing.T, value []byte) {
		var table Table
		var fields map[string]json.RawMessage
		if table.Widen(value) != nil || len(table.names) == 0 {
			return
		} else if err := json.Unmarshal(value, &fields); err != nil {
			t.Fatal(err)
		}
		text, err := table.AppendRow(table.AppendHeader(nil), value)
		lines, unreadable := csv.NewReader(bytes.NewReader(text)).ReadAll()
		if err != nil || unreadable != nil || len(lines) != 2 || len(lines[0]) != len(fields) {
			t.Fatalf("%q was read as %q: %v, %v", text, lines, err, unreadable)
		}
		for i, name := range table.names {
			want := string(fields[name])
			switch v := jsongen.Read(t, fields[name]).(type) {
			case nil:
				want = ""
			case string:
				want = v
			}
			if lines[0][i] != shown(name) || lines[1][i] != shown(want) {
				t.Fatalf("%q: %q became %q: %q", name, want, lines[0][i], lines[1][i])
			}
		}
	})
}
