package keyset

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/recheck"
)

// A Renewable partition is kept in things, such as indices, that can be made again
// under their names without a change to the source's identity.
type Renewable interface {
	Partition
	// Origin returns the ID of what now has the name that a position refers to, or "".
	Origin(ctx context.Context, at reel.Position) (string, error)
	// HoldsUpTo reports whether that has records at or before the position.
	HoldsUpTo(ctx context.Context, at reel.Position) (bool, error)
}

// A witness is what lay behind a position. Records may leave from there, and be
// updated, but a store that gives their places to others has started over.
// Ledgers store it, so its JSON is fixed.
type witness struct {
	// Basis stands for all that decides which records there are, and what they
	// look like. Under another one the witness says nothing.
	Basis uint16 `json:"b"`
	// Head has the first records, whose places a counter that starts over gives out
	// first. Its stretch never moves. Tail has the last ones that were read, or in
	// a backlog those of some steps before.
	Head *sample `json:"h,omitempty"`
	Tail *sample `json:"t,omitempty"`
	// Origin is that of the tail's end.
	Origin string `json:"o,omitempty"`
}

func (w witness) String() string {
	text, _ := json.Marshal(w) // positions are JSON
	return string(text)
}

// A watch is what Read remembers of the witness that it was given or gave last.
type watch struct {
	at   reel.Position
	text string
	// witness is the one in text, brought up to date while the position rests.
	witness witness
	due     time.Time
	warned  string
}

// A checker compares one partition with a witness.
type checker struct {
	sampler
	name  string
	start reel.Position
	basis uint16
	// lenient is true if the user has accepted the risk of missing records.
	lenient bool
	// unfiltered is true if the samples also have records that are not to be read.
	unfiltered bool
}

// checker returns nil where new records belong behind the position anyway.
func (s *source) checker(c *Contents, name string) *checker {
	o := s.options
	if o.Descending || c.Info.Unfollowable != nil {
		return nil
	}
	k := &checker{
		sampler: sampler{c.Partitions[name], slices.Concat(o.Cursor, o.Key, c.Placing)},
		name:    name, start: c.Info.Start[name], lenient: o.Lag != nil && *o.Lag == 0,
	}
	selection := c.Selection
	if k.unfiltered = c.Unfiltered != nil; k.unfiltered {
		k.Partition, selection = c.Unfiltered, ""
	}
	k.basis = shortHash(fmt.Appendf(nil, "%q %q %v", selection, o.Key, o.DecimalsAsStrings))
	return k
}

func (k *checker) parse(text string) (w witness) {
	if json.Unmarshal([]byte(text), &w) != nil || w.Basis != k.basis || !w.Head.valid() || !w.Tail.valid() {
		return witness{Basis: k.basis}
	}
	return w
}

// checkWitness checks want's witness after reading has come to a position, and returns
// the witness of that. It looks at the start and the end of a range, and otherwise
// when [recheck.Due] says. A look that is not due is only put off, as the next
// witness keeps the samples.
func (s *source) checkWitness(ctx context.Context, c *Contents, want reel.Range, reached reel.Position, partitions int) (string, error) {
	k, moved := s.checker(c, want.Partition), reached != want.From
	if k == nil || !moved && want.Witness == "" && (want.Until != "" || reached == k.start || reached == "") {
		return "", nil
	}
	now := s.watches[want.Partition]
	if now.at != want.From || now.text != want.Witness || now.witness.Basis != k.basis {
		now = watch{text: want.Witness, witness: k.parse(want.Witness)}
	}
	if began := time.Now(); !began.Before(now.due) || moved && reached == want.Until {
		renewed, sign, err := k.renew(ctx, now.witness, reached)
		if err = unlessUnreadable(err); err == nil && sign.stops(k.lenient) {
			delete(s.watches, want.Partition) // a reset to the same position must not find this witness
			err = sign
		}
		if err != nil {
			return "", err
		}
		if sign != nil && sign.text != now.warned {
			now.warned = sign.text
			reel.Warn(ctx, sign.warning())
		}
		now.witness, now.due = renewed, recheck.Due(began, partitions)
	}
	if now.at = reached; moved {
		now.text = now.witness.String()
	}
	s.watches[want.Partition] = now
	return now.text, nil
}

// Witness implements [reel.Witnesser]. What lies before the start is not wanted, and may change at will.
func (s *source) Witness(ctx context.Context, partition string, at reel.Position) (string, error) {
	c, err := s.opened(ctx)
	if err == nil {
		_, err = c.partition(partition)
	}
	if err != nil {
		return "", err
	}
	k := s.checker(c, partition)
	if k == nil || at == k.start {
		return "", nil
	}
	w, _, err := k.renew(ctx, witness{Basis: k.basis}, at)
	if w.Tail == nil {
		return "", err
	}
	return w.String(), err
}

