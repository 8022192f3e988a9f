package schema

import (
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

func TestLocalTimes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	var local LocalTimes
	for _, c := range []struct{ zone, text, want string }{
		{ZoneName(berlin), "2024-07-01 12:00:00", "2024-07-01T10:00:00Z"},
		{ZoneName(berlin), "13 Jan 2024 12:00:00.25", "2024-01-13T11:00:00.25Z"},
		{ZoneName(berlin), "2024-07-01T12:00:00-01:00", "2024-07-01T13:00:00Z"},
		{ZoneName(berlin), "2024-10-27 02:30:00", "twice or not at all"},
		{ZoneName(berlin), "infinity", "infinity"},
		{ZoneName(time.FixedZone("CET", -5400)), "2024-07-01 12:00", "2024-07-01T13:30:00Z"},
		{ZoneName(nil), "2024-07-01 12:00", "2024-07-01 12:00"},
		{"Mars/Olympus", "2024-07-01 12:00", "is not known"},
	} {
		v := jsonrow.Value{Kind: jsonrow.String, Text: []byte(c.text)}
		if err := local.Resolve(&reel.Schema{Zone: c.zone}, &v); err == nil && string(v.Text) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s in %q: got %s, %v; want %s", c.text, c.zone, v.Text, err, c.want)
		}
	}
}
