// Package file reads a file of CSV or JSON Lines as a stream, and writes a
// pipeline's steps to a folder, one file for each, exactly once. docs/connectors/files.md
// describes both.
package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/reel/reel"
)

// SinkOptions configure [NewSink].
type SinkOptions struct {
	// Format is "jsonl", the default, or "csv".
	Format string
}

// NewSink returns a sink that writes the values of each step to a file in dir,
// which it creates at the first step. The sink is a [reel.Describer], a
// [reel.Resolver], a [reel.MarkerKeeper], a [reel.Trier] and a [reel.Undoer].
func NewSink(dir string, o SinkOptions) (reel.Sink, error) {
	format := cmp.Or(o.Format, formatJSONL)
	if !slices.Contains(formats, format) {
		return nil, fmt.Errorf("the format must be jsonl or csv, not %q", format)
	}
	if dir == "" {
		return nil, errors.New("a file sink needs a folder")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &sink{folder: folder{dir: dir, reached: func(point) error { return nil }}, encoder: encoder{format: format}}, nil
}

type sink struct {
	mu sync.Mutex
	folder
	encoder encoder
	// held is the last marker that the sink saw.
	held reel.Mark
}

// Describe names the folder without its parents, which differ from machine to
// machine. The markers tell another folder of that name apart.
func (s *sink) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	info := reel.SinkInfo{Identity: fmt.Sprintf("folder %q of %s files", filepath.Base(s.dir), s.encoder.format)}
	switch found, err := os.Stat(s.dir); {
	case errors.Is(err, fs.ErrNotExist):
		info.Setup = []string{"the folder " + s.dir}
		if slices.Contains(formats, strings.TrimPrefix(strings.ToLower(filepath.Ext(s.dir)), ".")) {
			info.Warnings = []string{fmt.Sprintf("%s becomes a folder with one %s file for each step: the setting format, not the name, chooses the kind", s.dir, s.encoder.format)}
		}
	case err != nil:
		return info, classify(err)
	case !found.IsDir():
		return info, reel.Permanentf("%s is a file: name a folder, which gets one file for each step", s.dir)
	}
	return info, nil
}

// do runs one call on the folder.
func (s *sink) do(ctx context.Context, call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return classify(call())
}

func (s *sink) Write(ctx context.Context, b *reel.Batch) error {
	return s.do(ctx, func() error {
		if err := s.encoder.prepare(b); err != nil {
			return err
		}
		return s.write(b, func(f *os.File) error { return s.encoder.encode(ctx, f, b) })
	})
}

// write commits a step. Unless it is empty, content gives its file.
func (s *sink) write(b *reel.Batch, content func(*os.File) error) error {
	if err := s.checkHeld(); err != nil {
		return err
	}
	if err := s.claim(b.Mark); err != nil {
		return err
	}
	// The output that this step replaces must not arrive after it.
	if b.Mark.Replaces != 0 {
		if err := s.sweep(); err != nil {
			return err
		}
	}
	m := marker{Mark: b.Mark, State: stateCommitted}
	if b.Count() > 0 {
		m.Format = s.encoder.format
	}
	// The folder may have been deleted, and made again for the stage. From this
	// second look on, deleting it takes the stage too.
	ours, err := s.commit(m, content, s.checkHeld)
	if err == nil && !ours {
		err = fmt.Errorf("step %d %w", m.Step, errSettled)
	}
	if err == nil {
		s.held = b.Mark
	}
	return err
}

// checkHeld fails if the folder was deleted or swapped. A step written there
// would hide from the next claim that earlier ones are missing.
func (s *sink) checkHeld() error {
	if s.held.Step == 0 {
		return nil
	}
	_, err := os.Stat(s.markerPath(s.held))
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if pruned, err := s.isPruned(s.held); pruned || err != nil {
		return err
	}
	return fmt.Errorf("%w: %s no longer has the marker of step %d, so the folder or its .reel was deleted, moved or restored; put it back, "+
		"or run `reel reset` with --to-earliest to write everything again, or with --to-ledger to go on without it", reel.ErrChanged, s.dir, s.held.Step)
}

// Begin implements [reel.Resolver].
func (s *sink) Begin(ctx context.Context, m reel.Mark) (newest reel.Mark, err error) {
	err = s.do(ctx, func() (err error) {
		if newest, err = s.newest(m.Pipeline); err != nil {
			return err
		}
		s.held = newest
		return s.sweep()
	})
	return newest, err
}

// Resolve implements [reel.Resolver].
func (s *sink) Resolve(ctx context.Context, m reel.Mark) (committed reel.Mark, err error) {
	err = s.do(ctx, func() error {
		stored, err := s.settle(marker{Mark: m, State: stateAborted})
		if err == nil && stored.State == stateCommitted {
			committed = stored.Mark
		}
		return err
	})
	return committed, err
}

// CanUndo implements [reel.Undoer]. A file's name always tells its step.
func (s *sink) CanUndo(context.Context, reel.Mark) error { return nil }

// Undo implements [reel.Undoer]. Settling leaves no staged file that a paused
// writer could put back, and no later output takes an undone step's name.
func (s *sink) Undo(ctx context.Context, m reel.Mark, steps []int64) error {
	return s.do(ctx, func() error {
		if _, err := s.settle(marker{Mark: m, State: stateCommitted}); err != nil {
			return err
		}
		for _, step := range steps {
			for _, format := range formats {
				if err := unlessMissing(os.Remove(s.outputPath(m.ID, step, format))); err != nil {
					return err
				}
			}
		}
		return syncFolder(s.dir)
	})
}
