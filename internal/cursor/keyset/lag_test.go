package keyset

import (
	"testing"
	"time"
	_ "time/tzdata"
)

// In São Paulo, 2018-11-04 began at 01:00.
func TestADateLastsItsDayWhereMidnightIsSkipped(t *testing.T) {
	zone, err := time.LoadLocation("America/Sao_Paulo")
	if err != nil {
		t.Fatal(err)
	}
	s := source{options: Options{Timezone: zone}}
	at := time.Date(2018, 11, 3, 0, 0, 0, 0, zone)
	for _, want := range []string{"2018-11-04 01:00:00", "2018-11-05 00:00:00"} {
		if at = s.closes(at); at.In(zone).Format(time.DateTime) != want {
			t.Fatalf("the day closes at %v, want %s", at.In(zone), want)
		}
	}
}
