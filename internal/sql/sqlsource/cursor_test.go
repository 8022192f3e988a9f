package sqlsource_test

import (
	"database/sql"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// fromStart follows a source from where a new pipeline would begin.
func (d *database) fromStart(o options, records int) *follower {
	d.Helper()
	return d.fromStartOn(d.pool(d.url), o, records)
}

func (d *database) fromStartOn(db *sql.DB, o options, records int) *follower {
	d.Helper()
	source := d.sourceOn(db, o)
	info, err := source.Describe(d.Context())
	d.must(err)
	f := d.follow(source, records)
	f.at.From = info.Start[f.at.Partition]
	return f
}

func (d *database) zone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	d.must(err)
	return zone
}

func TestStartAndAfter(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id bigint PRIMARY KEY, at TIMESTAMP(6), day date, fee decimal(8,2), name varchar(9)); INSERT INTO t VALUES
			(1, '2021-01-01 00:00:00.000000', '2021-01-01', 0.1, 'a'), (2, '2021-02-01 07:00:00.250100', '2021-02-01', 0.2, 'b''c'),
			(3, '2021-02-01 07:00:00.250100', '2021-02-01', 0.3, 'c'), (9007199254740993, '2021-02-01 07:00:00.250900', '2021-03-01', 0.4, 'd')`)
		const last = "9007199254740993"
		for _, c := range []struct{ cursor, values, start, after string }{
			{"id", "2", "2 3 " + last, "3 " + last},
			{"id", last, last, ""},
			{"id", "9007199254740992", last, last},
			{"at", "2021-01-01", "1 2 3 " + last, "2 3 " + last},
			{"at", "2021-01-15", "2 3 " + last, "2 3 " + last},
			{"at", "2021-02-01T07:00:00.2501", "2 3 " + last, last},
			{"at", "2021-02-01T16:00:00.2501+09:00", "2 3 " + last, last},
			{"at", "2021-02-01 07:00:00.2501|3", "3 " + last, last},
			{"day", "2021-02-01", "2 3 " + last, last},
			{"fee", "0.30", "3 " + last, last},
			{"name", "b'c", "2 3 " + last, "3 " + last},
		} {
			cursor, values := []string{c.cursor}, strings.Split(c.values, "|")
			start, after := options{Table: "t", Cursor: cursor, Start: values}, options{Table: "t", Cursor: cursor, After: values}
			d.equal([]string{c.values, ids(d.fromStart(start, 1).drain()), ids(d.fromStart(after, 1).drain())}, c.values, c.start, c.after)
		}
		at := []string{"at"}
		tokyo := options{Table: "t", Cursor: at, Start: []string{"2021-01-31T22:00:00.2509Z"}, Timezone: d.zone("Asia/Tokyo")}
		down := options{Table: "t", Cursor: at, Start: []string{"2021-02-01 07:00:00.2501"}, Descending: true}
		downAfter := options{Query: "SELECT * FROM t", Cursor: at, After: down.Start, Descending: true}
		d.equal([]string{ids(d.fromStart(tokyo, 1).drain()), ids(d.fromStart(down, 1).drain()), ids(d.fromStart(downAfter, 1).drain()), d.describe(down).StartSetting},
			last, "3 2 1", "1", "start: 2021-02-01 07:00:00.2501")

		for _, c := range [][2]string{{"id", "1.5"}, {"id", "1 OR 1=1"}, {"fee", "cheap"}, {"at", "yesterday"}, {"at", "2021-02-30"}, {"day", "2021-01-01 12:00"}} {
			d.refused(d.refusal(options{Table: "t", Cursor: c[:1], Start: c[1:]}), "start", c[1], "write a")
		}
		d.refused(d.refusal(options{Table: "t", After: []string{"1", "2"}}), "after has 2 values")
		if d.kind == "postgres" {
			d.refused(d.refusal(options{Table: "t", Start: []string{last + last}}), "start", "out of range")
		}
	})
}

func TestStartBeyondTheLastRow(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`)
		f := d.fromStart(options{Table: "t", Start: []string{"5"}}, 10)
		d.equal(f.drain())
		d.exec(`INSERT INTO t VALUES (4), (5), (6)`)
		d.equal([]string{ids(f.drain())}, "5 6")
	})
}

