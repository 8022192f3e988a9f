package sqlsource_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/reeltest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, kind := range testenv.Databases {
		for name, key := range map[string]string{"keyed": " PRIMARY KEY", "keyless": ""} {
			t.Run(kind.Name+"_"+name, func(t *testing.T) {
				t.Parallel()
				shared := newDatabase(t, kind)
				reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
					d, table := *shared, testenv.Name(t)
					d.TB = t
					d.exec("CREATE TABLE " + table + " (id bigint" + key + ")")
					return reeltest.SourceFixture{
						Open: func() reel.Source {
							return d.source(options{Table: table, Cursor: []string{"id"}, Lag: new(time.Duration)})
						},
						Append: func(ids ...int64) { d.insert(table, len(ids), func(i int) string { return fmt.Sprint(ids[i-1]) }) },
					}
				})
			})
		}
	}
}

func TestAwkwardNames(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE "My ""Order"".s?" ("select" int PRIMARY KEY, "readAt" TIMESTAMP(6), "a ""b"" ?" int);
			INSERT INTO "My ""Order"".s?" VALUES (1, '2021-01-01 07:00:00.2509', 5), (2, '2021-01-01 07:00:00.2501', 6)`)
		table, err := sqlsource.Inspect(d.Context(), d.source(options{Table: `My "Order".s?`}))
		d.must(err)
		for _, name := range []string{`my "order".S?`, `"My ""Order"".s?"`, table.Schema + `."My ""Order"".s?"`} {
			f := d.follow(d.source(options{Table: name, Cursor: []string{"readat"}}), 1)
			d.equal(f.drain(), `{"select":2,"readAt":"2021-01-01T07:00:00.2501","a \"b\" ?":6}`, `{"select":1,"readAt":"2021-01-01T07:00:00.2509","a \"b\" ?":5}`)
			d.equal([]string{f.at.Partition}, `My "Order".s?`)
		}
	})
}

func TestRefusals(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE invoice (id int PRIMARY KEY, total int); CREATE TABLE heap (n int)`)
		for want, o := range map[string]options{
			`"invoices": this user sees "invoice"`:                          {Table: "invoices"},
			`cursor: table "invoice" has no column "totl": use one of "tot`: {Table: "invoice", Cursor: []string{"totl"}},
			`key: table "invoice" has no column "x"`:                        {Table: "invoice", Key: []string{"x"}},
			`as a list, [a, b]`:                                             {Table: "invoice", Cursor: []string{"total, id"}},
			`order: desc`:                                                   {Table: "invoice", Cursor: []string{"id DESC"}},
			`choose a date or a timestamp`:                                  {Table: "invoice", Time: "total"},
			`no primary key: set cursor`:                                    {Table: "heap"},
		} {
			_, err := d.source(o).Describe(d.Context())
			d.refused(err, want)
		}
	})
}

