package input

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
)

func TestLabels(t *testing.T) {
	const value = `{"id":7,"Name":"a\"b","empty":"","none":null,"a.b":1,"a":{"b":2,"c":{"at":"2021-03-04 05:06:07"}}}`
	times, err := NewTimes("", time.FixedZone("", 3600), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ key, time, want string }{
		{"", "", `"own" 0001-01-01T00:00:00Z`},
		{"id", "a.c.at", `"7" 2021-03-04T04:06:07Z`},
		{"name", "none", `"a\"b" 0001-01-01T00:00:00Z`},
		{"empty", "a.c.missing", `"" 0001-01-01T00:00:00Z`},
		{"a.b", "", `"1" 0001-01-01T00:00:00Z`},
		{"id.deeper", "", `no key`},
		{"none", "", `no key`},
		{"a.c.at missing id", "", `"[\"2021-03-04 05:06:07\",null,7]" 0001-01-01T00:00:00Z`},
		{"id", "name", `time: `},
	} {
		labels := Labels{Key: strings.Fields(c.key), Time: c.time, Times: times}
		r := reel.Record{Key: []byte("own"), Value: []byte(value)}
		err := labels.Apply(&r)
		got := fmt.Sprintf("%q %s", r.Key, r.Time.UTC().Format(time.RFC3339))
		if err != nil {
			got = err.Error()
		} else if r.Key == nil {
			got = "no key"
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("key %q, time %q: got %s, want %s", c.key, c.time, got, c.want)
		}
	}
}
