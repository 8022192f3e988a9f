package units

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 1, 9, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2026-01-09T14:05:00.12Z": "2026-01-09T14:05:00.12Z",
		"2026-01-09 14:05:00+02":  "2026-01-09T12:05:00Z",
		"2026-01-09 14:05":        "2026-01-09T13:05:00Z",
		"2026-07-09":              "2026-07-08T22:00:00Z",
		"2023-10-29 03:30":        "2023-10-29T02:30:00Z",
		"-1d2h":                   "2026-01-08T10:00:00Z",
		"2023-10-29 02:30":        "", // came twice
		"2023-03-26 02:30":        "", // never came
		"01/02/2026":              "",
		"2h":                      "",
		"-2":                      "",
	} {
		got := ""
		if at, err := ParseTime(text, now, berlin); err == nil {
			got = at.UTC().Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("ParseTime(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int{"16MiB": 16 << 20, "2 kb": 2000, "77": 77, "1,5MB": 0, "-1": 0, "lots": 0} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseSize(%q) = %d, %v", text, got, err)
		}
	}
}
