package keyset

import (
	"testing"
	"time"

	"github.com/reel/reel"
)

func TestDelayLine(t *testing.T) {
	var line DelayLine
	for _, c := range []struct {
		second     int64
		seen, want reel.Position
	}{{0, "1", ""}, {4, "2", ""}, {9, "2", ""}, {10, "3", "1"}, {13, "3", "1"}, {14, "3", "2"}, {60, "4", "3"}, {70, "4", "4"}} {
		if got := line.Pass(c.seen, time.Unix(c.second, 0), 10*time.Second); got != c.want {
			t.Errorf("at second %d: got %q, want %q", c.second, got, c.want)
		}
	}
	if got := line.Pass("5", time.Unix(71, 0), 0); got != "5" {
		t.Errorf("without a lag: got %q", got)
	}
	for i := range int64(100_000) {
		line.Pass(reel.IntPosition(i), time.Unix(100+i, 0), 24*time.Hour)
	}
	if n := len(line.sightings); n > mostSightings+1 {
		t.Errorf("it keeps %d sightings", n)
	}
}
