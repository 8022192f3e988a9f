package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/pulse"
)

// A Mode says from whom a claim may take partitions.
type Mode int

// The modes of a claim.
const (
	Renew     Mode = iota // from nobody: the worker must still own them
	IfExpired             // at start-up: from an owner whose heartbeat has lapsed
	Force                 // from anyone: a takeover, or a new assignment of a shared source
)

// A Claim is a worker's request for a new epoch on some partitions.
type Claim struct {
	Identity
	Mode       Mode
	Partitions []string
	// All adds every partition that the ledger knows. A standby's own list can be
	// old, and a partition left with the former owner would later look like a takeover.
	All bool
	// Follows is set unless the worker stops at the source's present end, and
	// Unfollowable if it can only make a first copy.
	Follows      bool
	Unfollowable error
	// State goes into the heartbeat that a claim is.
	State pulse.Reading
}

// An OwnedError refuses a claim on a partition that another worker owns.
type OwnedError struct{ Owner string }

func (e OwnedError) Error() string { return "worker " + e.Owner + " runs this pipeline" }

// Claim raises the partitions' epoch, after which no earlier claim can add a
// step for them. It returns the entry, whose LastEpoch is the new epoch.
func (c *Client) Claim(ctx context.Context, claim Claim) (granted Entry, err error) {
	err = c.update(ctx, func(tx *Tx) error {
		if err := tx.Entry.Admits(claim); err != nil {
			return err
		}
		known, err := tx.partitions()
		if err != nil {
			return err
		}
		names := claim.Partitions
		if claim.All {
			names = slices.AppendSeq(slices.Clone(names), maps.Keys(known))
			slices.Sort(names)
			names = slices.Compact(names)
		}
		if err := tx.checkOwners(claim.Mode, names, known); err != nil {
			return err
		}
		added := Positions{}
		for _, name := range names {
			if _, ok := known[name]; !ok {
				added[name] = claim.Origin()
			}
		}
		if err := tx.addPartitions(added); err != nil {
			return err
		}
		tx.Entry.Identity = claim.Identity
		tx.Entry.Copied = tx.Entry.Copied || claim.Follows
		tx.Entry.LastEpoch++
		granted = tx.Entry
		// An owner has a heartbeat from the moment it owns, or it would look lapsed.
		if err := tx.beat(claim.State); err != nil || len(names) == 0 {
			return err
		}
		among, args := amongPartitions(names)
		return tx.Exec("UPDATE reel_positions SET epoch = ?, owner = ? WHERE pipeline = @pipeline"+among,
			append(list(tx.Entry.LastEpoch, c.Worker), args...)...)
	})
	return granted, err
}

// Admits refuses a worker that could not keep the pipeline's promise.
func (e Entry) Admits(c Claim) error {
	cannotRead := e.MayCopy(c.Unfollowable)
	if c.Follows {
		cannotRead = c.Unfollowable
	}
	return cmp.Or(e.SameEnds(c.Identity), cannotRead, e.KeptBy(c.Identity))
}

// MayCopy refuses a second copy of a source that cannot be followed.
func (e Entry) MayCopy(unfollowable error) error {
	if unfollowable == nil || !e.Copied {
		return nil
	}
	if errors.Is(unfollowable, fault.ErrNeedsLag) { // with which it goes on from where it is
		return fmt.Errorf("%w; the pipeline has copied before, so this run would follow", unfollowable)
	}
	return fmt.Errorf("%w; the pipeline has copied before: `reel reset --to-ledger` lets a copy that did not finish go on, "+
		"and `reel rewind --to-earliest` starts it anew", unfollowable)
}

func (tx *Tx) checkOwners(mode Mode, names []string, known map[string]Partition) error {
	if mode == Force {
		return nil
	}
	alive, err := tx.liveWorkers()
	if err != nil {
		return err
	}
	for _, name := range names {
		owner := known[name].Owner
		if owner != "" && owner != tx.client.Worker && (mode == Renew || alive[owner]) {
			return OwnedError{owner}
		}
	}
	return nil
}

// raiseEpochs ends every claim and leaves the owners as they are.
func (tx *Tx) raiseEpochs() error {
	tx.Entry.LastEpoch++
	return tx.Exec("UPDATE reel_positions SET epoch = ? WHERE pipeline = @pipeline", tx.Entry.LastEpoch)
}

// checkEpoch returns ErrStale unless the epoch still holds on each partition.
func checkEpoch(known map[string]Partition, names []string, epoch int64) error {
	for _, name := range names {
		if known[name].Epoch != epoch {
			return fmt.Errorf("%w: partition %s has a newer epoch", ErrStale, name)
		}
	}
	return nil
}
