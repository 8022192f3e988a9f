package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
)

// fields returns some fields of each line of JSON, as text.
func fields(t *testing.T, lines string, names ...string) (rows [][]string) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var record map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(line), &record))
		var row []string
		for _, name := range names {
			row = append(row, strings.Trim(string(record[name]), `"`))
		}
		rows = append(rows, row)
	}
	return rows
}

// printsIDs checks the ids on a process's standard output, and their order.
func (p *process) printsIDs(want ...int) *process {
	p.t.Helper()
	if got := slices.Concat(fields(p.t, p.stdout.String(), "id")...); fmt.Sprint(got) != fmt.Sprint(want) {
		p.fatalf("printed the ids %v, want %v", got, want)
	}
	return p
}

// drainWithRestarts stops the run between steps each time it has printed some
// more records, and returns all that the runs printed.
func (p *pipeline) drainWithRestarts(every int) (printed string, restarts int) {
	p.t.Helper()
	for ; ; restarts++ {
		worker := p.start("run", "--until-empty")
		for ended := false; !ended && strings.Count(worker.stdout.String(), "\n") < every; {
			select {
			case <-worker.ended:
				ended = true
			case <-time.After(20 * time.Millisecond):
			}
		}
		_ = worker.cmd.Process.Signal(os.Interrupt) // it may have finished
		<-worker.ended
		printed += worker.stdout.String()
		if !mentions(worker.stderr.String(), "interrupted before") {
			worker.exits(0)
			return printed, restarts
		}
	}
}

var snakeCase = regexp.MustCompile(`\b[a-z]|_[a-z]`)

var everyChinook = flag.Bool("every-chinook", false, "read Chinook in small steps on each database in each way, which takes minutes")

// Each way of reading takes hundreds of steps, so the databases take turns.
func TestChinookInSmallSteps(t *testing.T) {
	const join = `SELECT l.invoice_line_id, i.invoice_date, t.name FROM invoice_line l
		JOIN invoice i ON i.invoice_id = l.invoice_id JOIN track t ON t.track_id = l.track_id`
	t.Parallel()
	urls := map[string]func(testing.TB) string{"postgres": testenv.Postgres, "mysql": testenv.MySQL, "sqlite": testenv.SQLite}
	for turn, kind := range []string{"postgres", "mysql", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			db := open(t, urls[kind](t))
			loadChinook(t, db)
			// Only PostgreSQL's edition has its names in snake case.
			spell := func(text string) string {
				if db.dialect == "postgres" {
					return text
				}
				return snakeCase.ReplaceAllStringFunc(text, func(s string) string { return strings.ToUpper(strings.TrimPrefix(s, "_")) })
			}
			for i, c := range []struct {
				name, from, order, key string
				source                 settings
				rows                   int
			}{
				{"ties", "track", "unit_price track_id", "track_id",
					settings{"table": spell("track"), "cursor": spell("unit_price")}, 3503},
				{"composite key", "playlist_track", "playlist_id track_id", "playlist_id track_id",
					settings{"table": spell("playlist_track")}, 8715},
				{"join", "(" + join + ") q", "invoice_date invoice_line_id", "invoice_line_id",
					settings{"query": spell(join), "cursor": strings.Fields(spell("invoice_date invoice_line_id"))}, 2240},
			} {
				for j, order := range []string{"asc", "desc"} {
					if (i+j)%len(urls) != turn && !*everyChinook {
						continue
					}
					t.Run(c.name+" "+order, func(t *testing.T) {
						t.Parallel()
						key := strings.Fields(spell(c.key))
						_, want := db.query("SELECT " + strings.Join(key, ", ") + " FROM " + spell(c.from) +
							" ORDER BY " + strings.Join(strings.Fields(spell(c.order)), " "+order+", ") + " " + order)
						p := newPipeline(t, settings{"source": c.source.with(settings{"url": db.url, "order": order}),
							"sink": stdout, "step": settings{"records": 7}})
						printed, restarts := p.drainWithRestarts(c.rows / 6)
						if got := fields(t, printed, key...); len(want) != c.rows || !slices.EqualFunc(got, want, slices.Equal) {
							t.Errorf("got %d rows, want the database's %d in its order", len(got), len(want))
						}
						if steps := p.lastStep().Number; restarts < 2 || steps < int64(c.rows/7) {
							t.Errorf("only %d restarts and %d steps", restarts, steps)
						}
					})
				}
			}
		})
	}
}

