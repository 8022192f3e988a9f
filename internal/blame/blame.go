// Package blame marks an error as the fault of one setting, so that a pipeline file
// can give that setting's line, and a command its flag.
package blame

import (
	"errors"
	"fmt"
	"io/fs"
)

// An Error is a fault in the value of a setting.
type Error struct {
	Setting string // as a pipeline file spells it
	Err     error
}

func (e *Error) Error() string { return e.Setting + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Setting returns an [*Error] whose cause is formatted as by [fmt.Errorf].
func Setting(name, format string, args ...any) error {
	return &Error{Setting: name, Err: fmt.Errorf(format, args...)}
}

// WithoutPath drops the path from an error about a file, for a message that names the
// file in its own way, or must not: a key may have been pasted in the path's place.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
