package reel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

// markDetail is a marker's Detail, a stored format. It says enough to go on from
// the sink's markers alone, should the ledger be lost.
type markDetail struct {
	// Version is left out of a marker that stands alone, which version 1 can read.
	Version int `json:"version,omitempty"`
	// Source is the identity of the source that the positions refer to.
	Source string `json:"source"`
	// Positions are those of all partitions after this step and the done ones; one
	// that is left out stands at its beginning. If Partial, they are the step's own.
	Positions map[string]Position `json:"positions"`
	Partial   bool                `json:"partial,omitempty"`
	// Since is as in [Mark].
	Since int64 `json:"since,omitempty"`
	// Pending are other workers' steps that were in flight. Each one moves the
	// positions further if it turns out to have committed.
	Pending []markedStep `json:"pending,omitempty"`
	Written int64        `json:"written"`
}

type markedStep struct {
	Step      int64               `json:"step"`
	Epoch     int64               `json:"epoch"`
	Positions map[string]Position `json:"positions"`
}

func readMarkDetail(m Mark) (detail markDetail, err error) {
	if err := json.Unmarshal([]byte(m.Detail), &detail); err != nil {
		return detail, Permanentf("sink: the marker of step %d is damaged: %w", m.Step, err)
	}
	return detail, nil
}

// markVersion is the newest format of markers that this reel reads. A detail
// without a version is of version 1.
const markVersion = 2

// checkMarkVersion refuses a marker that a later release wrote and this one would misread.
func checkMarkVersion(m Mark) error {
	var head struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal([]byte(m.Detail), &head) // readMarkDetail reports damage
	if head.Version > markVersion {
		return Permanentf("sink: the marker of step %d is in format %d, and this reel knows only up to %d: upgrade reel",
			m.Step, head.Version, markVersion)
	}
	return nil
}

// mark returns the step's marker; without a detail it is only its key.
func (s *session) mark(step *Step, detail *markDetail) Mark {
	m := Mark{Pipeline: s.Name, ID: s.id, Step: step.Number, Epoch: step.epoch}
	if step.Kind == KindRedo {
		m.Replaces = *step.Target
	}
	if detail != nil {
		detail.Source, m.Since = s.identity.source, detail.Since
		// Positions are compared as text, so their <, > and & must stay as they are.
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(detail) // read checks that positions are JSON
		m.Detail = strings.TrimSuffix(text.String(), "\n")
	}
	return m
}

// newestMarker calls Begin. A sink without markers has none.
func (s *session) newestMarker(ctx context.Context, m Mark) (newest Mark, err error) {
	if resolver, ok := s.Sink.(Resolver); ok {
		err = s.useSink(func() (err error) {
			newest, err = resolver.Begin(ctx, m)
			return err
		})
	}
	return newest, cmp.Or(err, checkMarkVersion(newest))
}

// peekMarker reads the sink's newest marker under an ID that nobody writes
// with, so that it fences nobody.
func (s *session) peekMarker(ctx context.Context) (Mark, error) {
	return s.newestMarker(ctx, Mark{Pipeline: s.Name, ID: newID(), Epoch: 1})
}

// since returns the first step whose output no reset has given up.
func (e entry) since() int64 { return max(1, e.startStep) }

// begin opens the epoch that was just granted, and refuses a ledger and a sink
// that do not belong together.
func (s *session) begin(ctx context.Context, granted entry) error {
	s.id = granted.id
	newest, err := s.newestMarker(ctx, Mark{Pipeline: s.Name, ID: granted.id, Epoch: granted.lastEpoch, Since: granted.since()})
	if err != nil {
		return err
	}
	s.marked = newest
	return s.checkMarker(ctx, granted, newest)
}

// checkMarker refuses if the sink lacks the ledger's last step or the ledger the
// sink's. Other workers may add steps meanwhile, so each side is compared with a
// later look at the other: before was read before the marker, the step after it.
func (s *session) checkMarker(ctx context.Context, before entry, newest Mark) error {
	if !s.identity.exactlyOnce || newest.Step == before.markerStep && newest.ID == before.markerID {
		return nil
	}
	const mend = "`reel reset --to-sink` goes on from where the sink stands, `reel reset --to-earliest` starts again"
	if newest == (Mark{}) {
		return fmt.Errorf("%w: the ledger has step %d and the sink has no marker at all; if the sink still holds its records and "+
			"only the markers were lost, `reel reset --to-ledger` goes on from where the ledger stands; if it was deleted, "+
			"`reel reset --to-earliest` starts again", ErrChanged, before.markerStep)
	}
	if newest.Step < before.markerStep {
		return fmt.Errorf("%w: the ledger has step %d and the sink's newest marker is of step %d, so the sink "+
			"(or its markers) was deleted or restored from a backup; %s", ErrChanged, before.markerStep, newest.Step, mend)
	}
	return s.book.view(ctx, func(tx *bookTx) error {
		step, err := tx.step(newest.Step)
		switch ours := newest.ID == tx.entry.id; {
		case err != nil:
			return err
		case ours && step != nil && step.epoch == newest.Epoch && step.State != StateAborted:
			return nil
		case tx.entry.startStep != before.startStep: // pruned or reset meanwhile
			return errStale
		}
		return fmt.Errorf("%w: the sink has step %d of pipeline %q and this ledger does not, so the ledger "+
			"was deleted or restored from a backup, or is another one; %s", ErrChanged, newest.Step, s.Name, mend)
	})
}

// A resolve tells whether a step committed, as [Resolver.Resolve] does.
type resolve func(context.Context, Mark) (Mark, error)

// committed asks the sink, which must be a [Resolver].
func (s *session) committed(ctx context.Context, m Mark) (stored Mark, err error) {
	err = s.useSink(func() (err error) {
		stored, err = s.Sink.(Resolver).Resolve(ctx, m)
		return err
	})
	return stored, cmp.Or(err, checkMarkVersion(stored))
}
