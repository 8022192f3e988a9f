package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

const (
	goodTransform = `{id, cents: (.euros * 100)}`
	badTransform  = `if .id % 5 == 0 then error("no price list for order \(.id)") else {id, cents: (.euros * 10)} end`
)

// A shop is a pipeline of 400 orders in 40 steps. A bad transform, since mended,
// has spoiled the steps 16 to 25.
type shop struct {
	*pipeline
	orders, warehouse *database
}

func newShop(t *testing.T) *shop {
	s := &shop{newPipeline(t, settings{"name": "orders"}), open(t, testenv.SQLite(t)), open(t, testenv.SQLite(t))}
	s.orders.exec("CREATE TABLE orders (id INTEGER PRIMARY KEY, euros INTEGER)")
	for _, part := range []struct {
		first, last int
		transform   string
	}{{1, 150, goodTransform}, {151, 250, badTransform}, {251, 400, goodTransform}} {
		s.orders.exec(fmt.Sprintf(`WITH RECURSIVE n(id) AS (SELECT %d UNION ALL SELECT id + 1 FROM n WHERE id < %d)
			INSERT INTO orders SELECT id, id FROM n`, part.first, part.last))
		s.save(part.transform)
		s.drain()
	}
	s.spreadSteps()
	return s
}

// spreadSteps dates the steps a minute apart, so that each has a bar of the chart to itself.
func (p *pipeline) spreadSteps() {
	open(p.t, p.ledgerURL).exec(`UPDATE reel_steps SET committed_at =
		strftime('%Y-%m-%d %H:%M:%f', 'now', (step - 1 - (SELECT MAX(step) FROM reel_steps)) || ' minutes')`)
}

func (s *shop) save(transform string) {
	must(s.t, os.WriteFile(s.file, fmt.Appendf(nil, `{name: orders, ledger: %q, source: {url: %q, table: orders}, transform: %q,
  sink: {url: %q, table: orders}, step: {records: 10, interval: 50ms}, on_reject: keep}`, s.ledgerURL, s.orders.url, transform, s.warehouse.url), 0o600))
}

// wrongRows counts the orders that the warehouse lacks or has a wrong amount for.
func (s *shop) wrongRows() int {
	return 400 - len(s.warehouse.column("SELECT DISTINCT id FROM orders WHERE cents = id * 100"))
}

// An answer has the fields of the page's routes that these tests look at.
type answer struct {
	status             int
	ID, Command, Error string
	Refusal, Consent   string
	Pipelines          []struct {
		Job struct {
			Ended          bool
			Outcome, Error string
			WaitingFor     string `json:"waiting_for"`
		}
	}
}

func (p *process) ask(method, route string) (a answer) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.url()+"/_page/"+route, nil)
	must(p.t, err)
	reply, err := http.DefaultClient.Do(request)
	must(p.t, err)
	defer reply.Body.Close()
	must(p.t, json.NewDecoder(reply.Body).Decode(&a))
	a.status = reply.StatusCode
	return a
}

func (p *process) plan(action string) answer {
	p.t.Helper()
	return p.ask("POST", "plan?pipeline=orders&first=16&last=25&action="+action)
}

// apply presses a plan's button, and returns what came of it.
func (p *process) apply(plan answer) string {
	p.t.Helper()
	a := p.ask("POST", "apply?pipeline=orders&id="+plan.ID)
	if a.Error != "" {
		return a.Error
	}
	p.until("the change to end", func() bool { a = p.ask("GET", "overview"); return a.Pipelines[0].Job.Ended })
	return a.Pipelines[0].Job.Error + a.Pipelines[0].Job.Outcome
}

func TestPageAppliesOnlyAPlanThatStillHolds(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ui := s.start("ui", "--http", "0", "--allow-changes")
	expectText(t, ui.apply(answer{ID: "never-shown"}), "make a new one")

	redo, overtaken := ui.plan("redo"), ui.plan("undo")
	s.orders.exec("INSERT INTO orders VALUES (401, 0)")
	s.drain()
	expectText(t, ui.apply(redo), "^Done: read 100, written 100")
	expectText(t, ui.apply(redo), "has been used")
	expectText(t, ui.apply(overtaken), `step 42 \(redo\) has come since.*Nothing was changed`)
	if rows := len(s.warehouse.ids("orders")); rows != 401 || s.wrongRows() != 0 {
		t.Errorf("the table has %d rows, and %d orders are wrong", rows, s.wrongRows())
	}
	if refused := ui.plan("rewind"); refused.ID != "" || refused.Consent != "--keep-output" {
		t.Errorf("a rewind that would double rows is planned as %+v", refused)
	}
	expectText(t, ui.apply(ui.plan("rewind&consent=true")), "^Done, as step 52")
	if last := s.lastStep(); *last.Target != 15 || last.Undo {
		t.Errorf("the rewind is %+v", last)
	}
	expectText(t, ui.stop().stderr.String(), "a change from the page begins.*--to-step 15")
}

