package series

import (
	"context"
	"log/slog"
	"time"

	"github.com/reel/reel"
)

// SpliceOptions are the settings of [Topic.Splice].
type SpliceOptions struct {
	// MaxGap is the longest gap that counts as none, once no backfill runs.
	MaxGap time.Duration
	// AcceptGap joins across every hole. A hole can never be filled afterwards.
	AcceptGap bool
	// Logger hears of outages and of each joined segment. It defaults to
	// [slog.Default].
	Logger *slog.Logger
}

// Splice joins the parked segments that history has reached. It is refused while
// a recorder runs, which does that itself. If a gap is left, it returns its
// summary together with an error.
func (t *Topic) Splice(ctx context.Context, o SpliceOptions) (Summary, error) {
	if o.MaxGap < 0 {
		return Summary{}, errNegative
	}
	topics, err := t.client.Topics(ctx, t.name, t.headLog().Topic)
	switch {
	case err != nil:
		return Summary{}, err
	case topics[t.name].Size() == 0:
		return Summary{}, reel.Permanentf("topic %s does not exist: check its name", t.name)
	case topics[t.headLog().Topic].Size() == 0: // nothing was ever parked
		last, err := t.LastTime(ctx)
		return Summary{Last: last}, err
	}
	s, err := t.newOrderedSession(ctx, o.Logger)
	if err != nil {
		return Summary{}, err
	}
	j := newJoiner(s.newRole(recordSlot, splicing), reach{maxGap: o.MaxGap, acceptGap: o.AcceptGap})
	defer j.close(context.WithoutCancel(ctx))
	if j.since, err = s.awaitNoRecorder(ctx); err != nil {
		return Summary{}, err
	}
	if err = j.claim(ctx); err == nil {
		err = j.joinAll(ctx)
	}
	if gap := s.summary.Gap; err == nil && gap != nil {
		err = reel.Permanentf("%d records stay parked, as %s; or give up on the hole with --accept-gap", s.summary.Parked, gap.Why)
	}
	return s.summary, err
}

// awaitNoRecorder tells a recorder that runs from one that was just killed, by
// waiting for its next beat. It returns the offset of the slot's last state.
func (s *session) awaitNoRecorder(ctx context.Context) (int64, error) {
	_, before, err := s.watch(ctx, recordSlot, 0, nil)
	if err != nil {
		return 0, err
	}
	state, offset, err := s.watch(ctx, recordSlot, lapse*s.beat, func(state roleState, offset int64) bool {
		return offset > before || !s.running(state)
	})
	if err == nil && offset > before && state.Phase != ended {
		err = reel.Permanentf("%s is recording or splicing topic %s, and joins the parked records itself once history reaches them: stop it to splice by hand", state.Process, s.name)
	}
	return offset, err
}
