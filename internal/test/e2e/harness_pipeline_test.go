package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// settings are a pipeline file, or a section of one.
type settings map[string]any

// A pipeline is a pipeline file and its ledger.
type pipeline struct {
	t          *testing.T
	name, file string
	ledgerURL  string
	ledger     *database
}

// newPipeline writes a pipeline file. Unless the settings say otherwise, it has
// a name of its own, a SQLite ledger and a short interval.
func newPipeline(t *testing.T, given settings) *pipeline {
	t.Helper()
	all := settings{"name": testenv.Name(t), "ledger": testenv.SQLite(t), "step": settings{"interval": "50ms"}}
	maps.Copy(all, given)
	text, err := yaml.Marshal(all)
	must(t, err)
	return &pipeline{t: t, name: all["name"].(string), file: writeFile(t, "reel.yaml", string(text)), ledgerURL: all["ledger"].(string)}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// start calls a command on the pipeline's file.
func (p *pipeline) start(command string, flags ...string) *process {
	p.t.Helper()
	return start(p.t, append([]string{command, p.file}, flags...)...)
}

// run calls a command that must succeed, and returns its standard output.
func (p *pipeline) run(command string, flags ...string) string {
	p.t.Helper()
	return p.start(command, flags...).exits(0).stdout.String()
}

// drain delivers all that the source holds.
func (p *pipeline) drain() {
	p.t.Helper()
	p.run("run", "--until-empty")
}

// steps returns the lines of "reel steps".
func (p *pipeline) steps() (steps []reel.Step) {
	p.t.Helper()
	for line := range strings.Lines(p.run("steps", "--json")) {
		var step reel.Step
		must(p.t, json.Unmarshal([]byte(line), &step))
		steps = append(steps, step)
	}
	return steps
}

func (p *pipeline) lastStep() reel.Step {
	p.t.Helper()
	steps := p.steps()
	return steps[len(steps)-1]
}

// recordsIn counts the records of the data steps in a state. It queries the
// ledger's tables, as a command would take longer than a step does; before the
// first run has made them, it returns 0.
func (p *pipeline) recordsIn(state reel.State) (n int) {
	if p.ledger == nil {
		p.ledger = open(p.t, p.ledgerURL)
	}
	_ = p.ledger.QueryRow("SELECT COALESCE(SUM(records), 0) FROM reel_steps WHERE kind = 'data' AND state = '" +
		string(state) + "' AND pipeline = '" + p.name + "'").Scan(&n)
	return n
}

// reaches waits until the worker's pipeline has delivered n records in all.
func (p *pipeline) reaches(worker *process, n int) {
	p.t.Helper()
	worker.until("the ledger to show the records", func() bool { return p.recordsIn(reel.StateDone) >= n })
}
