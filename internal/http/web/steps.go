package web

import (
	"bytes"
	"errors"
	"iter"
	"net/http"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/recordform"
)

// What one answer holds at most.
const (
	mostSteps   = 50
	mostRecords = 20
	longestLine = 4 << 10
)

// A stepView has its positions as text, since a browser would round them.
type stepView struct {
	reel.Step
	Ranges []rangeView `json:"ranges"`
}

type rangeView struct {
	reel.Range
	From  string `json:"from"`
	Until string `json:"until"`
}

func listSteps(r *http.Request, p *shown) (any, error) {
	var filter reel.StepFilter
	if err := readNumbers(r, map[string]*int64{"first": &filter.First, "last": &filter.Last}); err != nil {
		return nil, err
	}
	ledger, err := p.Ledger(r.Context())
	if err != nil {
		return nil, err
	}
	steps, err := firstOf(mostSteps, ledger.Steps(r.Context(), p.Name(), filter))
	views := make([]stepView, len(steps))
	for i, step := range steps {
		views[i] = stepView{step, []rangeView{}}
		for _, r := range step.Ranges {
			views[i].Ranges = append(views[i].Ranges, rangeView{r, string(r.From), string(r.Until)})
		}
	}
	return views, err
}

func firstOf[T any](n int, all iter.Seq2[T, error]) (first []T, _ error) {
	for item, err := range all {
		if err != nil {
			return nil, err
		}
		if first = append(first, item); len(first) == n {
			break
		}
	}
	return first, nil
}

type rejectView struct {
	Table  string `json:"table,omitempty"`
	Op     string `json:"op,omitempty"`
	Field  string `json:"field"`
	Reason string `json:"reason"`
	Record string `json:"record"`
}

func listRejects(r *http.Request, p *shown) (any, error) {
	var step int64
	if err := readNumbers(r, map[string]*int64{"step": &step}); err != nil {
		return nil, err
	}
	ledger, err := p.Ledger(r.Context())
	if err != nil {
		return nil, err
	}
	rejects, err := firstOf(mostRecords, ledger.Rejects(r.Context(), p.Name(), reel.StepFilter{First: step, Last: step}))
	views := make([]rejectView, len(rejects))
	for i, reject := range rejects {
		views[i] = rejectView{shorten([]byte(reject.Record.Table())), reject.Record.Op.String(),
			shorten([]byte(reject.Field)), shorten([]byte(reject.Reason)), shorten(recordform.Append(nil, &reject.Record))}
	}
	return views, err
}

// listRecords answers with lines of text, which keeps every digit of their numbers.
func listRecords(r *http.Request, p *shown) (any, error) {
	var step int64
	if err := readNumbers(r, map[string]*int64{"step": &step}); err != nil {
		return nil, err
	} else if step == 0 { // which to a filter means all steps
		return nil, badRequest("step 0 is the start and has no records")
	}
	select {
	case p.replaying <- struct{}{}:
		defer func() { <-p.replaying }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	first := head{lines: []string{}}
	if err := p.Replay(r.Context(), step, r.FormValue("raw") == "true", &first); err != nil && !first.full() {
		return nil, err
	}
	return first.lines, nil
}

// A head keeps the first lines that are written to it, and fails after them.
type head struct {
	lines []string
	line  []byte
}

func (h *head) full() bool { return len(h.lines) == mostRecords }

func (h *head) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		if h.full() {
			return 0, errors.New("the page shows no more records")
		}
		if len(h.line) <= longestLine {
			h.line = append(h.line, part...)
		}
		if part[len(part)-1] == '\n' {
			h.lines, h.line = append(h.lines, shorten(h.line)), h.line[:0]
		}
	}
	return len(text), nil
}

func shorten(line []byte) string {
	if line = bytes.TrimSuffix(line, []byte("\n")); len(line) > longestLine {
		return string(bytes.ToValidUTF8(line[:longestLine], nil)) + "… (cut short)"
	}
	return string(line)
}