func TestDescribe(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE jobs (id int PRIMARY KEY, done TIMESTAMP NULL, fee decimal(8,2) NOT NULL DEFAULT 1, twice int GENERATED ALWAYS AS (id * 2) STORED, UNIQUE (fee, id));
			INSERT INTO jobs (id, done) VALUES (1, '2021-01-01 09:00:00'), (2, NULL), (3, '2021-01-01 09:05:00');
			CREATE TABLE named (name varchar(36) PRIMARY KEY, n int)`)
		o := options{Table: "jobs", Cursor: []string{"done"}, Lag: new(time.Duration)}
		info := d.describe(o)
		if info.Unreachable != 1 || info.Unfollowable != nil || !info.MayMiss || !strings.HasSuffix(info.Identity, "jobs by done, id") {
			d.Errorf("%+v", info)
		}
		if fee := info.Schemas[0].Columns[2]; fee.Type != reel.TypeDecimal || fee.Precision != 8 || fee.Scale != 2 || !strings.HasSuffix(fee.Native, "(8,2)") || info.Schemas[0].Columns[0].Key != 1 {
			d.Errorf("%+v", info.Schemas[0].Columns)
		}
		if got := d.follow(d.source(o), 1).drain(); len(got) != 2 {
			d.Errorf("got %v, want rows 1 and 3", got)
		}
		d.refused(d.describe(options{Table: "named"}).Unfollowable, `"name"`, "--until-empty")
		d.must(d.describe(options{Table: "named", Cursor: []string{"n"}, Lag: new(time.Duration)}).Unfollowable)

		table, err := sqlsource.Inspect(d.Context(), d.source(o))
		d.must(err)
		if c := table.Columns; fmt.Sprint(table.PrimaryKey, table.UniqueKeys) != "[id] [[fee id]]" || c[1].HasDefault || !c[2].HasDefault || c[2].Generated || !c[3].Generated {
			d.Errorf("%+v", table)
		}
		tables, err := sqlsource.Tables(d.Context(), d.source(options{Table: "absent"}))
		d.must(err)
		d.equal([]string{fmt.Sprint(slices.DeleteFunc(tables, func(t sqldb.TableName) bool { return !t.Visible }))}, "[jobs named]")
	})
}

func TestKeyTimeAndOffset(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id bigint PRIMARY KEY, name varchar(9), at TIMESTAMP(6), fee decimal(8,2));
			INSERT INTO t VALUES (9007199254740993, 'a"b', '2021-01-01 09:30:00.123456', 19.9)`)
		for want, key := range map[string][]string{"9007199254740993": nil, `a"b`: {"name"}, `["a\"b","19.90"]`: {"name", "fee"}} {
			f := d.follow(d.source(options{Table: "t", Key: key, Time: "at", DecimalsAsStrings: true}), 1)
			f.step()
			r := f.batch.Records[0]
			d.equal([]string{string(r.Key), r.Time.Format(time.RFC3339Nano), fmt.Sprint(r.Offset), string(f.at.From)},
				want, "2021-01-01T09:30:00.123456Z", "9007199254740993", "9007199254740993")
		}
	})
}

func TestTiesSurviveRestarts(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (a int, b int, at TIMESTAMP, PRIMARY KEY (a, b))`)
		d.insert("t", 20, func(i int) string { return fmt.Sprintf("%d, %d, '2021-01-01 08:15:0%d'", i%3, i, i%2) })
		db, o := d.pool(d.url), options{Table: "t", Cursor: []string{"at"}, Lag: new(time.Duration)}
		want := d.follow(d.sourceOn(db, o), 100).drain()
		f := d.follow(d.sourceOn(db, o), 3)
		var got []string
		for range 8 {
			f.source = d.sourceOn(db, o)
			got = append(got, f.step()...)
		}
		if d.equal(got, want...); len(got) != 20 {
			d.Errorf("got %d rows", len(got))
		}
	})
}

func TestStepHoldsWholeGroups(t *testing.T) {
	on(t, "", func(d *database) {
		// Each pair is equal to the server and spelled differently.
		kind, values := "numeric", []string{"1.0", "1.00", "1.0", "2", "3.0", "3"}
		if d.kind != "postgres" {
			kind, values = "varchar(5)", []string{"'a'", "'A'", "'a'", "'b'", "'C'", "'c'"}
		}
		if d.kind == "sqlite" {
			kind += " COLLATE NOCASE"
		}
		d.exec("CREATE TABLE t (v " + kind + ")")
		d.insert("t", len(values), func(i int) string { return values[i-1] })
		f := d.follow(d.source(options{Table: "t", Cursor: []string{"v"}}), 1)
		d.equal([]string{fmt.Sprint(len(f.step()), len(f.step()), len(f.step()), len(f.step()))}, "3 1 2 0")
	})
}

func TestGroupTooLarge(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		d.exec(`CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70) SELECT 1 AS v, i FROM n;
			CREATE VIEW wide AS SELECT v, zeroblob(1 << 20) AS body FROM t`)
		_, err := d.follow(d.source(options{Table: "wide", Cursor: []string{"v"}}), 1).try()
		d.refused(err, "breaks ties")
	})
}

func TestBytesLimitAStep(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE keyed (id int PRIMARY KEY, body text)`)
		d.insert("keyed", 200, func(i int) string { return fmt.Sprintf("%d, '%s'", i, strings.Repeat("x", 1+i/101*50_000)) })
		d.exec(`CREATE VIEW keyless AS SELECT * FROM keyed`)
		for _, table := range []string{"keyed", "keyless"} {
			f := d.follow(d.source(options{Table: table, Cursor: []string{"id"}}), 0)
			f.limits.Bytes = 500_000
			n := 0
			for step := f.step(); step != nil; step = f.step() {
				for _, value := range step {
					if n++; !strings.HasPrefix(value, fmt.Sprintf(`{"id":%d,`, n)) {
						d.Fatalf("%s: row %d is %.20s", table, n, value)
					}
				}
				if f.batch.Size() > 2*f.limits.Bytes {
					d.Errorf("%s: a step of %d bytes", table, f.batch.Size())
				}
			}
			if n != 200 {
				d.Errorf("%s: %d rows", table, n)
			}
		}
	})
}

