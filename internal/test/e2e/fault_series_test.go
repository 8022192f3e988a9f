//go:build linux

package e2e

import (
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/series"
)

const (
	// liveFrom is the feed's first row. History trickles in too slowly to get there by itself.
	liveFrom = 9000
	// An episode's history arrives in full at one of its faults, and it ends before another.
	handOverAt, episodeFaults = 4, 6
)

// A seriesJob goes through one hand-over after another, each in a new topic.
type seriesJob struct {
	t      *testing.T
	random *rand.Rand
	wire   *wire
	url    string // of the broker, through the wire
	rows   []string
	*episode
	episodes int
}

type episode struct {
	*timeline
	began        time.Time
	dealt        int
	writers      map[string]fed // by command
	seen         *sightings
	stopWatching func()
	// released lets all of history arrive. lastRow, once set, ends the feed.
	released atomic.Bool
	lastRow  atomic.Int64
}

func newSeriesJob(t *testing.T, site *site, random *rand.Rand) job {
	j := &seriesJob{t: t, random: random, rows: tiedRows(2 * liveFrom)}
	j.wire, j.url = site.wire(t, "sink", testenv.Kafka(t))
	j.begin()
	return j
}

func (j *seriesJob) begin() {
	s := newTimeline(j.t)
	s.url = j.url + "/" + s.name
	j.episode = &episode{timeline: s, began: time.Now(), writers: map[string]fed{}}
	j.seen, j.stopWatching = watchTopics(j.t, s.broker, s.name, s.name+"-head")
	j.startWriter("backfill")
	j.startWriter("record")
}

// due is how many rows of history, and of the feed, have come up by now.
func (e *episode) due() int { return int(time.Since(e.began) / waveEvery) }

// startWriter gives a backfill all of history again, and a recorder the feed
// from a little before the last row that is known to be safe.
func (j *seriesJob) startWriter(command string) {
	e, next := j.episode, 0
	available := func() (rows int, all bool) {
		if e.released.Load() {
			return liveFrom + 10, true
		}
		return e.due(), false
	}
	if command == "record" {
		for next = liveFrom; e.seen.has(next); {
			next++
		}
		next = max(liveFrom, next-10-j.random.IntN(10))
		available = func() (int, bool) {
			if last := e.lastRow.Load(); last > 0 {
				return int(last) + 1, true
			}
			return liveFrom + e.due(), false
		}
	}
	writer := e.pipe(command)
	e.writers[command] = writer
	go func() {
		defer writer.input.Close()
		for all := false; !all; time.Sleep(waveEvery) {
			var until int
			if until, all = available(); until <= next {
				continue
			}
			if _, err := io.WriteString(writer.input, strings.Join(j.rows[next:until], "\n")+"\n"); err != nil {
				return // the writer has ended, which others judge
			}
			next = until
		}
	}()
}

func (j *seriesJob) faults() []fault {
	all := append(j.wire.faults(j, j.random), fault{"series writer killed", 8, j.kill}, fault{"series writer frozen", 4, j.freeze})
	for i, f := range all {
		all[i].deal = func() outcome {
			switch j.dealt++; j.dealt {
			case handOverAt:
				j.released.Store(true)
				pauseBetween(j.random, 0, time.Second)
			case episodeFaults + 1:
				j.finish()
				j.begin()
				j.recovers()
				j.dealt++
			}
			return f.deal()
		}
	}
	return all
}

// strike signals a writer while a commit is on its way, and starts its successor.
func (j *seriesJob) strike(signal syscall.Signal) fed {
	command := "record"
	if j.random.IntN(2) == 0 && !j.released.Load() {
		command = "backfill"
	}
	old := j.writers[command]
	end := j.wire.hush(silence{delivered: j.random.IntN(2) == 0})
	old.signal(signal)
	end()
	j.startWriter(command)
	return old
}

func (j *seriesJob) kill() outcome {
	j.strike(syscall.SIGKILL)
	return timed(j, afterReturn, false)
}

func (j *seriesJob) freeze() outcome {
	old := j.strike(syscall.SIGSTOP)
	o := timed(j, afterReturn, false)
	old.signal(syscall.SIGCONT)
	old.exits(3).says("taken over")
	j.recovers()
	return o
}

func (j *seriesJob) uses(server string) bool { return server == "kafka" }

func (j *seriesJob) inDoubt() bool { return false }

// recovers counts a parked row as one that has arrived.
func (j *seriesJob) recovers() {
	row := j.due() + 1
	j.writers["record"].until("a new row of the feed", func() bool { return j.seen.has(liveFrom + row) })
	if !j.released.Load() {
		j.writers["backfill"].until("a new row of history", func() bool { return j.seen.has(row) })
	}
}

func (j *seriesJob) finish() {
	j.released.Store(true)
	j.writers["backfill"].exits(0)
	last := liveFrom + j.due() + 10
	j.awaitSpan(j.writers["record"].process, j.rows[last], series.Covered)
	last = liveFrom + j.due() + 10
	j.lastRow.Store(int64(last))
	j.writers["record"].exits(0)
	j.expect(j.rows[:last+1])
	j.stopWatching()
	j.episodes++
}

func (j *seriesJob) check() {
	j.finish()
	j.t.Logf("%d hand-overs, each with every row once and in order", j.episodes)
}

func (j *seriesJob) logs() string {
	return j.writers["backfill"].lastWords() + j.writers["record"].lastWords()
}
