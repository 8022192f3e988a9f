package units

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestWallTimesAroundClockChanges(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for instant, want := range map[string]string{
		"2023-10-28T23:59:00Z": "01:59 01:59",
		"2023-10-29T00:50:00Z": "02:00 02:50", // 02:10 is still to come
		"2023-10-29T01:10:00Z": "02:10 02:59", // 02:50 has been
		"2023-10-29T02:01:00Z": "03:01 03:01",
		"2023-03-26T00:59:00Z": "01:59 01:59",
		"2023-03-26T01:00:00Z": "03:00 03:00",
	} {
		at, _, _ := ParseStamp([]byte(instant))
		if got := LowestWallFrom(at.In(berlin)).Format("15:04 ") + HighestWallUntil(at.In(berlin)).Format("15:04"); got != want {
			t.Errorf("%s: got %s, want %s", instant, got, want)
		}
	}
}

func TestRepeatedAndSkippedTimesTakeTheEarlierOffsetOrAreRefused(t *testing.T) {
	for _, c := range []struct {
		zone, wall, want string
		refused          bool
	}{
		{"Europe/Berlin", "2023-10-29 01:59", "2023-10-28T23:59:00Z", false},
		{"Europe/Berlin", "2023-10-29 02:30", "2023-10-29T00:30:00Z", true},
		{"Europe/Berlin", "2023-10-29 03:00", "2023-10-29T02:00:00Z", false},
		{"Europe/Berlin", "2023-03-26 02:30", "2023-03-26T01:30:00Z", true},
		{"Europe/Berlin", "2023-03-26 03:00", "2023-03-26T01:00:00Z", false},
		{"America/New_York", "2023-11-05 01:30", "2023-11-05T05:30:00Z", true},
		{"America/New_York", "2023-03-12 02:30", "2023-03-12T07:30:00Z", true},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := ParseInstant([]byte(c.wall), zone)
		wall, _, _ := ParseStamp([]byte(c.wall))
		if strict, err := InZone(wall, zone); got.Format(time.RFC3339) != c.want || (err != nil) != c.refused || err == nil && !strict.Equal(got) {
			t.Errorf("%+v: got %v, and strictly %v, %v", c, got, strict, err)
		}
	}
}