func TestStartAndAfter(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 5)
		file := func(more settings) settings {
			return settings{"source": db.table("original").with(more), "sink": stdout}
		}
		newPipeline(t, file(settings{"after": 3})).start("run", "--until-empty").exits(0).printsIDs(4, 5)
		newPipeline(t, file(settings{"start": 3, "order": "desc"})).start("run", "--until-empty").exits(0).printsIDs(3, 2, 1)
		p := newPipeline(t, file(settings{"start": 3}))
		p.start("run", "--until-empty").exits(0).printsIDs(3, 4, 5)

		again := newPipeline(t, file(settings{"start": 1}).with(settings{"name": p.name, "ledger": p.ledgerURL}))
		if rerun := again.start("run", "--until-empty").exits(0).printsIDs(); !mentions(rerun.stderr.String(), "override start") {
			rerun.fatalf("does not say that the ledger overrides start")
		}
	})
}

func TestRepeatWithSetup(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *database) {
		db.fill("original", 3)
		source := settings{"url": db.url, "repeat": true, "setup": "SET @least = 2", "query": "SELECT id FROM original WHERE id >= @least ORDER BY id"}
		if db.dialect == "postgres" {
			source["setup"] = "SET LOCAL app.least = 2"
			source["query"] = "SELECT id FROM original WHERE id >= current_setting($$app.least$$)::int ORDER BY id"
		}
		p := newPipeline(t, settings{"source": source, "sink": stdout})
		worker := p.start("run")
		p.reaches(worker, 6)
		if got := slices.Concat(fields(t, worker.stop().stdout.String(), "id")...); fmt.Sprint(got[:6]) != "[2 3 2 3 2 3]" {
			t.Errorf("got the ids %v", got)
		}
		p.start("rewind", "--to-step", "1", "--yes").exits(1)
	})
}

func TestRate(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.fill("original", 300)
	p := newPipeline(t, settings{"source": db.table("original"), "sink": stdout, "step": settings{"records": 20, "rate": 200}})
	started := time.Now()
	p.start("run", "--until-empty").exits(0).printsIDs(span(1, 300)...)
	// A busy machine can only make it slower.
	if took := time.Since(started); took < 1300*time.Millisecond {
		t.Errorf("300 records at 200 a second took %v", took)
	}
}

func TestQueriesRefusedAtStart(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 3)
		db.exec("CREATE TABLE named (name VARCHAR(36) PRIMARY KEY); INSERT INTO named VALUES ('e1')")
		file := func(source settings) *pipeline {
			return newPipeline(t, settings{"source": source.with(settings{"url": db.url}), "sink": stdout})
		}
		for _, c := range []struct {
			source settings
			status int
			words  []string
		}{
			{settings{"query": "SELECT * FROM original"}, 2, []string{"cursor", "repeat"}},
			{settings{"query": "SELECT * FROM original", "cursor": "nope"}, 1, []string{"nope", "note"}},
			{settings{"query": "SELECT * FROM orignal", "cursor": "id"}, 1, []string{"orignal"}},
			{settings{"query": "DELETE FROM original", "cursor": "id"}, 2, []string{"query"}},
			{settings{"table": "original", "start": []int{1, 2}}, 1, []string{"start"}},
			{settings{"table": "named"}, 1, []string{"name", "--until-empty"}},
		} {
			p := file(c.source)
			refuses(t, p.file, c.status, c.words...)
			p.start("check").exits(c.status)
		}
		file(settings{"table": "named"}).drain()
		expectIDs(t, "the source", db.ids("original"), span(1, 3))
	})
}
