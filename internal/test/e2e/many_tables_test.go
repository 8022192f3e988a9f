package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pause"
	"github.com/reel/reel/internal/test/testenv"
)

var eventKinds = []string{"click", "view", "sale"}

// A sighting is what one statement saw of all three tables.
type sighting struct{ rows, lastID int }

// watchEvents reads the tables again and again, until the function that it returns is called.
func watchEvents(t *testing.T, db *database) (stop func() []sighting) {
	ctx, cancel := context.WithCancel(t.Context())
	seen, done := map[sighting]bool{}, make(chan struct{})
	go func() {
		defer close(done)
		for pause.For(ctx, 2*time.Millisecond) == nil {
			var s sighting
			var lastID float64
			err := db.QueryRow("SELECT COUNT(*), COALESCE(MAX(id), 0) FROM (SELECT id FROM raw_click UNION ALL SELECT id FROM raw_view UNION ALL SELECT id FROM raw_sale) e").
				Scan(&s.rows, &lastID)
			if s.lastID = int(lastID); err == nil { // it fails until all three are created
				seen[s] = true
			}
		}
	}()
	t.Cleanup(func() { cancel(); <-done })
	return func() []sighting { cancel(); <-done; return slices.Collect(maps.Keys(seen)) }
}

func TestManyTablesThroughKillsAndARedo(t *testing.T) {
	const events, kills = 60_000, 8
	onEachDatabase(t, func(t *testing.T, db *database) {
		k, g := newTopic(t, 1), readGuide(t, "guides/many-tables.md")
		var values []string
		want := map[string][]int{}
		for _, id := range span(1, events) {
			kind := eventKinds[id%3]
			values, want[kind] = append(values, fmt.Sprintf(`{"id":%d,"kind":%q}`, id, kind)), append(want[kind], id)
		}
		k.produce(0, values...)
		variables := map[string]string{"BROKER": k.broker, "TOPIC": k.name, "DATABASE_URL": db.url}
		p := &pipeline{t: t, name: "events", ledgerURL: testenv.SQLite(t)}
		text := os.Expand(g.blocks("yaml")[0], func(name string) string { return variables[name] }) + "step: {records: 700}\nledger: " + p.ledgerURL + "\n"
		p.file = writeFile(t, "reel.yaml", text)
		expectTables := func(when string) {
			t.Helper()
			for _, kind := range eventKinds {
				expectIDs(t, "raw_"+kind+" "+when, db.ids("raw_"+kind), want[kind])
			}
		}

		stopWatching := watchEvents(t, db)
		random, pending := rand.New(rand.NewPCG(1, 0)), 0
		for range kills {
			if killInFlow(p, random); p.recordsIn(reel.StatePending) > 0 {
				pending++
			}
		}
		if done := p.recordsIn(reel.StateDone); pending == 0 || done >= events {
			t.Errorf("%d kills left a pending step, and the last came after %d events, so they prove nothing", pending, done)
		}
		p.follow(strings.Replace(g.blocks("sh")[0], "--until-empty", "--until-empty --takeover", 1))
		expectTables("after the kills")

		// The redo sends its clicks to the views.
		ends, total, moved := map[int]bool{0: true}, 0, map[int]bool{}
		for _, step := range p.steps() {
			if step.Kind == reel.KindData && step.State == reel.StateDone {
				for _, id := range span(total+1, total+int(step.Written)) {
					moved[id] = step.Number >= 2 && step.Number <= 4 && eventKinds[id%3] == "click"
				}
				total += int(step.Written)
				ends[total] = true
			}
		}
		stay := slices.DeleteFunc(slices.Clone(want["click"]), func(id int) bool { return moved[id] })
		if len(stay) == len(want["click"]) {
			t.Fatal("the steps to redo have no click")
		}
		want["view"] = append(want["view"], slices.DeleteFunc(want["click"], func(id int) bool { return !moved[id] })...)
		want["click"] = stay
		p.saveBeside("reel.yaml", strings.Replace(text, ".value.kind'", `(if .value.kind == "click" then "view" else .value.kind end)'`, 1))
		p.follow(g.blocks("sh")[1])
		expectTables("after the redo")

		p.run("rewind", "--to-step", "0", "--undo", "--yes")
		clear(want)
		expectTables("after the undo")

		sightings := stopWatching()
		for _, s := range sightings {
			if s.rows != s.lastID || !ends[s.rows] {
				t.Fatalf("a reader saw %d events up to the id %d, which is not where a step ended", s.rows, s.lastID)
			}
		}
		if len(sightings) <= kills {
			t.Errorf("the reader saw only %d states, which proves nothing", len(sightings))
		}
	})
}

func TestTheSettingOfManyTables(t *testing.T) {
	t.Parallel()
	from, to := open(t, testenv.SQLite(t)), open(t, testenv.SQLite(t))
	from.fill("original", 3)
	file := func(url, table string) string {
		return writeFile(t, "reel.yaml", fmt.Sprintf("name: p\nsource:\n  url: %s\n  table: original\nsink:\n  url: %s\n  %s\n", from.url, url, table))
	}
	for _, unquoted := range []string{"{table}", "{schema}.{table}", "{table}_raw"} {
		start(t, "check", file(to.url, "table: "+unquoted)).exits(2).says("quotes")
	}
	start(t, "check", file(to.url, `table: "{schema}.{table}"`)).exits(2).says("{schema}_{table}")
	start(t, "check", file(from.url, "")).exits(2).says("back into")
	run(t, "run", "--until-empty", file(to.url, ""))
	expectIDs(t, "the table of the same name", to.ids("original"), span(1, 3))
}
