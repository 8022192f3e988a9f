package sqlsource

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/reel/reel/internal/format/units"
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
		at, _, _ := units.ParseStamp([]byte(instant))
		if got := lowestWallFrom(at.In(berlin)).Format("15:04 ") + highestWallUntil(at.In(berlin)).Format("15:04"); got != want {
			t.Errorf("%s: got %s, want %s", instant, got, want)
		}
	}
}
