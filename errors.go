package reel

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// Errors that callers act on. They match with [errors.Is].
var (
	// ErrTakenOver ends a run whose partitions now belong to another worker.
	ErrTakenOver = errors.New("taken over by another worker")
	// ErrChanged means that the source, the sink or the ledger is not the one
	// that the pipeline ran with before. [Pipeline.Reset] accepts the change.
	ErrChanged = errors.New("the pipeline has changed")
	// ErrRecordsGone means that the source no longer holds records that are needed.
	ErrRecordsGone = errors.New("records are gone")
	// ErrLoss refuses a redo or an undo that would remove output which does not
	// come back. [Pipeline.AcceptLoss] allows it.
	ErrLoss = errors.New("output would be lost")
	// ErrRepeat refuses a rewind that does not say whether a sink that can undo is
	// to keep its output. See [Target.WithUndo] and [Target.WithOutputKept].
	ErrRepeat = errors.New("records would be written twice")
	// ErrNotStarted means that the ledger has no pipeline of that name.
	ErrNotStarted = errors.New("the pipeline has not run yet")
	// ErrPartitionsChanged is how a source asks the pipeline to claim again.
	ErrPartitionsChanged = errors.New("the source's partitions have changed")
)

// Permanent marks an error as one that waiting cannot mend, such as bad SQL or
// a refused password, so that it ends the run. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// Permanentf is [fmt.Errorf] for an error that is [Permanent].
func Permanentf(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

// IsPermanent reports whether err ends a run instead of being retried: it is
// marked with [Permanent], is [Rejects], or matches one of [ErrTakenOver],
// [ErrChanged], [ErrRecordsGone] and [ErrNotStarted].
func IsPermanent(err error) bool {
	return errors.As(err, new(permanentError)) || errors.As(err, new(Rejects)) ||
		errors.Is(err, ErrTakenOver) || errors.Is(err, ErrChanged) ||
		errors.Is(err, ErrRecordsGone) || errors.Is(err, ErrNotStarted)
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Unknown marks an error that a source or a sink can class neither as an outage
// nor as [Permanent]. It is tried again, and ends the run if it lasts for half a
// minute. Unknown returns nil, a permanent error, a failure of the network, a
// timeout and a full disk as they are.
func Unknown(err error) error {
	if err == nil || IsPermanent(err) || isOutage(err) || isUnknown(err) {
		return err
	}
	return unknownError{err}
}

type unknownError struct{ error }

func (e unknownError) Unwrap() error { return e.error }

func isUnknown(err error) bool { return errors.As(err, new(unknownError)) }

// isOutage recognises the failures that look alike whatever the server.
func isOutage(err error) bool {
	for _, known := range [...]error{context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, driver.ErrBadConn, sql.ErrConnDone,
		syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, syscall.ENOSPC, syscall.EDQUOT, ErrPartitionsChanged} {
		if errors.Is(err, known) {
			return true
		}
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError))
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