func TestPageRewindsASelectionThatBeginsWithAnUndo(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.run("rewind", "--to-step", "30", "--undo", "--yes")
	s.drain()
	plan := s.start("ui", "--http", "0").ask("POST", "plan?pipeline=orders&first=39&last=45&action=undo")
	expectText(t, plan.Error+plan.Command, "--to-step 41 --undo$")
}

func TestPageSaysWhatAChangeWaitsForAndOutlivesItsCrash(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.edit(strconv.Quote(goodTransform), `{command: [sh, -c, "for i in $(seq 300); do [ -e hold ] || break; sleep 0.1; done; sed s/euros/cents/"]}`)
	ui := s.start("ui", "--http", "0", "--allow-changes")
	plan := ui.plan("redo")
	s.saveBeside("hold", "")
	ui.ask("POST", "apply?pipeline=orders&id="+plan.ID)
	ui.until("the change to wait", func() bool {
		return strings.Contains(ui.ask("GET", "overview").Pipelines[0].Job.WaitingFor, "the command sh")
	})
	ui.signal(os.Kill)
	must(t, os.Remove(filepath.Join(filepath.Dir(s.file), "hold")))

	ui = s.start("ui", "--http", "0", "--allow-changes")
	expectText(t, ui.apply(ui.plan("redo")), "^Done: read 100, written 100")
}

func TestPageOnlyLooksButItsCommandMends(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the command is for a POSIX shell")
	}
	const name = `-it's $(exit 9) "odd"; *.yaml`
	s := newShop(t)
	dir := filepath.Dir(s.file)
	must(t, os.Rename(s.file, filepath.Join(dir, name)))
	ui := launch(t, exec.Command("sh", "-c", `cd "$1" && exec "$0" ui --http 0 -- "$2"`, binary, dir, name))
	plan := ui.plan("redo")
	expectText(t, ui.apply(plan), "--allow-changes")
	for route, status := range map[string]int{
		"GET timeline?pipeline=orders&since=0&until=9999999&width=1": 400,
		"GET timeline?pipeline=orders&since=0&until=1&width=0":       400,
		"GET steps?pipeline=orders&first=-1&last=x":                  400,
		"GET steps?pipeline=other&first=1&last=2":                    404,
		"POST records?pipeline=orders&step=0":                        400,
		"POST records?pipeline=orders&step=99":                       409,
		"POST plan?pipeline=orders&action=reset&first=1&last=2":      400,
		"POST plan?pipeline=orders&action=redo&first=0&last=0":       409,
	} {
		method, path, _ := strings.Cut(route, " ")
		if a := ui.ask(method, path); a.status != status || a.Error == "" {
			t.Errorf("%s: got %+v, want status %d and an error", route, a, status)
		}
	}
	if s.wrongRows() != 100 {
		t.Fatal("the page has changed the table")
	}
	launch(t, exec.Command("sh", "-c", `cd "$1" && program=$0 && reel() { "$program" "$@"; } && `+plan.Command+" --yes", binary, dir)).exits(0)
	if s.wrongRows() != 0 {
		t.Errorf("%s leaves %d orders wrong", plan.Command, s.wrongRows())
	}
}

func TestPageFlagsThatMakeNoSense(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "reel.yaml", "name: orders")
	start(t, "run", file, "--allow-changes").exits(2).says("add --http")
	start(t, "demo", "--http", "0").exits(2).says("add --stay")
	start(t, "ui", file, file, "--http", "0").exits(2).says("its own name")
	start(t, "ui", file, "--http", "").exits(2).says("an address")
	start(t, "ui", "--http", "0").exits(2).says("reel.yaml")
}