// confirm checks a range's witness, and remembers nothing.
func (s *source) confirm(ctx context.Context, c *Contents, r reel.Range) error {
	k := s.checker(c, r.Partition)
	if k == nil || r.Witness == "" {
		return nil
	}
	_, sign, err := k.check(ctx, k.parse(r.Witness), false)
	if err == nil && sign.stops(k.lenient) {
		return sign
	}
	return unlessUnreadable(err)
}

// unlessUnreadable keeps a record that was delivered, and has been spoilt since, from ending the run.
func unlessUnreadable(err error) error {
	if reel.IsPermanent(err) && !errors.Is(err, reel.ErrChanged) {
		return nil
	}
	return err
}

// renew checks a witness and returns that of a position, or after an error the old
// one. The new samples are taken first, so that the check vouches for them.
func (k *checker) renew(ctx context.Context, old witness, at reel.Position) (witness, *sign, error) {
	var fresh witness
	if old.Tail == nil || old.Tail.Until != at {
		fresh = k.tryObserve(ctx, at, old.Head == nil)
	}
	now, found, err := k.check(ctx, old, fresh.Tail != nil)
	if err != nil {
		return old, nil, err
	}
	if fresh.Tail != nil {
		now.Tail, now.Origin = fresh.Tail, fresh.Origin
	} else if now.Tail != nil && now.Tail.size() == 0 && old.Tail.size() > 0 && now.Tail.From != "" {
		// The end may have moved back, and the tail must reach to where the store would go on.
		now.Tail = cmp.Or(k.tryObserve(ctx, at, false).Tail, now.Tail)
		if found == nil && now.Tail.size() > 0 && !k.timed(at) {
			found = k.sign(harmless, "the last records that were read are gone, and earlier ones are not; the run stops if others take their places")
		}
	}
	if now.Head == nil {
		now.Head = fresh.Head
	}
	for _, s := range []**sample{&now.Head, &now.Tail} {
		if *s != nil && (*s).size() >= crowded {
			*s = nil
		}
	}
	return now, found, nil
}

// tryObserve returns nothing if that fails, and the old samples then serve on. Looking
// back can meet what reading never does, such as more tombstones than a server allows.
func (k *checker) tryObserve(ctx context.Context, at reel.Position, head bool) witness {
	if w, err := k.observe(ctx, at, head); err == nil {
		return w
	}
	return witness{}
}

// observe takes the tail at a position, and the head if that is wanted.
func (k *checker) observe(ctx context.Context, at reel.Position, head bool) (w witness, err error) {
	if renewable, ok := k.Partition.(Renewable); ok {
		if w.Origin, err = renewable.Origin(ctx, at); err != nil {
			return w, err
		}
	}
	from, err := k.Back(ctx, at, sampled)
	if err != nil {
		return w, err
	}
	if w.Tail, err = k.take(ctx, from, at, sampled); err != nil || !head || from == "" {
		return w, err // a tail with all the records needs no head
	}
	until, err := k.Scan(ctx, k.start, at, sampled, func(*reel.Record) bool { return true })
	if err == nil && until != "" {
		w.Head, err = k.take(ctx, k.start, until, sampled)
	}
	return w, err
}

// check takes a witness's samples again, and returns them with what they show.
// While the tail is kept the head decides nothing, so it is taken only on request.
func (k *checker) check(ctx context.Context, old witness, withHead bool) (now witness, found *sign, err error) {
	if now = old; old.Tail == nil {
		return now, nil, nil
	}
	if now.Tail, err = k.retake(ctx, old.Tail); err != nil {
		return old, nil, err
	}
	head, tail := comparison{}, old.Tail.compare(now.Tail)
	if old.Head == nil && old.Tail.From == "" {
		head = tail
	} else if old.Head != nil && (withHead || !tail.kept) {
		if now.Head, err = k.retake(ctx, old.Head); err != nil {
			return old, nil, err
		}
		head = old.Head.compare(now.Head)
	}
	if remade, err := k.isRemade(ctx, old); err != nil {
		return old, nil, err
	} else if remade {
		return now, k.sign(certain, "it has another ID, and records at or before the position"), nil
	}
	return now, k.judge(head, tail, old.Tail.Anchored && now.Tail.Anchored, k.timed(old.Tail.Until)), nil
}

func (k *checker) isRemade(ctx context.Context, old witness) (bool, error) {
	renewable, ok := k.Partition.(Renewable)
	if !ok || old.Origin == "" {
		return false, nil
	}
	if origin, err := renewable.Origin(ctx, old.Tail.Until); err != nil || origin == "" || origin == old.Origin {
		return false, err
	}
	return renewable.HoldsUpTo(ctx, old.Tail.Until)
}

func (k *checker) timed(at reel.Position) bool {
	_, timed := k.TimeOf(at)
	return timed
}
