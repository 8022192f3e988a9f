// Package file reads a file of CSV or JSON Lines as a stream, and writes a
// pipeline's steps to a folder, one file for each step and table, exactly once.
// docs/connectors/files.md describes both.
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
	// Columns are types that the values must fit, and the first columns of a CSV header.
	Columns reel.Columns
}

// NewSink returns a sink that writes the values of each step to a file in dir,
// which it creates at the first step. With {table} or {schema} in dir, as in
// "lake/{table}", each record goes to the folder of its table.
//
// The sink is a [reel.Describer], a [reel.Resolver], a [reel.MarkerKeeper], a
// [reel.Trier] and a [reel.Undoer].
func NewSink(dir string, o SinkOptions) (reel.Sink, error) {
	format := cmp.Or(o.Format, formatJSONL)
	if !slices.Contains(formats, format) {
		return nil, fmt.Errorf("the format must be jsonl or csv, not %q", format)
	}
	if dir == "" {
		return nil, errors.New("a file sink needs a folder")
	}
	dir, pattern, err := splitPath(dir)
	if err != nil {
		return nil, err
	}
	return &sink{
		folder:  folder{dir: dir, reached: func(point) error { return nil }},
		encoder: newEncoder(format, pattern, o.Columns),
	}, nil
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
	name, whole := filepath.Base(s.dir), s.pathOf(string(s.encoder.pattern))
	if s.encoder.pattern != top {
		name += "/" + string(s.encoder.pattern)
	}
	info := reel.SinkInfo{Identity: fmt.Sprintf("folder %q of %s files", name, s.encoder.format)}
	switch found, err := os.Stat(s.dir); {
	case errors.Is(err, fs.ErrNotExist):
		info.Setup = []string{"the folder " + s.dir}
		if slices.Contains(formats, strings.TrimPrefix(strings.ToLower(filepath.Ext(whole)), ".")) {
			info.Warnings = []string{fmt.Sprintf("%s becomes a folder with one %s file for each step: the setting format, not the name, chooses the kind", whole, s.encoder.format)}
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
		return s.write(b, func(f *os.File, o *output) error { return s.encoder.encode(ctx, f, o) })
	})
}

// prepare returns the rejects of a step as its error, or else the subfolders that are new. It changes nothing.
func (s *sink) prepare(b *reel.Batch) (fresh map[string]string, err error) {
	rejects, err := s.encoder.prepare(b)
	if err != nil {
		return nil, err
	}
	fresh, err = s.admit(b.Mark, s.encoder.outputs, func(o *output, cause error) {
		for i, left := o.first, o.rows; left > 0; i, left = s.encoder.after(i), left-1 {
			rejects = append(rejects, reel.Reject{Index: i, Cause: cause})
		}
	})
	if err == nil && len(rejects) > 0 {
		slices.SortFunc(rejects, func(a, b reel.Reject) int { return a.Index - b.Index })
		err = rejects
	}
	return fresh, err
}

// makeRoom prepares a step, and claims the folder and the subfolders for it.
func (s *sink) makeRoom(b *reel.Batch) error {
	fresh, err := s.prepare(b)
	if err != nil {
		return err
	}
	if err := s.checkHeld(); err != nil {
		return err
	}
	if err := s.claim(b.Mark); err != nil {
		return err
	}
	// Each race that is lost leaves one subfolder fewer to register.
	for err = s.register(b.Mark, fresh); errors.Is(err, fs.ErrExist); err = s.register(b.Mark, fresh) {
		before, lost := len(fresh), err
		if fresh, err = s.prepare(b); err != nil {
			return err
		} else if len(fresh) >= before {
			return lost
		}
	}
	if err != nil || b.Mark.Replaces == 0 {
		return err
	}
	// The output that this step replaces must not arrive after it, and must be within reach.
	if err := s.sweep(); err != nil {
		return err
	}
	_, err = s.everywhere()
	return err
}

// write commits a step. content gives each of its files.
func (s *sink) write(b *reel.Batch, content func(*os.File, *output) error) error {
	if err := s.makeRoom(b); err != nil {
		return err
	}
	m, outputs := marker{Mark: b.Mark, State: stateCommitted}, s.encoder.outputs
	for _, o := range outputs {
		if m.Format = s.encoder.format; o.sub != top {
			m.Folders = append(m.Folders, o.sub)
		}
	}
	// The folder may have been deleted, and made again for the stage. From this
	// second look on, deleting it takes the stage too.
	ours, err := s.commit(m, func(i int, f *os.File) error { return content(f, outputs[i]) }, s.checkHeld)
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
		s.held, s.registered = newest, nil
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
		subs, err := s.everywhere()
		if err != nil {
			return err
		}
		for _, sub := range subs {
			for _, step := range steps {
				for _, format := range formats {
					if err := cmp.Or(unlessMissing(os.Remove(s.outputPath(sub, m.ID, step, format))), ctx.Err()); err != nil {
						return err
					}
				}
			}
		}
		return s.syncOutput(subs)
	})
}
