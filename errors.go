package reel

import (
	"errors"
	"fmt"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/ledger"
)

// Errors that callers act on. They match with [errors.Is].
var (
	// ErrTakenOver ends a run whose partitions now belong to another worker.
	ErrTakenOver = errors.New("taken over by another worker")
	// ErrChanged means that the source, the sink or the ledger is not the one
	// that the pipeline ran with before. [Pipeline.Reset] accepts the change.
	ErrChanged = ledger.ErrChanged
	// ErrRecordsGone means that the source no longer holds records that are needed.
	ErrRecordsGone = errors.New("records are gone")
	// ErrLoss refuses a redo or an undo that would remove output which does not
	// come back. [Pipeline.AcceptLoss] allows it.
	ErrLoss = errors.New("output would be lost")
	// ErrRepeat refuses a rewind that does not say whether a sink that can undo is
	// to keep its output. See [Target.WithUndo] and [Target.WithOutputKept].
	ErrRepeat = errors.New("records would be written twice")
	// ErrNotStarted means that the ledger has no pipeline of that name.
	ErrNotStarted = ledger.ErrNotStarted
	// ErrPartitionsChanged is how a source asks the pipeline to claim again.
	ErrPartitionsChanged = errors.New("the source's partitions have changed")
)

// Permanent marks an error as one that waiting cannot mend, such as bad SQL or
// a refused password, so that it ends the run. Permanent(nil) is nil.
func Permanent(err error) error { return fault.Permanent(err) }

// Permanentf is [fmt.Errorf] for an error that is [Permanent].
func Permanentf(format string, args ...any) error { return fault.Permanentf(format, args...) }

// IsPermanent reports whether err ends a run instead of being retried: it is
// marked with [Permanent], is [Rejects], or matches one of [ErrTakenOver],
// [ErrChanged], [ErrRecordsGone] and [ErrNotStarted].
func IsPermanent(err error) bool {
	return fault.IsPermanent(err) || errors.As(err, new(Rejects)) ||
		errors.Is(err, ErrTakenOver) || errors.Is(err, ErrChanged) ||
		errors.Is(err, ErrRecordsGone) || errors.Is(err, ErrNotStarted)
}

// Unknown marks an error that a source or a sink can class neither as an outage
// nor as [Permanent]. It is tried again, and ends the run if it lasts for half a
// minute. Unknown returns nil, a permanent error, a failure of the network, a
// timeout and a full disk as they are.
func Unknown(err error) error {
	if IsPermanent(err) || errors.Is(err, ErrPartitionsChanged) {
		return err
	}
	return fault.Unknown(err)
}

// A Reject is a record that cannot be parsed, transformed or stored, however
// often it is tried. An outage never makes a reject.
type Reject struct {
	// Index is the record's place in the batch that was given.
	Index int
	// Field names the field at fault, if one is.
	Field string
	Cause error
}

// Rejects is the error by which a [Transform] or a [Sink] refuses records.
type Rejects []Reject

func (r Rejects) Error() string {
	if len(r) == 0 {
		return "no record was rejected"
	}
	return r[0].reason()
}

func (r Reject) reason() string {
	if r.Field == "" {
		return fmt.Sprint(r.Cause)
	}
	return fmt.Sprintf("field %q: %v", r.Field, r.Cause)
}

// from says which part of the pipeline an error comes from.
func from(part string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", part, err)
}

func fromSource(err error) error { return from("source", err) }
