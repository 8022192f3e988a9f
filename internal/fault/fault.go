// Package fault has the marks that say whether an error is retried. The root
// package shows them to users; the ledger, which lies below it, sets them here.
package fault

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

// ErrNeedsLag matches the refusal to follow a source that the setting lag lifts.
var ErrNeedsLag = errors.New("following needs lag")

// Permanent marks an error that waiting cannot mend.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// Permanentf is [fmt.Errorf] for an error that is [Permanent].
func Permanentf(format string, args ...any) error { return permanent{fmt.Errorf(format, args...)} }

// IsPermanent reports whether err is marked with [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

type permanent struct{ error }

func (e permanent) Unwrap() error { return e.error }

// Unknown marks an error of no known class, unless it is a failure of the
// network, a timeout or a full disk.
func Unknown(err error) error {
	if err == nil || isOutage(err) || IsUnknown(err) {
		return err
	}
	return unknown{err}
}

// IsUnknown reports whether err is marked with [Unknown].
func IsUnknown(err error) bool { return errors.As(err, new(unknown)) }

type unknown struct{ error }

func (e unknown) Unwrap() error { return e.error }

// isOutage recognises the failures that look alike whatever the server.
func isOutage(err error) bool {
	for _, known := range [...]error{context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, driver.ErrBadConn, sql.ErrConnDone,
		syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, syscall.ENOSPC, syscall.EDQUOT} {
		if errors.Is(err, known) {
			return true
		}
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError))
}
