package sqlsink_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/test/testenv"
)

func eventsTable(s *site, name string) string {
	return "CREATE TABLE " + name + " (id bigint PRIMARY KEY, at " + s.pick("timestamptz", "datetime(6)", "datetime") +
		", user_id int, kind text, amount numeric(12,2), ratio double precision, ok boolean, note text, _reel_step bigint)"
}

// events returns the next step, and the same rows as COPY text.
func (w *writer) events(count int) (*reel.Batch, []byte) {
	b, note := w.batch(), strings.Repeat("note ", 12)
	var text []byte
	for i := range count {
		id := int(b.Mark.Step)*count + i
		args := []any{id, id % 60, id % 9973, id % 100, id, note}
		b.Add(reel.Record{Value: fmt.Appendf(nil,
			`{"id":%d,"at":"2026-01-02T03:04:%02d.123456Z","user_id":%d,"kind":"click","amount":123.%02d,"ratio":0.%d,"ok":true,"note":"%s"}`, args...)})
		text = fmt.Appendf(text, "%d\t2026-01-02 03:04:%02d.123456+00\t%d\tclick\t123.%02d\t0.%d\tt\t%s\t1\n", args...)
	}
	return b, text
}

// BenchmarkWrite times one step. On PostgreSQL each is followed by a plain COPY
// of the same rows into a twin table, and x-COPY is the ratio of the two.
func BenchmarkWrite(b *testing.B) {
	for _, database := range testenv.Databases {
		for _, mode := range []string{"insert", "indexed", "upsert", "small", "created"} {
			b.Run(database.Name+"/"+mode, func(b *testing.B) {
				s, count := newSite(b, database), 50_000
				s.exec(eventsTable(s, "t") + ";" + eventsTable(s, "twin"))
				switch mode {
				case "indexed":
					s.exec("CREATE INDEX by_step ON t" + s.pick(" USING brin", "", "") + " (_reel_step)")
				case "small":
					count = 100
				case "created": // whose values the sink must watch
					s.exec("DROP TABLE t")
				}
				w := s.begin(sqlsink.Options{Upsert: mode == "upsert"})
				if mode == "created" {
					first, _ := w.events(1000)
					s.must(w.Write(b.Context(), first))
				}
				var floor time.Duration
				b.ReportAllocs()
				for b.Loop() {
					b.StopTimer()
					batch, text := w.events(count)
					if s.kind == "postgres" {
						floor += copyIntoTwin(s, text)
					}
					b.StartTimer()
					s.must(w.Write(b.Context(), batch))
				}
				if floor > 0 {
					b.ReportMetric(float64(b.Elapsed())/float64(floor), "x-COPY")
				}
			})
		}
	}
}

func copyIntoTwin(s *site, text []byte) time.Duration {
	conn, err := s.admin.Conn(s.Context())
	s.must(err)
	defer conn.Close()
	started := time.Now()
	s.must(conn.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(s.Context(), bytes.NewReader(text), "COPY twin FROM STDIN")
		return err
	}))
	return time.Since(started)
}

// BenchmarkTables times a step whose rows take turns among 100 tables. Each is
// followed by one with the same rows for one table, and x-one is the ratio of the two.
func BenchmarkTables(b *testing.B) {
	const tables, count = 100, 50_000
	for _, database := range testenv.Databases {
		for _, mode := range []string{"insert", "upsert"} {
			b.Run(database.Name+"/"+mode, func(b *testing.B) {
				s := newSite(b, database)
				s.exec(eventsTable(s, "t"))
				var schemas []*reel.Schema
				for _, name := range numbered("t#", 0, tables) {
					s.exec(eventsTable(s, name))
					schemas = append(schemas, &reel.Schema{Table: name})
				}
				one, many := s.begin(sqlsink.Options{Upsert: mode == "upsert"}), s.begin(sqlsink.Options{Table: "{table}", Upsert: mode == "upsert"})
				write := func(w *writer) time.Duration {
					batch, _ := w.events(count)
					for i := range batch.Records {
						batch.Records[i].Schema = schemas[i%tables]
					}
					started := time.Now()
					s.must(w.Write(b.Context(), batch))
					return time.Since(started)
				}
				first := write(many) - write(one) // it reads the catalog
				var forMany, forOne time.Duration
				for b.Loop() {
					forMany, forOne = forMany+write(many), forOne+write(one)
				}
				b.ReportMetric(float64(forMany)/float64(b.N), "ns/op")
				b.ReportMetric(float64(forMany)/float64(forOne), "x-one")
				b.ReportMetric(first.Seconds()*1000, "first-extra-ms")
			})
		}
	}
}
