package console

import (
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// FuzzPeriod holds that the instant which a command repeats means the same when it is typed back.
func FuzzPeriod(f *testing.F) {
	for _, seed := range []string{"2026-01-09", "2026-10-25 02:30", "2026-01-09T14:05:00.123456789+02:00", "-2h", "9 Jan 2026 2:05 pm", "1969-12-31", "0001-01-01T00:00:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		since := func(text, zone string) (time.Time, error) {
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			flags.String("since", "", "")
			DeclareZone(flags)
			if err := flags.Parse([]string{"--since=" + text, "--tz=" + zone}); err != nil {
				t.Fatal(err)
			}
			since, _, err := ReadPeriod(flags, "since", "until")
			return since, err
		}
		got, err := since(text, "Europe/Berlin")
		if want, refused := time.Parse(time.RFC3339, text); refused == nil && err == nil && !got.Equal(want) {
			t.Fatalf("%q was read as %v, want %v", text, got, want)
		} else if err != nil || got.Year() > 9999 { // which an offset can lead to, and RFC 3339 cannot spell
			return
		}
		if again, err := since(ShowInstant(got), "UTC"); err != nil || !again.Equal(got) || got.Unix() < 0 {
			t.Fatalf("%q is shown as %s, which is read as %v, %v", text, ShowInstant(got), again, err)
		}
	})
}
