package sqlsource

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/recheck"
)

// A witness is what lay behind a position when it was reached. Rows may leave
// from there, but none may turn up, and none may become another row.
// Ledgers store it, so its JSON and its hashes are fixed.
type witness struct {
	// Basis stands for the position, and for all that decides which rows there are and
	// how their positions are spelled. Under another one the witness says nothing.
	Basis uint32 `json:"b"`
	// Window counts the rows that were read last, oldest first, up to the position.
	Window []stretch `json:"w,omitempty"`
	// Sparsest is the stretch before the window that lacks the most ids. That is
	// where a counter goes on after ids were set by hand far ahead of it.
	Sparsest *stretch `json:"h,omitempty"`
	Sample   *sample  `json:"s,omitempty"`
}

// parseWitness returns an empty witness for a text that does not apply to l and the position.
func (l *layout) parseWitness(text string, at reel.Position) (w witness) {
	if json.Unmarshal([]byte(text), &w) != nil || w.Basis != l.basis(at) || w.Sample != nil && !w.Sample.valid() {
		return witness{Basis: l.basis(at)}
	}
	return w
}

func (w witness) String() string {
	text, _ := json.Marshal(w) // positions are JSON
	return string(text)
}

func (l *layout) basis(at reel.Position) uint32 {
	text := fmt.Sprintf("%s %q", at, l.setup)
	if l.table.Query {
		text += l.relation
	}
	for _, i := range l.cursor {
		if c := l.table.Columns[i]; c.Type != reel.TypeInteger { // an integer is spelled alike at any width
			text += " " + c.Declared
		}
	}
	return crc32.ChecksumIEEE([]byte(text))
}

// A watch is what Read remembers of the witness that it was given or gave last.
type watch struct {
	text string
	// witness is the one in text, less the rows that have left since and with the updates.
	witness witness
	// due is when the next full look may begin.
	due time.Time
	// warned is true once the log has told of an accepted risk.
	warned bool
}

// backlogRest spares a short copy the count of a whole large step, which it could not make up for.
const backlogRest = 3 * time.Second

// checkWitness compares the table with want's witness, after got was read, and returns
// got's. A look that is not due is only put off: the next witness keeps the sample.
// A step that catches up gets a brief look anyway, where that is cheap. A position
// that has no witness gets one in memory while it is followed.
func (s *source) checkWitness(ctx context.Context, r rows, want, got reel.Range, backlog bool) (string, error) {
	moved := got.Until != got.From
	// A descending read leaves every new row behind it.
	if r.descending || !moved && want.Witness == "" && (want.From == "" || want.Until != "") {
		return "", nil
	}
	now := s.watch
	if now.text != want.Witness || now.witness.Basis != r.basis(want.From) {
		now.text, now.witness = want.Witness, r.parseWitness(want.Witness, want.From)
		if want.Witness != "" || want.From == "" {
			now.due = time.Time{}
		}
	}
	began := time.Now()
	full := !began.Before(now.due)
	if old := now.witness.Sample; full || moved && !backlog && r.indexed() && (old == nil || !old.heavy) {
		found, err := s.look(ctx, r, &now.witness, got, full)
		if err == nil && found != nil && !s.accepts(r, found) {
			s.watch, err = watch{}, found // a reset to the same position must not find this witness
		}
		if err != nil {
			return "", err
		}
		if lag := s.options.Lag; found != nil && lag != nil && *lag == 0 && !now.warned {
			reel.Warn(ctx, found.sign+"; going on, as lag is 0s")
			now.warned = true
		}
		if full {
			if now.due = recheck.Due(began, 1); backlog {
				now.due = now.due.Add(backlogRest)
			}
		}
	}
	if moved {
		now.witness = now.witness.after(r.layout, got)
		now.text = now.witness.String()
	}
	s.watch = now
	return now.text, nil
}

// Witness implements [reel.Witnesser].
func (s *source) Witness(ctx context.Context, partition string, at reel.Position) (string, error) {
	r, err := s.rows(ctx)
	if err != nil || r.descending {
		return "", err
	}
	here := reel.Range{Partition: partition, From: at, Until: at}
	if err := r.checkPartition([]reel.Range{here}); err != nil {
		return "", err
	}
	w := witness{Basis: r.basis(at)}
	if _, err := s.look(ctx, r, &w, here, true); err != nil {
		return "", s.explain(ctx, r, err)
	}
	return w.String(), nil
}

// look checks the witness of step.From, and gives it a sample at step.Until. That
// is taken first, so that the check vouches for the table that it is of.
func (s *source) look(ctx context.Context, r rows, w *witness, step reel.Range, full bool) (*contradiction, error) {
	var floor reel.Position
	if len(s.options.Start)+len(s.options.After) > 0 { // rows before the start are not wanted
		if floor = step.From; len(w.Window) > 0 {
			floor = w.Window[0].From
		}
	}
	var fresh *sample
	moved := step.Until != step.From
	if old := w.Sample; moved || old == nil || old.rows() < sampledRows && old.From != floor {
		var err error
		if fresh, err = r.takeSample(ctx, floor, step.Until); err != nil {
			return nil, err
		}
	}
	found, now, err := s.check(ctx, r, w, step.From, full)
	if err != nil || fresh == nil {
		return found, err
	}
	if fresh.hints = now.hints(r.layout, fresh.Until); !moved && w.Sample != nil {
		fresh.hints = w.Sample.hints
	}
	w.Sample = fresh
	return found, nil
}

// accepts reports whether reading goes on despite what was found. A first copy of
// what cannot be followed expects late rows, and a lag of 0s accepts them.
func (s *source) accepts(r rows, found *contradiction) bool {
	if found.replaced && !found.doubtful {
		return false
	} else if lag := s.options.Lag; lag != nil && *lag == 0 {
		return true
	}
	p := s.bounds.plan.Load()
	return r.info().Unfollowable != nil || p != nil && p.refusal() != nil
}
