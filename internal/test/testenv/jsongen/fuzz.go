package jsongen

import (
	"bytes"
	"encoding/json"
	"testing"
)

// Seeds start a fuzz target off with JSON of each kind, and some text that is nearly JSON.
func Seeds(f *testing.F) {
	for _, seed := range []string{
		`{"id":1,"note":"a\tb\\c\n\"d\", é","fee":19.90,"none":null,"paid":true}`, ` { "a" : [1, {"b":[]}] , "a":-0.5e-3 } `,
		`[["a","NULL",null],["{,}","\\","\u0000"]]`, `{"\ud83d\ude00":"=1+1","":"\r\n"}`, `18446744073709551616`, `"\\N"`, `null`,
		`{"a":"\ud800"}`, "\"\xff\"", `{"a":1,}`, `[1 2]`, `{} {}`, ``,
	} {
		f.Add([]byte(seed))
	}
}

// Read returns what encoding/json makes of data, with numbers as their text.
func Read(t testing.TB, data []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil || !json.Valid(data) {
		t.Fatalf("%q is not one JSON value: %v", data, err)
	}
	return v
}
