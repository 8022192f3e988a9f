package cli

import (
	"errors"
	"time"

	"github.com/reel/reel/internal/format/units"
)

// A textFlag hands its value to a function.
type textFlag func(string) error

func (f textFlag) Set(text string) error { return f(text) }
func (f textFlag) String() string        { return "" }
func (f textFlag) Type() string          { return "string" }

func lengthFlag(d *time.Duration) textFlag {
	return func(text string) (err error) {
		if *d, err = units.ParseDuration(text); err == nil && *d < 0 {
			return errors.New("it cannot be negative")
		}
		return err
	}
}
