package schema

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/reel/reel/internal/test/testenv/jsongen"
)

func TestFormsAreWrittenWithoutAllocating(t *testing.T) {
	type writer func(dst []byte) ([]byte, error)
	cell := func(encode Encoder, text string) writer {
		data := []byte(text)
		return func(dst []byte) ([]byte, error) { return encode(dst, data) }
	}
	float := func(f float64, bits int) writer {
		return func(dst []byte) ([]byte, error) { return AppendFloat(dst, f, bits), nil }
	}
	decimal := func(digits string, scale int) writer {
		return cell(func(dst, digits []byte) ([]byte, error) { return AppendDecimal(dst, digits, scale), nil }, digits)
	}
	mapKey := func(dst, key []byte) ([]byte, error) { return AppendMapKey(dst, key), nil }
	printed := func(dst, text []byte) ([]byte, error) { return AppendPrintedTime(dst, text, "Z"), nil }
	at := time.Date(2021, 1, 1, 0, 30, 0, 120e6, time.FixedZone("", 3600))
	long := strings.Repeat("x", 100) // too long for a copy on the stack
	for want, write := range map[string]writer{
		`"` + long + `"`:                         func(dst []byte) ([]byte, error) { return AppendString(dst, long) },
		`"AP8="`:                                 cell(AppendBytes, "\x00\xff"),
		`"30313233-3435-3637-3839-616263646566"`: cell(AppendUUID, "0123456789abcdef"),
		`"a":`:                                   cell(mapKey, `"a"`),
		`"[\"a\"]":`:                             cell(mapKey, `["a"]`),
		`0.1`:                                    float(float64(float32(0.1)), 32),
		`"NaN"`:                                  float(math.NaN(), 64),
		`"Infinity"`:                             float(math.Inf(1), 64),
		`"-Infinity"`:                            float(math.Inf(-1), 32),
		`19.90`:                                  decimal("1990", 2),
		`-0.005`:                                 decimal("-5", 3),
		`0.00`:                                   decimal("0", 2),
		`500`:                                    decimal("5", -2),
		`0`:                                      decimal("0", -2),
		`7.50`:                                   cell(NumberEncoder(false), "007.50"),
		`"7.50"`:                                 cell(NumberEncoder(true), "007.50"),
		`"2021-01-01T09:30:00.12Z"`:              cell(printed, "2021-01-01 09:30:00.120"),
		`"2020-12-31T23:30:00.12Z"`:              func(dst []byte) ([]byte, error) { return AppendTimestamp(dst, at, true), nil },
		`"2020-12-31T23:30:00.12"`:               func(dst []byte) ([]byte, error) { return AppendTimestamp(dst, at, false), nil },
		`"23:30:00.12"`:                          func(dst []byte) ([]byte, error) { return AppendTime(dst, at, TimeOfDay), nil },
	} {
		got, err := []byte("["), error(nil)
		if allocations := testing.AllocsPerRun(3, func() { got, err = write(got[:1]) }); string(got) != "["+want || err != nil || allocations > 0 {
			t.Errorf("got %s, %v with %v allocations; want [%s", got, err, allocations, want)
		}
	}
}

var awkwardText = rapid.StringOfN(rapid.OneOf(rapid.RuneFrom([]rune("\"\\'/<&,{} \t\r\n\x01\x7f\u2028\ufffd😀")), rapid.Rune()), 0, 12, -1)

// damaged leaves about half of its texts whole.
func damaged(texts *rapid.Generator[string]) *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte {
		text := []byte(texts.Draw(t, "text"))
		if len(text) > 0 && rapid.Bool().Draw(t, "damage") {
			text[rapid.IntRange(0, len(text)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		}
		return text
	})
}

func TestTextAgreesWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := damaged(awkwardText).Draw(t, "cell")
		encoded, err := AppendText(nil, cell)
		if (err == nil) != utf8.Valid(cell) {
			t.Fatalf("got error %v", err)
		}
		var back string
		if err == nil && (json.Unmarshal(encoded, &back) != nil || back != string(cell)) {
			t.Fatalf("%s reads back as %q", encoded, back)
		}
	})
}

func TestEachByteIsEscapedAtEachPlace(t *testing.T) {
	for size := 1; size <= 17; size++ {
		for place := range size {
			for b := range 256 {
				text := []byte("abcdefghijklmnopq")[:size]
				text[place] = byte(b)
				got, err := AppendText(nil, text)
				if want, wantErr := AppendString(nil, string(text)); string(got) != string(want) || (err == nil) != (wantErr == nil) {
					t.Fatalf("%q is written as %s, %v; want %s, %v", text, got, err, want, wantErr)
				}
			}
		}
	}
}

func TestEmbeddedJSONAgreesWithEncodingJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := damaged(jsongen.Value(3)).Draw(t, "cell")
		var want bytes.Buffer
		valid := json.Compact(&want, cell) == nil && utf8.Valid(cell)
		for _, encode := range []Encoder{AppendJSON, AppendVerbatimJSON} {
			encoded, err := encode(nil, cell)
			if (err == nil) != valid {
				t.Fatalf("got error %v", err)
			}
			var got bytes.Buffer
			if valid && (json.Compact(&got, encoded) != nil || got.String() != want.String() || bytes.ContainsAny(encoded, "\r\n")) {
				t.Fatalf("got %s, want %s on one line", encoded, &want)
			}
		}
	})
}