func TestNullCursorsAreReported(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE jobs (id int PRIMARY KEY, done TIMESTAMP NULL); INSERT INTO jobs VALUES (1, '2021-01-01 09:00:00'), (2, NULL), (3, '2021-01-01 09:05:00')`)
		for _, o := range []options{{Table: "jobs"}, {Query: "SELECT * FROM jobs"}} {
			o.Cursor = []string{"done"}
			if d.equal([]string{ids(d.fromStart(o, 1).drain())}, "1 3"); !d.warns(o, "1 row has a NULL") {
				d.Error(d.describe(o).Warnings)
			}
		}
	})
}

func TestLocalTimes(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP);
			INSERT INTO t VALUES (1, '2023-03-26 02:30:00'), (2, '2023-03-26 04:00:00'), (3, '2023-10-29 02:50:00'), (4, '2023-10-29 03:10:00')`)
		o := options{Table: "t", Cursor: []string{"at"}, Time: "at", Timezone: d.zone("Europe/Berlin")}
		f := d.fromStart(o, 10)
		f.step()
		var times []string
		for _, r := range f.batch.Records {
			times = append(times, r.Time.Format("15:04Z07"))
		}
		d.equal(times, "01:30Z", "02:00Z", "00:50Z", "02:10Z")
		if o.Timezone = nil; !d.warns(o, "set timezone") {
			d.Error(d.describe(o).Warnings)
		}
	})
}

