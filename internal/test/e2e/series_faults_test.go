package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel/series"
)

var seriesSeed = flag.Uint64("series-seed", 1, "chooses when the writers of a series are killed")

// tiedRows returns rows that share their times in threes, so most cuts fall inside a tie.
func tiedRows(n int) (rows []string) {
	for i := range n {
		at := time.Date(2020, 1, 1, 0, i/3, 0, 0, time.UTC)
		rows = append(rows, fmt.Sprintf("%s,%d", at.Format(time.DateTime), i))
	}
	return rows
}

func TestSeriesSurvivesKills(t *testing.T) {
	t.Parallel()
	const rounds, stride, feedStart = 3, 1000, 4000
	random := rand.New(rand.NewPCG(*seriesSeed, 0))
	s, rows := newTimeline(t), tiedRows(feedStart+(2*rounds+1)*stride)
	// killAmid trickles rows in, so that one commit follows another, and kills at some point among them.
	killAmid := func(f fed, rows []string) {
		for i := range 1 + random.IntN(len(rows)/10-1) {
			f.send(rows[10*i : 10*i+10])
			time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		}
		f.kill()
	}
	// Each recorder gets the feed again from a little before what is known to be safe.
	safe := feedStart + 20
	record := func(kinds ...series.SpanKind) fed {
		f := s.pipe("record").send(rows[safe-10-random.IntN(10) : safe+stride])
		safe += stride
		s.awaitSpan(f.process, rows[safe-1], kinds...)
		return f
	}

	var follower *process
	for round := range rounds {
		loaded := round*stride + 500
		backfill := s.pipe("backfill").send(rows[:loaded])
		recorder := record(series.Parked)
		s.awaitSpan(backfill.process, rows[loaded-1], series.Covered)
		if follower == nil {
			follower = s.follow()
		}
		killAmid(backfill, rows[loaded:loaded+stride/2])
		killAmid(recorder, rows[safe:safe+stride/2])
	}

	// This one dies about when it joins the segments, and the next while they write straight.
	recorder := record(series.Parked)
	s.load("backfill", rows[:feedStart+100]).exits(0)
	time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
	recorder.kill()
	for range rounds - 1 {
		killAmid(record(series.Covered), rows[safe:safe+stride/2])
	}
	s.pipe("record").send(rows[safe-10:]).finish()
	s.expect(rows)
	expectSeen(follower, rows)
}

func TestSeriesOutageMakesSecondSegment(t *testing.T) {
	t.Parallel()
	s, rows := newTimeline(t), tiedRows(1000)
	recorder := s.pipe("record").send(rows[200:400])
	s.awaitSpan(recorder.process, rows[399], series.Parked)
	recorder.kill()
	recorder = s.pipe("record").send(rows[601:800])
	s.awaitSpan(recorder.process, rows[799], series.Parked)
	follower := s.follow()

	// History reaches the first segment. The second must wait for the rows of the outage.
	if summary := s.load("backfill", rows[:250]).summary(); summary.Gap == nil || !summary.Gap.To.Equal(rowTime(rows[601])) {
		t.Errorf("the backfill does not report the outage: %+v", summary)
	}
	s.awaitSpan(recorder.process, rows[399], series.Covered)
	expectSequence(t, "the topic before the hole", s.read(), rowValues(rows[:400]))

	s.load("backfill", rows[300:602]).exits(0)
	s.awaitSpan(recorder.process, rows[799], series.Covered)
	recorder.send(rows[800:]).finish()
	s.expect(rows)
	expectSeen(follower, rows)
}

func TestSeriesBackfillYields(t *testing.T) {
	t.Parallel()
	s, rows := newTimeline(t), tiedRows(1000)
	recorder := s.pipe("record").send(rows[301:600])
	s.awaitSpan(recorder.process, rows[599], series.Parked)
	// Its input never ends.
	if summary := s.pipe("backfill").send(rows[:350]).summary(); !summary.Yielded {
		t.Errorf("the running backfill reports %+v", summary)
	}
	s.awaitSpan(recorder.process, rows[599], series.Covered)

	// A late one, while the feed goes on, must neither add to the topic nor end the recorder.
	late := s.load("backfill", rows[:500])
	for i := 600; i < 900; i += 10 {
		recorder.send(rows[i : i+10])
		s.awaitSpan(recorder.process, rows[i+9], series.Covered)
	}
	if summary := late.summary(); summary.Written != 0 {
		t.Errorf("the late backfill reports %+v", summary)
	}
	recorder.send(rows[900:]).finish()
	s.expect(rows)
}

func TestSeriesNewerWriterTakesOver(t *testing.T) {
	t.Parallel()
	s, rows := newTimeline(t), tiedRows(1000)
	// Each older one is waiting for its input when it is displaced.
	displace := func(command string, older fed, rows []string, kind series.SpanKind) fed {
		newer := s.pipe(command).send(rows)
		older.exits(3).says("taken over")
		s.awaitSpan(newer.process, rows[len(rows)-1], kind)
		return newer
	}
	backfill, recorder := s.pipe("backfill").send(rows[:100]), s.pipe("record").send(rows[400:500])
	s.awaitSpan(backfill.process, rows[99], series.Covered)
	s.awaitSpan(recorder.process, rows[499], series.Parked)
	backfill = displace("backfill", backfill, rows[:200], series.Covered)
	recorder = displace("record", recorder, rows[490:600], series.Parked)

	backfill.send(rows[200:410]).finish()
	s.awaitSpan(recorder.process, rows[599], series.Covered)
	displace("record", recorder, rows[590:], series.Covered).finish()
	s.expect(rows)
}

func TestSeriesSignalsLoseNothing(t *testing.T) {
	t.Parallel()
	s, rows := newTimeline(t), tiedRows(600)
	// The recorder holds its last hour for sorting, and must store it when it is stopped.
	recorder := s.pipe("record", "--reorder", "1h").send(rows[301:])
	s.awaitSpan(recorder.process, rows[301], series.Parked)
	recorder.signal(syscall.SIGTERM)
	if summary := recorder.summary(); summary.Parked != 299 {
		t.Errorf("the recorder reports %+v", summary)
	}

	// The backfill stops inside the feed's first tie, which is then not complete.
	backfill := s.pipe("backfill").send(rows[:301])
	s.awaitSpan(backfill.process, rows[300], series.Covered)
	backfill.signal(syscall.SIGINT)
	backfill.exits(1).says("interrupted after stdin:302", "run it again")
	start(t, "series", "splice", s.url).exits(1).says("299 records stay parked")

	s.load("backfill", rows[:301]).exits(0)
	run(t, "series", "splice", s.url)
	s.expect(rows)
}
