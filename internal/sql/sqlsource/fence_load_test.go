package sqlsource_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv"
)

// A version is one state of a row of the events table.
type version struct{ ID, V int64 }

// write makes transactions until none is left. Writers 0 to 2 commit in two phases.
func (d *database) write(writer int, left *atomic.Int64) error {
	ctx, random := context.WithoutCancel(d.Context()), rand.New(rand.NewPCG(4, uint64(writer)))
	conn, err := d.admin.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	run := func(statement string) {
		if err == nil {
			_, err = conn.ExecContext(ctx, statement)
		}
	}
	pause := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	for n := 0; err == nil && left.Add(-1) >= 0; n++ {
		begin, prepare, commit, rollback := "BEGIN", "DO 0", "COMMIT", "ROLLBACK"
		switch xid := "'" + testenv.Name(d) + "'"; {
		case writer < 3 && d.isMySQL():
			begin, prepare, commit, rollback = "XA START "+xid, "XA END "+xid+"; XA PREPARE "+xid, "XA COMMIT "+xid, "XA ROLLBACK "+xid
		case writer < 3:
			prepare, commit, rollback = "PREPARE TRANSACTION "+xid, "COMMIT PREPARED "+xid, "ROLLBACK PREPARED "+xid
		}
		run(begin)
		if random.IntN(40) == 0 {
			pause(600 * time.Millisecond) // PostgreSQL's now() is already taken
		}
		slowest := writer == 3 && n == 5
		switch {
		case slowest:
			run("INSERT INTO events (writer) VALUES (NULL)") // no update gives it a second chance
		case random.IntN(6) == 0:
			var id sql.NullInt64
			if err == nil {
				err = conn.QueryRowContext(ctx, fmt.Sprint("SELECT max(id) FROM events WHERE writer = ", writer)).Scan(&id)
			}
			run(fmt.Sprint("UPDATE events SET v = v + 1, micro = DEFAULT, whole = DEFAULT WHERE id = ", id.Int64))
		default:
			run(fmt.Sprintf("INSERT INTO events (writer) VALUES (%d)", writer))
		}
		pause(20 * time.Millisecond)
		if writer < 3 {
			run(prepare)
			pause(40 * time.Millisecond)
		}
		switch {
		case slowest:
			time.Sleep(2500 * time.Millisecond) // it outlasts a whole second's tick
		case random.IntN(50) == 0:
			pause(300 * time.Millisecond)
		case random.IntN(10) == 0:
			commit = rollback
		}
		run(commit)
	}
	return err
}

// A watcher follows the events table and notes what arrives.
type watcher struct {
	*follower
	name, cursor string
	fenced       bool
	seen         map[version]int
	liveSteps    int
}

func (w *watcher) poll() (moved bool, err error) {
	values, err := w.try()
	for _, value := range values {
		var row version
		if err := json.Unmarshal([]byte(value), &row); err != nil {
			return false, err
		}
		w.seen[w.key(row)]++
	}
	return len(values) > 0, err
}

func (w *watcher) key(row version) version {
	if w.cursor == "id" {
		row.V = 0
	}
	return row
}

func TestTwelveWriters(t *testing.T) {
	for _, kind := range testenv.Databases[1:] {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			d := newDatabase(t, kind)
			d.createEvents()
			var watchers []*watcher
			for way, db := range d.ways() {
				for _, cursor := range []string{"id", "micro", "whole"} {
					add := func(name string, fenced bool, source reel.Source) {
						f := d.startAt(source)
						f.limits.Interval = 20 * time.Millisecond
						watchers = append(watchers, &watcher{follower: f, name: name + " by " + cursor, cursor: cursor, fenced: fenced, seen: map[version]int{}})
					}
					o := options{Table: "events", Cursor: []string{cursor}}
					if add(way, true, d.sourceOn(db, o)); way == "locks" {
						add("no fence", false, sqlsource.WithoutFence(d.sourceOn(db, o)))
					}
				}
			}
			var left atomic.Int64
			left.Store(2800) // transactions
			var stopWatching atomic.Bool
			var writing, watching sync.WaitGroup
			for writer := range 12 {
				writing.Go(func() {
					if err := d.write(writer, &left); err != nil {
						t.Error(err)
					}
				})
			}
			for _, w := range watchers {
				watching.Go(func() {
					for ; !stopWatching.Load(); time.Sleep(w.limits.Interval) {
						moved, err := w.poll()
						if err != nil {
							t.Error(w.name, err)
							return
						} else if moved && left.Load() > 0 {
							w.liveSteps++
						}
					}
				})
			}
			writing.Wait()
			stopWatching.Store(true)
			watching.Wait()
			final := d.finalVersions()
			for _, w := range watchers {
				w.check(final)
			}
		})
	}
}

