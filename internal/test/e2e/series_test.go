package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/series"
)

func numbers(t *testing.T, values []string) (found []int) {
	t.Helper()
	for _, value := range values {
		var row struct{ Value int }
		must(t, json.Unmarshal([]byte(value), &row))
		found = append(found, row.Value)
	}
	return found
}

func TestSeriesTaxiByDayAndLast(t *testing.T) {
	t.Parallel()
	s := newTimeline(t)
	s.loadFile("backfill", testenv.Data(t, "nyc_taxi.csv")).exits(0)
	s.expect(sampleRows(t, "nyc_taxi.csv"))

	day, sum := numbers(t, s.read("--from", "2014-11-27", "--to", "2014-11-28")), 0
	for _, n := range day {
		sum += n
	}
	if len(day) != 48 || sum != 523_184 {
		t.Errorf("2014-11-27 has %d records that sum to %d", len(day), sum)
	}
	if last := numbers(t, s.read("--last", "3")); !slices.Equal(last, []int{27309, 26591, 26288}) {
		t.Errorf("the last three are %v", last)
	}
}

func TestSeriesMeetsInsideEqualTimes(t *testing.T) {
	t.Parallel()
	s, rows := newTimeline(t), sampleRows(t, "ec2_request_latency.csv")
	tie := slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(row, "2014-03-09 03:00:00") })
	if !rowTime(rows[tie+11]).Equal(rowTime(rows[tie])) {
		t.Fatal("the sample lacks its 12 equal times")
	}
	const parked = 2000
	recorder := s.pipe("record").send(rows[tie+4 : parked])
	s.awaitSpan(recorder.process, rows[parked-1], series.Parked)
	follower := s.follow()
	if early := s.read(); len(early) > 0 {
		t.Fatalf("%d records are in the topic before its history", len(early))
	}

	s.load("backfill", rows[:tie+8]).exits(0)
	s.awaitSpan(recorder.process, rows[parked-1], series.Covered)
	recorder.send(rows[parked:])
	expectSeen(follower, rows)
	if summary := recorder.finish(); summary.Skipped != 4 || summary.Parked != 0 {
		t.Errorf("the recorder reports %+v", summary)
	}
	s.expect(rows)
}

func TestSeriesResumesACSVWhoseColumnHasBecomeText(t *testing.T) {
	t.Parallel()
	k, now := newTopic(t, 1), time.Now().UTC().Format(time.RFC3339)
	url, path := k.settings()["url"].(string), writeFile(t, "a.csv", "at,zip\n"+now+",90210\n"+now+",n/a\n")
	run(t, "series", "backfill", url, path, "--time", "at", "--key", "zip")
	appendTo(t, path, now+",90210\n"+now+",02134\n")
	run(t, "series", "backfill", url, path, "--time", "at", "--key", "zip")
	expectText(t, strings.Join(k.values(), ""), `^[^}]*:90210}[^}]*:null}[^}]*:"90210"}[^}]*:"02134"}$`)
}

func TestSeriesClockStepsBack(t *testing.T) {
	t.Parallel()
	path, rows := testenv.Data(t, "machine_temperature.csv"), sampleRows(t, "machine_temperature.csv")
	sorted := slices.SortedStableFunc(slices.Values(rows), func(a, b string) int { return rowTime(a).Compare(rowTime(b)) })

	t.Run("stops", func(t *testing.T) {
		t.Parallel()
		s := newTimeline(t)
		s.loadFile("backfill", path).exits(1).says("machine_temperature.csv:10151:", "--reorder", "--late drop")
		s.expect(rows[:10_149])
	})
	t.Run("reorder", func(t *testing.T) {
		t.Parallel()
		s := newTimeline(t)
		s.loadFile("backfill", path, "--reorder", "1h").exits(0)
		s.expect(sorted)
	})
	t.Run("write", func(t *testing.T) {
		t.Parallel()
		s := newTimeline(t)
		s.loadFile("write", path).exits(0)
		s.expect(rows)
		// The first range ends before the step's top, so the log leaves it and comes back.
		for _, span := range [][2]string{{"2014-01-07 01:30:00", "2014-01-07 02:30:00"}, {"2014-01-07 02:30:00", "2014-01-07 03:30:00"}} {
			want := slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return row < span[0] || row >= span[1] })
			if len(want) != 18 {
				t.Fatalf("the sample has %d rows in %v", len(want), span)
			}
			expectSequence(t, fmt.Sprint(span), s.read("--from", span[0], "--to", span[1]), rowValues(want))
		}
	})
}

func TestSeriesFromDatabase(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		s := newTimeline(t)
		db.exec(`CREATE TABLE sale (value INTEGER PRIMARY KEY, day DATE, note VARCHAR(9), doc JSON, spot POINT);
			INSERT INTO sale (value, day, note) VALUES (1, '2020-01-03', NULL), (4, '2020-01-01', 'a'), (2, NULL, 'b'), (3, '2020-01-01', 'c')`)
		backfill := func(flags ...string) *process {
			return start(t, append([]string{"series", "backfill", s.url, db.url, "--time", "day", "--json"}, flags...)...)
		}
		if said := backfill("--table", "sale").exits(1).stderr.String(); !mentions(said, "is NULL in 1 row") {
			t.Errorf("the row without a time is not reported: %s", said)
		}
		db.exec(`DELETE FROM sale WHERE day IS NULL`)
		if summary := backfill("--table", "sale").exits(0).summary(); summary.Written != 3 {
			t.Errorf("the backfill after the refused one reports %+v", summary)
		}
		db.exec(`INSERT INTO sale (value, day, note) VALUES (6, '2020-01-03', NULL), (5, '2020-01-03', 'd')`)
		if summary := backfill("--query", "SELECT * FROM sale ORDER BY value DESC").exits(0).summary(); summary.Written != 2 || summary.Skipped != 3 {
			t.Errorf("the second backfill reports %+v", summary)
		}
		if got := numbers(t, s.values()); !slices.Equal(got, []int{3, 4, 1, 5, 6}) {
			t.Errorf("the topic has %v", got)
		}
	})
}
