package schema

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
)

func converted(c reel.Column, text string) (string, error) {
	const earlier = "T cell" // converters append to a row's other cells
	out, err := Standard(c)([]byte(earlier), &jsonrow.Value{Kind: jsonrow.String, Text: []byte(text)})
	return strings.TrimPrefix(string(out), earlier), err
}

var (
	numeral      = regexp.MustCompile(`^-?\d+(\.\d+)?(?:[eE]([-+]?\d+))?$`)
	written      = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+|\d+,\d+)(?:[eE]([-+]?\d+))?$`)
	grouped      = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
	plainNumeral = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

// FuzzNumbers holds that a column takes a number if and only if it fits, and unchanged.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "007", "19.90", "1e3", "-12345678E-4", "0.10000000000000001", "9223372036854775808", "1e1001", "1 OR 1", "NaN",
		"+50,00", ".50", "-5.", "1,234", "0,125", "1234,567", "1,234,5", "+.5e1", "+", ".", "5,", "+-5"} {
		f.Add(seed, uint8(6), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, whole, scale uint8) {
		var exact *big.Rat
		if parts := numeral.FindStringSubmatch(text); parts != nil {
			if exponent, _ := strconv.Atoi(parts[2]); -longestExponent <= exponent && exponent <= longestExponent {
				exact, _ = new(big.Rat).SetString(text)
			}
		}
		if parts := written.FindStringSubmatch(text); exact == nil && parts != nil && !grouped.MatchString(text) && !numeral.MatchString(text) {
			if exponent, _ := strconv.Atoi(parts[1]); -longestExponent <= exponent && exponent <= longestExponent {
				exact, _ = new(big.Rat).SetString(strings.Replace(text, ",", ".", 1))
			}
		}
		check := func(c reel.Column, fits bool) {
			out, err := converted(c, text)
			if stored, _ := new(big.Rat).SetString(out); (err == nil) != fits || fits && (!plainNumeral.MatchString(out) || stored.Cmp(exact) != 0) {
				t.Fatalf("%q became %q in %+v: %v", text, out, c, err)
			}
		}
		power := func(n int) *big.Rat {
			return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
		}
		check(reel.Column{Type: reel.TypeInteger}, exact != nil && exact.IsInt())
		if !IsNonFinite([]byte(text)) {
			check(reel.Column{Type: reel.TypeDecimal, Precision: 1 + int(whole) + int(scale), Scale: int(scale)},
				exact != nil && new(big.Rat).Mul(exact, power(int(scale))).IsInt() && new(big.Rat).Abs(exact).Cmp(power(1+int(whole))) < 0)
		}
		if exact != nil && numeral.MatchString(text) {
			float, _ := exact.Float64()
			back, finite := new(big.Rat).SetString(strconv.FormatFloat(float, 'e', -1, 64))
			if want := finite && back.Cmp(exact) == 0; FitsFloat([]byte(text)) != want || want && !SpellsFloat([]byte(text)) {
				t.Fatalf("%q reads back from a float as %v", text, float)
			}
		}
	})
}

var isoTime = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:Z|([-+]\d\d)(?::?(\d\d))?)?)?$`)

// FuzzTimes compares with the instant that the text's fields add up to.
func FuzzTimes(f *testing.F) {
	for _, seed := range []string{"2021-01-31", "2021-01-31 09:30", "2021-01-31T09:30:00.123456789-0330", "0000-01-01T00:00:00+01", "2021-02-30", "now",
		"2021-01-01 10:00:00 UTC", "2021-01-01 10:00:00 PM", "31.01.2021 10:00:00.5", "01/02/2021"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := converted(reel.Column{Type: reel.TypeTimestampTZ}, text)
		if _, refused := time.Parse(time.RFC3339, text); err != nil && refused != nil {
			return
		}
		parts := isoTime.FindStringSubmatch(text)
		if parts == nil { // another spelling, which must be the instant that the setting time reads
			if at, err := (&units.Dates{Zone: time.UTC}).Parse(text); err != nil || got != at.UTC().Format("2006-01-02 15:04:05.999999999") {
				t.Fatalf("%q became %q, and not %v, %v", text, got, at, err)
			}
			return
		}
		n := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
		offset := 60*n(parts[8]) + n((parts[8] + "+")[:1]+parts[9])
		want := time.Date(n(parts[1]), time.Month(n(parts[2])), n(parts[3]), n(parts[4]), n(parts[5])-offset, n(parts[6]), n((parts[7] + "000000000")[:9]), time.UTC)
		if got != want.Format("2006-01-02 15:04:05.999999999") {
			t.Fatalf("%q became %q, %v; want %v", text, got, err, want)
		}
	})
}
