package jsonrow

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

const sample = `{"id":1234567,"at":"2026-01-02T03:04:05.123456Z","k\u0069nd":"a\tb\ud83d\ude00", "amount" : -19.90,"ok":true,"no":null,"doc":{"a":[1,"]"],"a":2},"e":""}`

func TestObject(t *testing.T) {
	fields, err := new(Parser).Object([]byte(" " + sample + "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range fields {
		got = append(got, string(f.Name)+string(f.Kind)+string(f.Text))
	}
	want := "id01234567|at\"2026-01-02T03:04:05.123456Z|kind\"a\tb😀|amount0-19.90|okttrue|nonnull|doc{{\"a\":[1,\"]\"],\"a\":2}|e\""
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestRefused(t *testing.T) {
	var p Parser
	for _, input := range []string{
		``, ` `, `7`, `[1]`, `null`, `{`, `{"a"}`, `{"a":1,}`, `{"a":1]`, `{"a":01}`, `{"a":1} x`, `{"a":1}{}`, `{1:2}`,
		`{"a":tru}`, `{"a":[1,}`, "{\"a\":\"\xff\"}", `{"a":"\ud800"}`, "{\"a\":\"\n\"}",
		`{"a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	} {
		if fields, err := p.Object([]byte(input)); err == nil || fields != nil {
			t.Errorf("%.40q gave %d fields and error %v", input, len(fields), err)
		}
	}
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var p Parser
	for range 20_000 {
		const alphabet = `{}[]",:\ 01e.-tn`
		input := []byte(strings.ReplaceAll(sample, `\ud83d\ude00`, ""))
		input[random.IntN(len(input))] = alphabet[random.IntN(len(alphabet))]
		before := bytes.Clone(input)
		var want map[string]json.RawMessage
		wantErr := json.Unmarshal(input, &want)
		fields, err := p.Object(input)
		if (err == nil) != (wantErr == nil) || !bytes.Equal(input, before) {
			t.Fatalf("%s: got %v, want %v; input is now %s", before, err, wantErr, input)
		}
		for _, f := range fields {
			if len(fields) == len(want) && !bytes.Equal(f.Raw, want[string(f.Name)]) {
				t.Fatalf("%s: field %s is %s", input, f.Name, f.Raw)
			}
		}
	}
}

func TestNoAllocation(t *testing.T) {
	var p Parser
	input := []byte(sample)
	if n := testing.AllocsPerRun(100, func() { _, _ = p.Object(input) }); n != 0 {
		t.Errorf("%v allocations a record", n)
	}
}

func BenchmarkObject(b *testing.B) {
	var p Parser
	input := []byte(sample)
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := p.Object(input); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkValid(b *testing.B) {
	input := []byte(`{"id":123456,"at":"2026-01-02T10:17:51.185088Z","user_id":48064,"kind":"click","amount":4234.24,` +
		`"ratio":0.3790233630803169,"ok":true,"note":"e10adc3949ba59abbe56e057f20f883e7f6ffaa6bb0b408017b622542116"}`)
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		if !Valid(input) {
			b.Fatal(Flaw(input))
		}
	}
}
