package reel

import (
	"cmp"
	"context"
	"errors"

	"github.com/reel/reel/internal/ledger"
)

// A Verdict tells what would stop a run at its start.
type Verdict struct {
	// Guarantee is what a run would promise.
	Guarantee string
	// Unfollowable is set if the source cannot be followed. MayCopy then says
	// whether a run with UntilEmpty could still make a first copy.
	Unfollowable error
	MayCopy      bool
	// LedgerErrs are the changes that the ledger would refuse, and SinkErr is set if
	// the sink has lost what the ledger says that it holds.
	LedgerErrs []error
	SinkErr    error
}

// Check judges a source and a sink, as they have described themselves, by the rules
// of a run, and changes nothing. An end without an Identity was not reached, and is
// not judged. The Ledger is nil if there is none yet.
//
// peek, if set, stands in for [Resolver.Begin]. It must create nothing.
func (p *Pipeline) Check(ctx context.Context, source SourceInfo, sink SinkInfo, peek func(context.Context, Mark) (Mark, error)) (v Verdict) {
	s := p.newSession(ctx)
	s.source, s.sink = source, sink
	s.identify()
	refuse := func(judged bool, err error) {
		if judged && err != nil {
			v.LedgerErrs = append(v.LedgerErrs, err)
		}
	}
	var entry ledger.Entry
	if s.ledger != nil {
		var err error
		entry, err = s.ledger.Entry(ctx)
		refuse(!errors.Is(err, ErrNotStarted), err)
	}
	again := entry.MayCopy(s.unfollowable())
	v.Guarantee, v.Unfollowable, v.MayCopy = s.identity.Guarantee, cmp.Or(again, s.unfollowable()), again == nil
	if entry.ID != "" {
		refuse(source.Identity != "", entry.SameSource(s.identity))
		refuse(sink.Identity != "", entry.SameSink(s.identity))
		refuse(source.Identity != "", entry.KeptBy(s.identity))
	}
	if peek == nil || entry.ID != "" && entry.SameEnds(s.identity) != nil {
		return v
	}
	first := Mark{Pipeline: p.Name}
	if entry.ID != "" {
		first.ID, first.Since = entry.ID, entry.Since()
	}
	newest, err := peek(ctx, first)
	if v.SinkErr = cmp.Or(err, checkMarkVersion(newest)); v.SinkErr != nil {
		return v
	}
	if err := s.checkMarker(ctx, entry, newest); newest.Step < entry.MarkerStep {
		v.SinkErr = err
	} else {
		refuse(!errors.Is(err, ledger.ErrStale), err)
	}
	return v
}
