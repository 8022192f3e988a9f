//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// The targets for recovery. docs/contributing/testing.md says when each clock starts.
const (
	afterReturn  = 5 * time.Second
	afterTimeout = 60 * time.Second // of a frozen worker's lock, or of a dead connection
	afterLapse   = 10*time.Second + afterReturn
	afterSession = 8*time.Second + afterReturn
)

type outcome struct {
	// variant extends the fault's kind by what came of it.
	variant      string
	inDoubt      bool
	took, target time.Duration
}

// timed waits for the job to recover, counting from now.
func timed(j job, target time.Duration, inDoubt bool) outcome {
	began := time.Now()
	j.recovers()
	return outcome{inDoubt: inDoubt, took: time.Since(began), target: target}
}

// A tally has the outcomes of a run by the kind of fault.
type tally struct {
	mu    sync.Mutex
	kinds map[string][]outcome
	n     int
}

func (t *tally) add(kind string, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds == nil {
		t.kinds = map[string][]outcome{}
	}
	t.kinds[kind] = append(t.kinds[kind], o)
	t.n++
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.n
}

func (t *tally) late() (n int) {
	for _, outcomes := range t.kinds {
		n += countLate(outcomes)
	}
	return n
}

func countLate(outcomes []outcome) (n int) {
	for _, o := range outcomes {
		if o.took > o.target {
			n++
		}
	}
	return n
}

func (t *tally) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tcount\tin doubt\tmedian\tworst\ttarget\tover it")
	var allInDoubt int
	for _, kind := range slices.Sorted(maps.Keys(t.kinds)) {
		outcomes := t.kinds[kind]
		var times []float64
		var inDoubt int
		for _, o := range outcomes {
			times = append(times, o.took.Seconds())
			if o.inDoubt {
				inDoubt++
			}
		}
		slices.Sort(times)
		n := len(times)
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f s\t%.1f s\t%.0f s\t%d\n",
			kind, n, inDoubt, (times[(n-1)/2]+times[n/2])/2, times[n-1], outcomes[0].target.Seconds(), countLate(outcomes))
		allInDoubt += inDoubt
	}
	fmt.Fprintf(table, "all\t%d\t%d\t\t\t\t%d\n", t.n, allInDoubt, t.late())
	_ = table.Flush() // a builder does not fail
	return text.String()
}