func TestTableChangesWhileFollowed(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE pots (id int PRIMARY KEY, old int); INSERT INTO pots VALUES (1, 1)`)
		f := d.follow(d.source(options{Table: "pots"}), 10)
		f.drain()
		// These would wait for ever if a transaction were open between reads.
		d.exec(`ALTER TABLE pots ADD shade text; INSERT INTO pots VALUES (2, 2, 'red')`)
		d.equal(f.drain(), `{"id":2,"old":2,"shade":"red"}`)
		d.exec(`ALTER TABLE pots DROP COLUMN old; INSERT INTO pots VALUES (3, 'blue')`)
		d.equal(f.drain(), `{"id":3,"shade":"blue"}`)
		d.exec(`ALTER TABLE pots RENAME TO pans`)
		_, err := f.try()
		if d.refused(err, `"pots"`, `"pans"`); !errors.Is(err, sqldb.ErrNoTable) {
			d.Error(err)
		}
	})
}

func TestMeasure(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, n int)`)
		d.insert("t", 15_000, func(i int) string { return fmt.Sprint(i*10, ",", i) })
		measure := func(from reel.Position, cursor ...string) string {
			got, err := d.source(options{Table: "t", Cursor: cursor}).(reel.Measurer).Measure(d.Context(), []reel.Range{{Partition: "t", From: from}})
			d.must(err)
			return fmt.Sprint(got[0].Count, " until ", got[0].Until)
		}
		d.equal([]string{measure(""), measure("149970"), measure("150000"), measure("", "n")},
			"15000 until 150000", "3 until 150000", "0 until 150000", "-1 until [15000,150000]")
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 100_000
	for _, kind := range testenv.Databases {
		b.Run(kind.Name, func(b *testing.B) {
			d := newDatabase(b, kind)
			d.exec(`CREATE TABLE events (id bigint PRIMARY KEY, at TIMESTAMP(6), user_id int, kind text, amount numeric(12,2), ratio double precision, ok boolean, note text)`)
			d.insert("events", rows, func(i int) string {
				return fmt.Sprintf("%d, '2021-01-01 09:30:00.%06d', %d, 'click', %d.25, 0.%[1]d, true, '%060[1]d'", i, i, i%1000, i%5000)
			})
			f := d.follow(d.source(options{Table: "events", Time: "at"}), 0)
			b.ReportAllocs()
			for b.Loop() {
				for at, n := f.at, 0; n < rows; n += len(f.batch.Records) {
					f.batch.Reset(f.limits)
					got, err := f.source.Read(b.Context(), []reel.Range{at}, &f.batch)
					d.must(err)
					at.From = got[0].Until
				}
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
