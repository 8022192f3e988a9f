package keyset

import (
	"fmt"
	"testing"

	"github.com/reel/reel"
)

// Ledgers hold these spellings: none may change.
func TestEnvelopesKeepTheirSpelling(t *testing.T) {
	for position, want := range map[reel.Position]string{
		`7`:                     `"" ["7"]`,
		`[7]`:                   `"" ["7"]`,
		`[]`:                    `"" []`,
		`["a,\"]",1.50,null]`:   `"" ["a,\"]" "1.50" "null"]`,
		`{"before":""}`:         `"before" [""]`,
		`{"before":{"blob":7}}`: `"before" ["{\"blob\":7}"]`,
		`{"after":[7,8]}`:       `"after" ["7" "8"]`,
		`{"start":7}`:           `"" ["{\"start\":7}"]`,
	} {
		e, err := ParseEnvelope(position, Before, "after")
		var texts [][]byte
		for _, value := range e.Values {
			texts = append(texts, Unquoted(value))
		}
		if got := fmt.Sprintf("%q %q", e.Mark, texts); err != nil || got != want || e.Position() != position {
			t.Errorf("%s was read as %s, %v, and written as %s", position, got, err, e.Position())
		}
	}
	for _, position := range []reel.Position{``, `7,8`, `[7`, `a`, `{"before":}`, `{"before":7,"x":8}`} {
		if e, err := ParseEnvelope(position, Before); err == nil {
			t.Errorf("%s was read as %q", position, e.Values)
		}
	}
}
