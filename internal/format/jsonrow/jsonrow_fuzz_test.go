package jsonrow

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// FuzzMembers compares the members, in order, with the tokens of encoding/json.
func FuzzMembers(f *testing.F) {
	jsongen.Seeds(f)
	var p Parser
	f.Fuzz(func(t *testing.T, data []byte) {
		checkValid(t, data)
		members, err := p.Object(data)
		if err != nil {
			if members, err = p.Array(data); err != nil {
				return
			}
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		opening, _ := decoder.Token()
		for _, m := range members {
			if opening == json.Delim('{') {
				if name, err := decoder.Token(); name != string(m.Name) {
					t.Fatalf("the name %q should be %q, %v", m.Name, name, err)
				}
			}
			var raw json.RawMessage
			err := decoder.Decode(&raw)
			text, isString := jsongen.Read(t, raw).(string)
			if !isString {
				text = string(raw)
			}
			if err != nil || !bytes.Equal(m.Raw, raw) || string(m.Text) != text || isString != (m.Kind == String) {
				t.Fatalf("%s became %q, %v", raw, m.Value, err)
			}
		}
		if decoder.More() {
			t.Fatalf("there are more than %d members", len(members))
		}
	})
}
