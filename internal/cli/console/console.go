// Package console is what the commands share: kinds of flags, usage errors, the
// log, progress bars, and text that is safe for a terminal.
package console

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/format/units"
)

// A UsageError is a fault in the command line, which has an exit status of its own.
type UsageError struct{ error }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// TextFlag returns a flag that hands its value to set.
func TextFlag(set func(string) error) pflag.Value { return textFlag(set) }

type textFlag func(string) error

func (f textFlag) Set(text string) error { return f(text) }
func (f textFlag) String() string        { return "" }
func (f textFlag) Type() string          { return "string" }

// DurationFlag reads a duration, which may be in days, into d.
func DurationFlag(d *time.Duration) pflag.Value {
	return textFlag(func(text string) (err error) {
		if *d, err = units.ParseDuration(text); err == nil && *d < 0 {
			return errors.New("it cannot be negative")
		}
		return err
	})
}
