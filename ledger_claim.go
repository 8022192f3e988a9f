package reel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reel/reel/internal/pulse"
)

// A partition is a row of reel_positions.
type partition struct {
	position Position
	witness  string
	// epoch is the only claim that may add a step for the partition.
	epoch int64
	owner string
}

// partitions returns the named partitions or, without names, all of them.
func (tx *bookTx) partitions(names ...string) (map[string]partition, error) {
	all := map[string]partition{}
	var name string
	var at storedPosition
	var p partition
	among, args := amongPartitions(names)
	err := tx.each(`SELECT partition_name, position_int, position_json, COALESCE(witness, ''), epoch, owner
		FROM reel_positions WHERE pipeline = @pipeline`+among, args,
		list(&name, &at.integer, &at.text, &p.witness, &p.epoch, &p.owner), func() {
			p.position = at.position()
			all[name] = p
		})
	return all, err
}

// amongPartitions returns the condition that picks the named partitions, or none without names.
func amongPartitions(names []string) (condition string, args []any) {
	if len(names) == 0 {
		return "", nil
	}
	for _, name := range names {
		args = append(args, name)
	}
	return " AND partition_name IN (" + placeholders(len(names)) + ")", args
}

func (tx *bookTx) positions() (map[string]Position, error) {
	all, err := tx.partitions()
	return positionsOf(all), err
}

func positionsOf(partitions map[string]partition) map[string]Position {
	positions := make(map[string]Position, len(partitions))
	for name, p := range partitions {
		positions[name] = p.position
	}
	return positions
}

// A right says from whom a claim may take partitions.
type right int

const (
	fromNobody    right = iota // claiming again: the worker must still own them
	fromTheLapsed              // start-up: from an owner whose heartbeat has lapsed
	fromAnyone                 // a takeover, or a fresh deal of a shared source
)

// A claim is a worker's request for a new epoch on some partitions.
type claim struct {
	identity
	worker     string
	partitions []string
	// whole adds every partition that the ledger knows. A standby's own list can be
	// old, and a partition left with the former owner would later look like a takeover.
	whole bool
	right right
	// follows is set unless the worker stops at the source's present end, and
	// unfollowable if it can only make a first copy.
	follows      bool
	unfollowable error
	// revision and state go into the heartbeat that a claim is.
	revision string
	state    pulse.Reading
}

// errStale means that the ledger has moved on since the worker's claim. Nothing
// is wrong: the worker claims again.
var errStale = errors.New("the ledger has changed since the claim")

// An ownedError refuses a claim on a partition that another worker owns.
type ownedError struct{ owner string }

func (e ownedError) Error() string { return "worker " + e.owner + " runs this pipeline" }

// claim raises the partitions' epoch, after which no earlier claim can add a
// step for them. It returns the entry, whose lastEpoch is the new epoch.
func (b book) claim(ctx context.Context, c claim) (granted entry, err error) {
	err = b.update(ctx, func(tx *bookTx) error {
		if err := tx.entry.admits(c); err != nil {
			return err
		}
		known, err := tx.partitions()
		if err != nil {
			return err
		}
		if c.whole {
			c.partitions = slices.AppendSeq(slices.Clone(c.partitions), maps.Keys(known))
			slices.Sort(c.partitions)
			c.partitions = slices.Compact(c.partitions)
		}
		if err := tx.checkRight(c, known); err != nil {
			return err
		}
		added := map[string]Position{}
		for _, name := range c.partitions {
			if _, ok := known[name]; !ok {
				added[name] = c.origin()
			}
		}
		if err := tx.addPartitions(added); err != nil {
			return err
		}
		tx.entry.identity = c.identity
		tx.entry.copied = tx.entry.copied || c.follows
		tx.entry.lastEpoch++
		granted = tx.entry
		// An owner has a heartbeat from the moment it owns, or it would look lapsed.
		if err := tx.beat(c.worker, c.revision, c.state); err != nil || len(c.partitions) == 0 {
			return err
		}
		among, names := amongPartitions(c.partitions)
		return tx.exec("UPDATE reel_positions SET epoch = ?, owner = ? WHERE pipeline = @pipeline"+among,
			append(list(tx.entry.lastEpoch, c.worker), names...)...)
	})
	return granted, err
}

// admits refuses a worker that could not keep the pipeline's promise.
func (e entry) admits(c claim) error {
	switch err := e.sameEnds(c.identity); {
	case err != nil:
		return err
	case c.unfollowable == nil:
	case c.follows:
		return c.unfollowable
	case e.copied:
		return fmt.Errorf("%w; the pipeline has copied before: `reel reset --to-ledger` lets a copy that did not finish go on, "+
			"and `reel rewind --to-earliest` starts it anew", c.unfollowable)
	}
	return e.keptBy(c.identity)
}

func (tx *bookTx) checkRight(c claim, known map[string]partition) error {
	if c.right == fromAnyone {
		return nil
	}
	alive, err := tx.liveWorkers()
	if err != nil {
		return err
	}
	for _, name := range c.partitions {
		owner := known[name].owner
		if owner != "" && owner != c.worker && (c.right == fromNobody || alive[owner]) {
			return ownedError{owner}
		}
	}
	return nil
}

// raiseEpochs ends every claim and leaves the owners as they are.
func (tx *bookTx) raiseEpochs() error {
	tx.entry.lastEpoch++
	return tx.exec("UPDATE reel_positions SET epoch = ? WHERE pipeline = @pipeline", tx.entry.lastEpoch)
}

// checkEpoch returns errStale unless the epoch still holds on each partition.
func checkEpoch(known map[string]partition, names []string, epoch int64) error {
	for _, name := range names {
		if known[name].epoch != epoch {
			return fmt.Errorf("%w: partition %s has a newer epoch", errStale, name)
		}
	}
	return nil
}

// beat records that the worker is alive, and what it waits for. It also forgets
// workers that died long ago.
func (tx *bookTx) beat(worker, revision string, r pulse.Reading) error {
	var now time.Time
	if _, err := tx.one("SELECT @now", nil, &now); err != nil {
		return err
	}
	if err := tx.exec("DELETE FROM reel_workers WHERE pipeline = @pipeline AND (worker = ? OR heartbeat_at < ?)",
		worker, now.Add(-10*time.Minute)); err != nil {
		return err
	}
	return tx.insert("reel_workers", "worker, heartbeat_at, waiting_for, waiting_since, behind_ms, revision",
		[][]any{{worker, now, r.Wait.Reason, r.Wait.Since, r.Behind.Milliseconds(), revision}})
}

// release lets a standby take the worker's partitions at once.
func (b book) release(ctx context.Context, worker string) error {
	return b.update(ctx, func(tx *bookTx) error {
		return tx.exec("DELETE FROM reel_workers WHERE pipeline = @pipeline AND worker = ?", worker)
	})
}
