package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// An Entry is a pipeline's row in the ledger.
type Entry struct {
	Identity
	ID string
	// StartStep is the newest step of kind start. Nothing before it is a target.
	StartStep int64
	// LastStep and LastEpoch only rise, so no number is given out twice.
	LastStep, LastEpoch int64
	// ImportedStep is the last step that another job made.
	ImportedStep int64
	// MarkerID and MarkerStep name the newest marker that the sink is known to hold.
	MarkerID   string
	MarkerStep int64
	// Copied is set once the first copy is over, after which a run goes on from a position.
	Copied bool
	// checkpoint is the step whose marker has the positions that later markers leave
	// out, or 0. markersSince is the oldest step that was pending beside it, or itself.
	checkpoint, markersSince int64
}

// An Identity is what a pipeline is made of and what it promises.
type Identity struct {
	Source, Sink string
	// HasOffsets is set if positions are offsets, and not cursor values.
	HasOffsets           bool
	ExactlyOnce, MayMiss bool
	Guarantee            string
	// Promised is set if a source that reel has recognised misses no record.
	Promised bool
}

// Origin is the position before a partition's first record.
func (i Identity) Origin() Position {
	if i.HasOffsets {
		return Offset(0)
	}
	return ""
}

// SameSource refuses a source other than the recorded one.
func (i Identity) SameSource(now Identity) error {
	return changed(now.Source != i.Source,
		"the source was %s and is now %s, so it was recreated, or the settings name another source or order", i.Source, now.Source)
}

// SameSink refuses a sink other than the recorded one.
func (i Identity) SameSink(now Identity) error {
	return changed(now.Sink != i.Sink, "the sink was %s and is now %s", i.Sink, now.Sink)
}

// SameEnds refuses another source or another sink.
func (i Identity) SameEnds(now Identity) error { return cmp.Or(i.SameSource(now), i.SameSink(now)) }

// KeptBy refuses a weaker guarantee. A stronger one breaks no promise.
func (i Identity) KeptBy(now Identity) error {
	return changed(i.ExactlyOnce && !now.ExactlyOnce || i.Promised && !now.Promised,
		"the guarantee was %q and would now be %q", i.Guarantee, now.Guarantee)
}

func changed(differs bool, format, was, now string) error {
	if !differs {
		return nil
	}
	return fmt.Errorf("%w: %s; if this is another pipeline, give it a name of its own; "+
		"otherwise change it back, or accept that with `reel reset`", ErrChanged, fmt.Sprintf(format, was, now))
}

// Since returns the first step whose output no reset has given up.
func (e Entry) Since() int64 { return max(1, e.StartStep) }

// Moved notes that the positions were set, and not reached by reading. No marker
// tells of that, and whoever set them has chosen where a new copy begins.
func (e *Entry) Moved() { e.checkpoint, e.Copied = 0, false }

const entryColumns = `id, source, sink, offsets, exactly_once, may_miss, guarantee,
	start_step, last_step, last_epoch, imported_step, marker_id, marker_step,
	promised, copied, checkpoint_step, markers_since`

// fields are in the order of entryColumns.
func (e *Entry) fields() []any {
	return list(&e.ID, &e.Source, &e.Sink, &e.HasOffsets, &e.ExactlyOnce, &e.MayMiss, &e.Guarantee,
		&e.StartStep, &e.LastStep, &e.LastEpoch, &e.ImportedStep, &e.MarkerID, &e.MarkerStep,
		&e.Promised, &e.Copied, &e.checkpoint, &e.markersSince)
}

func (tx *Tx) loadEntry(lock string) error {
	found, err := tx.One("SELECT "+entryColumns+" FROM reel_pipelines WHERE pipeline = @pipeline"+lock, nil, tx.Entry.fields()...)
	if err == nil && !found {
		err = fmt.Errorf("%w: the ledger has no pipeline %q; start it with `reel run`", ErrNotStarted, tx.client.Pipeline)
	}
	return err
}

func (tx *Tx) saveEntry() error {
	assignments := strings.ReplaceAll(entryColumns, ",", " = ?,") + " = ?"
	return tx.Exec("UPDATE reel_pipelines SET "+assignments+" WHERE pipeline = @pipeline", tx.Entry.fields()...)
}

// Entry returns the pipeline's row.
func (c *Client) Entry(ctx context.Context) (Entry, error) {
	return view(ctx, c, func(tx *Tx) (Entry, error) { return tx.Entry, nil })
}

// Create gives the pipeline an entry and a step 0, unless it has them, and reports
// whether it made them. Of two processes that race here, one succeeds and the other
// finds the entry. Unless the user has chosen the positions, the hook may change them.
func (c *Client) Create(ctx context.Context, is Identity, at Positions, chosen bool) (made bool, err error) {
	if _, err := c.Entry(ctx); !errors.Is(err, ErrNotStarted) {
		return false, err
	}
	err = c.transact(ctx, &sql.TxOptions{}, func(tx *Tx) error {
		start := &Step{Ranges: StandingAt(at)}
		if c.hook != nil && !chosen {
			if err := c.hook.Start(tx, start); err != nil {
				return err
			}
		}
		tx.Entry = Entry{Identity: is, ID: NewID()}
		if err := tx.Insert("reel_pipelines", entryColumns, [][]any{tx.Entry.fields()}); err != nil {
			return err
		}
		return tx.startAt(0, Untils(start.Ranges))
	})
	if err == nil {
		return true, nil
	}
	if _, missing := c.Entry(ctx); missing == nil {
		return false, nil
	}
	return false, err
}

// EndFirstCopy records that all which the source held has been delivered. A copy
// of nothing leaves no position to go on from.
func (c *Client) EndFirstCopy(ctx context.Context) error {
	return c.update(ctx, func(tx *Tx) error {
		tx.Entry.Copied = tx.Entry.LastStep > 0
		return nil
	})
}

// startAt begins the pipeline's history anew, with a start step at the positions.
func (tx *Tx) startAt(number int64, positions Positions) error {
	tx.Entry.StartStep, tx.Entry.LastStep = number, number
	tx.Entry.Moved()
	if err := tx.insertStep(&Step{Number: number, Kind: KindStart, State: StateDone}); err != nil {
		return err
	}
	return tx.addPartitions(positions)
}

// NewID returns 32 random hexadecimal digits.
func NewID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}
