package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/reel/reel"
	"github.com/reel/reel/series"
)

// loadEdited loads the newest fixture as a later release might have written it.
func loadEdited(t *testing.T, name, pattern, replacement string) *world {
	text := txtar.Format(readFixture(t, newestSet(t), name))
	w := newWorld(t, sqliteDatabase)
	w.load(txtar.Parse(regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement))))
	return w
}

func expectUpgrade(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "upgrade reel") {
		t.Errorf("got error %v, want one that says to upgrade reel", err)
	}
}

func routeNamed(name string) route {
	return routes[slices.IndexFunc(routes, func(r route) bool { return r.name == name })]
}

func TestNewerLedgerIsRefused(t *testing.T) {
	w := loadEdited(t, "sqlite", `(reel_migrations VALUES \(3,) 2`, "$1 999")
	_, err := reel.OpenLedger(t.Context(), w.pool)
	expectUpgrade(t, err)
}

func TestNewerSeriesIsRefused(t *testing.T) {
	w := loadEdited(t, "series", `(reel_series\\":)\d+`, "${1}999")
	_, err := w.series(seriesName).Splice(t.Context(), series.SpliceOptions{Logger: quiet})
	expectUpgrade(t, err)
	w.expectReadings("after the refusal", 9)
}

func TestNewerMarkersAreRefused(t *testing.T) {
	w := loadEdited(t, "sqlite", `(\\*")written\\*":(\d+)(\\*")?}`, `${1}version${1}:999}`)
	ledger, empty := w.ledger(), w.emptyLedger()
	for _, name := range []string{"by_time", "by_key", "staged"} {
		expectUpgrade(t, w.pipeline(routeNamed(name), ledger).Run(t.Context()))
		_, err := w.pipeline(routeNamed(name), empty).Reset(t.Context(), reel.ToSink())
		expectUpgrade(t, err)
	}
}

// Taken for a step that did not commit, such a marker would double its records.
func TestUnknownMarkerSettlesNothing(t *testing.T) {
	for name, edit := range map[string][2]string{
		"by_time": {`'committed'`, `'sealed'`},
		"by_key":  {`\\"(id|step)\\":(\\"[0-9a-f]{32}|\d+)`, `\"new_$1\":$2`},
	} {
		t.Run(name, func(t *testing.T) {
			w := loadEdited(t, "sqlite", edit[0], edit[1])
			p := w.pipeline(routeNamed(name), nil)
			pending := reel.Mark{Pipeline: name, ID: w.pipelineID(name)}
			must(t, w.admin.QueryRow("SELECT step, epoch FROM reel_steps WHERE state = 'pending' AND pipeline = ?", name).
				Scan(&pending.Step, &pending.Epoch))
			_, err := p.Sink.(reel.Resolver).Resolve(t.Context(), pending)
			expectUpgrade(t, err)
		})
	}
}
