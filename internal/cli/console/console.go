// Package console is what the commands share: kinds of flags, usage errors, the
// log, progress bars, and text that is safe for a terminal.
package console

import (
	"fmt"
)

// A UsageError is a fault in the command line, which has an exit status of its own.
type UsageError struct{ error }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
