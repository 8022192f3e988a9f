package jsonrow

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// checkValid allows one difference from encoding/json, which takes half a
// surrogate pair and bytes that are not UTF-8, and replaces them.
func checkValid(t rapid.TB, data []byte) {
	got, lenient := Valid(data), json.Valid(data) && utf8.Valid(data)
	if got != lenient && (got || !bytes.Contains(bytes.ToLower(data), []byte(`\ud`))) {
		t.Fatalf("Valid(%.300q) is %v", data, got)
	}
	_, notObject := new(Parser).Object(data)
	_, notArray := new(Parser).Array(data)
	first := jsontext.Value(data).Kind()
	if (notObject == nil) != (got && first == '{') || (notArray == nil) != (got && first == '[') {
		t.Fatalf("%.300q: %v; %v", data, notObject, notArray)
	}
}

func TestValidAfterDamage(t *testing.T) {
	values := jsongen.Value(3)
	rapid.Check(t, func(t *rapid.T) {
		data, stray := []byte(values.Draw(t, "value")), rapid.Byte().Draw(t, "stray")
		if !Valid(data) {
			t.Fatal(Flaw(data))
		}
		for i := range min(len(data), 200) {
			checkValid(t, data[:i])
			checkValid(t, slices.Concat(data[:i], data[i+1:]))
			checkValid(t, slices.Concat(data[:i], []byte{stray}, data[i:]))
		}
	})
}

func TestValidWithEveryByteInEveryPlace(t *testing.T) {
	for i := range len(sample) {
		for b := range 256 {
			data := []byte(sample)
			data[i] = byte(b)
			checkValid(t, data)
		}
	}
}

func TestValidAtTheDeepest(t *testing.T) {
	for _, depth := range []int{10_000, 10_001} {
		checkValid(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
	}
}

func TestFieldsAreThoseOfEncodingJSON(t *testing.T) {
	var p Parser
	objects := jsongen.Object(3)
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(objects.Draw(t, "object"))
		fields, err := p.Object(data)
		got, want := map[string]Value{}, map[string]Value{}
		for _, f := range fields {
			got[string(f.Name)] = f.Value
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(data, &members); err != nil {
			t.Fatal(err)
		}
		for name, raw := range members {
			v := Value{Kind(jsontext.Value(raw).Kind()), raw, raw}
			if text := ""; v.Kind == String && json.Unmarshal(raw, &text) == nil {
				v.Text = []byte(text)
			}
			want[name] = v
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
