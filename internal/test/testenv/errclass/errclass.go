// Package errclass tells tests what a pipeline would do about an error.
package errclass

import (
	"github.com/reel/reel"
	"github.com/reel/reel/internal/fault"
)

// The classes of errors: none, tried again for ever, tried again for a while, and not at all.
const (
	None      = "no error"
	Outage    = "an outage"
	Unknown   = "unknown"
	Permanent = "permanent"
)

// Of returns the class of err.
func Of(err error) string {
	switch {
	case err == nil:
		return None
	case reel.IsPermanent(err):
		return Permanent
	case fault.IsUnknown(err):
		return Unknown
	}
	return Outage
}
