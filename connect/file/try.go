package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reel/reel"
)

// Try implements [reel.Trier].
func (s *sink) Try(ctx context.Context, b *reel.Batch) error {
	return s.do(ctx, func() error {
		if err := unlessMissing(s.checkOwner(b.Mark)); err != nil {
			return err
		}
		if err := s.tryLink(); err != nil {
			return err
		}
		_, err := s.prepare(b)
		return err
	})
}

// tryLink makes and links an empty file as near to the stages as folders exist, and removes it.
func (f *folder) tryLink() error {
	const pattern = ".reel-trial"
	parent := f.own("staging")
	trial, err := os.MkdirTemp(parent, pattern)
	for errors.Is(err, fs.ErrNotExist) && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
		trial, err = os.MkdirTemp(parent, pattern)
	}
	if err != nil {
		return err
	}
	file := filepath.Join(trial, "file")
	if err = os.WriteFile(file, nil, 0o666); err == nil {
		err = os.Link(file, filepath.Join(trial, "link"))
	}
	return errors.Join(err, os.RemoveAll(trial))
}
