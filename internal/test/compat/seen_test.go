package compat

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
)

// A sighting is one thing that reel reports of what is stored.
type sighting struct {
	Of    string `json:"of"`
	Value any    `json:"is"`
}

// sightings spells them as a JSON array, one a line.
func (w *world) sightings(all []sighting) []byte {
	text := []byte("[")
	for _, s := range all {
		line, err := json.Marshal(s)
		must(w.t, err)
		text = fmt.Appendf(text, "\n%s,", line)
	}
	return append(text[:len(text)-1], "\n]\n"...)
}

func (w *world) seePipelines(ledger *reel.Ledger, routes []route) []byte {
	var all []sighting
	for _, r := range routes {
		status, err := ledger.Status(w.t.Context(), r.name)
		must(w.t, err)
		// These go by the clock.
		status.Time, status.Workers = time.Time{}, nil
		all = append(all, sighting{r.name, status})
		for _, step := range w.steps(&reel.Pipeline{Name: r.name, Ledger: ledger}) {
			all = append(all, sighting{fmt.Sprintf("%s step %d", r.name, step.Number), step})
		}
		for reject, err := range ledger.Rejects(w.t.Context(), r.name, reel.StepFilter{}) {
			must(w.t, err)
			all = append(all, sighting{r.name + " reject", reject})
		}
	}
	return w.sightings(all)
}

// routesIn returns those of the routes that a fixture has. Later ones may have more.
func (w *world) routesIn(seen []byte, routes []route) []route {
	var all []sighting
	must(w.t, json.Unmarshal(seen, &all))
	return slices.DeleteFunc(slices.Clone(routes), func(r route) bool {
		return !slices.ContainsFunc(all, func(s sighting) bool { return s.Of == r.name })
	})
}

func (w *world) hasTyped(seen []byte) bool { return len(w.routesIn(seen, typedRoutes)) > 0 }

func (w *world) expectPipelinesSeen(seen []byte, ledger *reel.Ledger) {
	w.t.Helper()
	w.expectSeen(seen, w.seePipelines(ledger, w.routesIn(seen, slices.Concat(routes, typedRoutes))))
}

// expectSeen fails unless today's code reports all that the release did.
func (w *world) expectSeen(then, now []byte) {
	w.t.Helper()
	var was, is []sighting
	must(w.t, json.Unmarshal(then, &was))
	must(w.t, json.Unmarshal(now, &is))
	for i := range min(len(was), len(is)) {
		if was[i].Of != is[i].Of || !holds(is[i].Value, was[i].Value) {
			w.t.Fatalf("the release saw\n%v\nand today's code sees\n%v", was[i], is[i])
		}
	}
	if len(was) != len(is) {
		w.t.Fatalf("the release saw %d things, and today's code sees %d", len(was), len(is))
	}
}

// holds is equality of JSON values, except that objects may have gained fields.
func holds(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		object, ok := now.(map[string]any)
		for name, value := range then {
			ok = ok && holds(object[name], value)
		}
		return ok
	case []any:
		array, ok := now.([]any)
		return ok && slices.EqualFunc(array, then, holds)
	}
	return now == then
}