func (d *database) finalVersions() (final []version) {
	result, err := d.admin.QueryContext(d.Context(), "SELECT id, v FROM events")
	d.must(err)
	defer result.Close()
	for result.Next() {
		var row version
		d.must(result.Scan(&row.ID, &row.V))
		final = append(final, row)
	}
	d.must(result.Err())
	return final
}

func (w *watcher) check(final []version) {
	_, err := w.source.Bounds(w.Context()) // it waits out the last tick
	for moved := true; moved && err == nil; {
		moved, err = w.poll()
	}
	w.must(err)
	var lost, doubled int
	for _, row := range final {
		if n := w.seen[w.key(row)]; n == 0 {
			lost++
		} else if n > 1 {
			doubled++
		}
	}
	w.Logf("%s: lost %d and doubled %d of %d rows; %d steps under load", w.name, lost, doubled, len(final), w.liveSteps)
	if w.fenced && (lost > 0 || doubled > 0 || w.liveSteps == 0) || !w.fenced && lost == 0 {
		w.Errorf("%s: want rows lost without a fence and only then, and steps under load", w.name)
	}
}

// BenchmarkFollowing runs twelve writers flat out, for two seconds without a
// follower and two with one, in turns. The follower polls at the default
// interval; latency is from a row's commit to the end of its Read.
func BenchmarkFollowing(b *testing.B) {
	for _, kind := range testenv.Databases[1:] {
		for _, cursor := range []string{"id", "micro"} {
			b.Run(kind.Name+"_"+cursor, func(b *testing.B) {
				d := newDatabase(b, kind)
				d.createEvents()
				d.admin.SetMaxIdleConns(12)
				f := d.startAt(d.source(options{Table: "events", Cursor: []string{cursor}}))
				var alone, followed float64
				var latencies []time.Duration
				for b.Loop() {
					alone += d.insertFlatOut(new(sync.Map), func() { time.Sleep(2 * time.Second) })
					bounds, err := f.source.Bounds(b.Context())
					d.must(err)
					f.at.From = bounds[0].Until
					var commits sync.Map
					followed += d.insertFlatOut(&commits, func() {
						for began, due := time.Now(), time.Second; due <= 2*time.Second; due += time.Second {
							time.Sleep(time.Until(began.Add(due)))
							values, read := f.step(), time.Now()
							for i := 0; i < len(values); i += 16 {
								var row version
								d.must(json.Unmarshal([]byte(values[i]), &row))
								if at, ok := commits.Load(row.V); ok {
									latencies = append(latencies, read.Sub(at.(time.Time)))
								}
							}
						}
					})
				}
				slices.Sort(latencies)
				b.ReportMetric(100*(1-followed/alone), "%cost")
				b.ReportMetric(float64(latencies[len(latencies)*99/100].Milliseconds()), "p99-ms")
			})
		}
	}
}

// insertFlatOut returns the commits a second while during runs, and notes the time of each by its v.
func (d *database) insertFlatOut(commits *sync.Map, during func()) float64 {
	var stop atomic.Bool
	var count atomic.Int64
	var writing sync.WaitGroup
	began := time.Now()
	for range 12 {
		writing.Go(func() {
			for !stop.Load() {
				v := count.Add(1)
				if _, err := d.admin.ExecContext(d.Context(), fmt.Sprintf("INSERT INTO events (v) VALUES (%d)", v)); err != nil {
					d.Error(err)
					return
				}
				commits.Store(v, time.Now())
			}
		})
	}
	defer writing.Wait()
	defer stop.Store(true)
	during()
	return float64(count.Load()) / time.Since(began).Seconds()
}