// A position is the server's own text, so the zone of a later process cannot shift it.
func TestPositionHasNoZone(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, at TIMESTAMP); INSERT INTO t VALUES (1, '2021-01-01 06:00:00'), (2, '2021-01-01 06:10:00')`)
		o := options{Table: "t", Cursor: []string{"at"}, Timezone: d.zone("Asia/Tokyo"), Lag: new(time.Duration)}
		f := d.follow(d.source(o), 1)
		f.step()
		at := f.at.From
		o.Timezone = d.zone("America/Denver")
		f.source = d.source(o)
		d.equal([]string{string(at), ids(f.drain())}, `["2021-01-01 06:00:00",1]`, "2")
	})
}

// fill gives table t (id, at, kind, body) n rows, where at and kind are expressions of id.
func (d *database) fill(n int, at, kind string) {
	d.exec(`CREATE TABLE digits (n int); CREATE TABLE t (id integer PRIMARY KEY, at TIMESTAMP NOT NULL, kind int NOT NULL, body varchar(60))`)
	d.insert("digits", 1000, func(i int) string { return fmt.Sprint(i - 1) })
	d.exec(fmt.Sprintf(`INSERT INTO t SELECT id, %s, %s, '%060d' FROM (SELECT a.n * 1000 + b.n + 1 AS id FROM digits a, digits b WHERE a.n < %d) ids ORDER BY id`,
		at, kind, 0, n/1000))
}

func TestLongTies(t *testing.T) {
	on(t, "", func(d *database) {
		const n = 33_000
		// Two long ties that interleave, and short ones before, between and after them.
		d.fill(n, "'2021-01-01 08:15:00'", "CASE WHEN id % 10 = 0 THEN id % 70 ELSE 15 + id % 2 * 20 END")
		d.exec(`CREATE INDEX by_kind ON t (kind)`)
		order := make([]int, n)
		for i := range order {
			order[i] = i + 1
		}
		kind := func(id int) int {
			if id%10 == 0 {
				return id % 70
			}
			return 15 + id%2*20
		}
		slices.SortStableFunc(order, func(a, b int) int { return kind(a) - kind(b) })
		for _, o := range []options{
			{Table: "t", Cursor: []string{"kind"}},
			{Table: "t", Cursor: []string{"at", "kind"}, Descending: true},
			{Query: "SELECT id, kind FROM t", Cursor: []string{"kind", "id"}},
		} {
			want := slices.Clone(order)
			if o.Descending {
				slices.Reverse(want)
			}
			d.equal([]string{ids(d.follow(d.source(o), 2400).drain())}, strings.Trim(fmt.Sprint(want), "[]"))
		}

		// A range that ends inside a tie is not overrun.
		f := d.follow(d.source(options{Table: "t", Cursor: []string{"kind"}}), 1000)
		f.at.From, f.at.Until = "[35,1]", "[35,8001]"
		if got := f.drain(); len(got) != 4000 || f.at.From != f.at.Until {
			d.Errorf("%d rows, up to %s", len(got), f.at.From)
		}
	})
}

func TestRepeat(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		o := options{Query: "SELECT id, zone FROM parcels ORDER BY id DESC", Repeat: true, Key: []string{"zone"}}
		if d.describe(o).Rereads {
			d.Error("a pass cannot be read again")
		}
		f := d.follow(d.source(o), 2)
		f.limits.Interval = time.Millisecond
		got := []string{ids(f.step())}
		within := f.at.From
		// A pass is one moment's result, and holds no transaction that would block this.
		d.exec(`ALTER TABLE parcels ADD shade text; INSERT INTO parcels (id, zone) VALUES (4, NULL)`)
		got = append(got, ids(f.step()))
		f.at.From = within // as after a failed write
		got = append(got, ids(f.step()), ids(f.step()))
		if r := f.batch.Records; r[0].Key != nil || string(r[1].Key) != "n" || r[1].Offset != reel.NoOffset || time.Since(r[1].Time) > time.Hour {
			d.Errorf("%+v", r)
		}
		f.source = d.source(o) // as after a crash
		d.equal(append(got, ids(f.step())), "3 2", "1", "1", "4 3", "4 3")

		bounds, err := f.source.Bounds(d.Context())
		d.must(err)
		f.at.Until = bounds[0].Until
		d.equal([]string{ids(f.drain()), string(f.at.From)}, "4 3 2 1", string(f.at.Until))

		o.Query += " LIMIT 1"
		d.equal([]string{ids(d.follow(d.source(o), 2).step())}, "4")
	})
}

// BenchmarkTies reads tables whose rows all have one cursor value. Neither ns/row
// nor heap-MB should grow with the table.
func BenchmarkTies(b *testing.B) {
	for _, kind := range testenv.Databases {
		table, query := options{Table: "t", Cursor: []string{"at"}}, options{Query: "SELECT * FROM t ORDER BY body", Cursor: []string{"at", "id"}}
		for _, c := range []struct {
			name, index string
			options
		}{{"table", "at", table}, {"table", "at,id", table}, {"query", "at", query}} {
			for _, n := range []int{30_000, 300_000} {
				b.Run(fmt.Sprintf("%s/%s/index=%s/rows=%d", kind.Name, c.name, c.index, n), func(b *testing.B) {
					d := newDatabase(b, kind)
					d.fill(n, "'2021-01-01 08:15:00'", "0")
					d.exec("CREATE INDEX by_time ON t (" + c.index + ")")
					f := d.follow(d.source(c.options), 2000)
					var heap uint64
					for b.Loop() {
						for at, read := f.at, 0; read < n; read += len(f.batch.Records) {
							f.batch.Reset(f.limits)
							got, err := f.source.Read(b.Context(), []reel.Range{at}, &f.batch)
							d.must(err)
							at.From = got[0].Until
							var memory runtime.MemStats
							runtime.ReadMemStats(&memory)
							heap = max(heap, memory.HeapInuse)
						}
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
					b.ReportMetric(float64(heap)/1e6, "heap-MB")
				})
			}
		}
	}
}
