// Package errclass tells tests what a pipeline would do about an error.
package errclass

import (
	"errors"
	"reflect"

	"github.com/reel/reel"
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
	unknown := reflect.TypeOf(reel.Unknown(errors.New("a sample")))
	switch {
	case err == nil:
		return None
	case reel.IsPermanent(err):
		return Permanent
	case errors.As(err, reflect.New(unknown).Interface()):
		return Unknown
	}
	return Outage
}
