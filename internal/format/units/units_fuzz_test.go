package units

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

var (
	amount        = regexp.MustCompile(`([0-9.]+)\s*([^0-9.]*)`)
	durationUnits = map[string]int64{"": 0, "ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9, "h": 3600e9, "d": 86400e9}
)

// near allows the error of a float, and of cutting so many fractions off.
func near(got int64, want *big.Rat, fractions int) bool {
	f, _ := want.Float64()
	off, _ := new(big.Rat).Sub(want, big.NewRat(got, 1)).Float64()
	return max(off, -off) <= float64(fractions)+max(f, -f)*1e-15
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"7d", "-1.5d2h30m", ".1d", "106751d", "106752d", "0", "1dd", "1..d", "1d1d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if plain, refused := time.ParseDuration(text); refused == nil && (err != nil || got != plain) {
			t.Fatalf("%q is %v, %v; want %v", text, got, err, plain)
		} else if err != nil {
			return
		}
		text, want := strings.TrimSpace(text), new(big.Rat)
		parts := amount.FindAllStringSubmatch(text, -1)
		for _, part := range parts {
			n, isNumber := new(big.Rat).SetString(part[1])
			unit, isUnit := durationUnits[part[2]]
			if !isNumber || !isUnit {
				t.Fatalf("%q was read as %v", text, got)
			}
			want.Add(want, n.Mul(n, big.NewRat(unit, 1)))
		}
		if text[0] == '-' {
			want.Neg(want)
		}
		if !near(int64(got), want, len(parts)) {
			t.Fatalf("%q is %d ns, want %s", text, got, want.FloatString(1))
		}
	})
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"16MiB", "1.5 kb", "1000000", "1,500MB", "8EiB", "7.9e", "-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseSize(text)
		if err != nil {
			return
		}
		part := amount.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
		want, _ := new(big.Rat).SetString(part[1])
		if prefix := strings.TrimSuffix(strings.TrimSpace(part[2]), "b"); prefix != "" {
			base := big.NewRat(1000, 1)
			if strings.HasSuffix(prefix, "i") {
				base.SetInt64(1024)
			}
			for range 1 + strings.IndexByte("kmgtpe", prefix[0]) {
				want.Mul(want, base)
			}
		}
		if !near(int64(got), want, 1) {
			t.Fatalf("%q is %d bytes, want %s", text, got, want.FloatString(1))
		}
	})
}

// FuzzDates writes an instant in one of the spellings. It may be refused as
// ambiguous, but is never read as another instant.
func FuzzDates(f *testing.F) {
	var zones []*time.Location
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kathmandu"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			f.Fatal(err)
		}
		zones = append(zones, zone)
		f.Add(uint32(1792888200), uint16(101*len(zones)), uint8(len(zones)), true) // as Berlin's clocks go back
	}
	f.Add(uint32(1792888200), uint16(0), uint8(1), false)
	f.Fuzz(func(t *testing.T, seconds uint32, choice uint16, place uint8, ordered bool) {
		s, d := spellings()[int(choice)%len(spellings())], Dates{Zone: zones[int(place)%len(zones)]}
		if ordered {
			d.Order = s.order
		}
		at := time.Unix(int64(seconds), 0).In(d.Zone)
		if s.zoned && !strings.HasSuffix(s.layout, "00") { // it has no room for every offset
			at = at.UTC()
		}
		text := at.Format(s.layout)
		got, err := d.Parse(text)
		switch {
		case err == nil && got.In(at.Location()).Format(s.layout) != text:
			t.Fatalf("%q in %v was read as %v", text, d.Zone, got)
		case err == nil && strings.Contains(s.layout, "05") && !s.shortYear && !got.Equal(at):
			t.Fatalf("%q in %v was read as %v, want %v", text, d.Zone, got, at)
		case errors.Is(err, ErrWallTime) && !s.zoned:
			_, before := at.AddDate(0, 0, -2).Zone()
			if _, after := at.AddDate(0, 0, 2).Zone(); before == after && !s.shortYear {
				t.Fatalf("the clocks of %v did not change around %q", d.Zone, text)
			}
		case err != nil && s.order == d.Order:
			t.Fatalf("%q: %v", text, err)
		}
	})
}
