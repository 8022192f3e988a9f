package seriescmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/format/input"
)

const standardInput = "-"

// probedLines reaches past any title to the first record.
const probedLines = 1000

// fileRows reads files, pipes and standard input, one after the other.
type fileRows struct {
	*inputFlags
	paths []string
	stdin io.Reader
	size  int64 // of all paths, or 0 if one has none
}

func (in *inputFlags) openFiles(cmd *cobra.Command, paths []string) (rowSource, error) {
	f := &fileRows{inputFlags: in, paths: paths, stdin: cmd.InOrStdin()}
	if len(paths) == 0 {
		if console.IsTerminal(f.stdin) {
			return nil, console.Usagef("name a file or a database to read, pipe records in, or give - to type them")
		}
		f.paths = []string{standardInput}
	}
	sized := true
	for i, path := range f.paths {
		if slices.Contains(f.paths[:i], path) {
			return nil, console.Usagef("%s is given twice: remove one", path)
		}
		size, err := f.probe(cmd.Context(), path)
		if err != nil {
			return nil, err
		}
		f.size, sized = f.size+size, sized && size >= 0
	}
	if !sized {
		f.size = 0
	}
	return f, nil
}

// probe reads a file's first record and returns its size. A pipe can be read only
// once, so it is left alone, and has the size -1.
func (f *fileRows) probe(ctx context.Context, path string) (size int64, err error) {
	if path == standardInput {
		return -1, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return 0, console.Usagef("%w", unreadable(path, err))
	case info.IsDir():
		return 0, console.Usagef("%s is a folder: name the files in it, oldest first", path)
	case !info.Mode().IsRegular():
		return -1, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, unreadable(path, err)
	}
	defer file.Close()
	// Where /dev/stdin opens as a copy of a descriptor, reading would move the original.
	whole := func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) }
	enough := errors.New("enough")
	err = f.parse(ctx, path, whole(), slog.New(slog.DiscardHandler), func(reel.Record, place) error { return enough }, surveyFile(ctx, whole, probedLines))
	if errors.Is(err, enough) {
		err = nil
	}
	return info.Size(), err
}

// A surveyor completes the options for an input, and returns a reader of all of it.
type surveyor func(io.Reader, input.Options) (input.Options, io.Reader, error)

// surveyFile settles a CSV's types from so many lines of a file that can be read again.
func surveyFile(ctx context.Context, whole func() io.Reader, lines int64) surveyor {
	return func(from io.Reader, o input.Options) (_ input.Options, _ io.Reader, err error) {
		if o, err = input.Survey(whole(), o); err == nil {
			o.Types, err = input.Settle(ctx, whole(), o, lines)
		}
		return o, from, err
	}
}

func unreadable(path string, err error) error {
	return fmt.Errorf("cannot read %s: %w", path, blame.WithoutPath(err))
}

func (f *fileRows) Close() error { return nil }

func (f *fileRows) each(ctx context.Context, log *slog.Logger, done *progress, visit visitor) error {
	done.total.Store(f.size)
	for _, path := range f.paths {
		if err := f.read(ctx, path, log, done, visit); err != nil {
			return err
		}
	}
	return nil
}

// read passes a file through a pipe of its own, since nothing portable interrupts
// a read of standard input. The goroutine that it then leaves ends with the process.
// Whole rows that have come through the pipe are still visited.
func (f *fileRows) read(ctx context.Context, path string, log *slog.Logger, done *progress, visit visitor) error {
	survey := input.SurveyStream
	if info, err := os.Stat(path); path != standardInput && err == nil && info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return unreadable(path, err)
		}
		defer file.Close()
		survey = surveyFile(ctx, func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) }, input.AllLines)
	}
	out, in := io.Pipe()
	defer out.Close()
	defer context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })()
	go func() { in.CloseWithError(f.copy(io.MultiWriter(in, done), path)) }()
	return f.parse(ctx, path, out, log, visit, survey)
}

func (f *fileRows) copy(to io.Writer, path string) error {
	from := f.stdin
	if path != standardInput {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		from = file
	}
	_, err := io.Copy(to, from)
	return err
}

func (f *fileRows) parse(ctx context.Context, path string, from io.Reader, log *slog.Logger, visit visitor, survey surveyor) error {
	name, format := path, input.FormatOf(path)
	if path == standardInput {
		name, format = "stdin", input.JSONLines
	}
	prefix := name + ":"
	o := f.files
	o.Format = cmp.Or(o.Format, format)
	o.Warn = func(line int64, doubt string) { log.Warn(doubt, "at", place{prefix, line}.String()) }
	o, from, err := survey(from, o)
	if errors.Is(err, input.ErrNotYet) || errors.Is(err, io.EOF) {
		log.Warn(name + " has no rows")
		return nil
	} else if err != nil {
		return endOfRows(ctx, prefix, err)
	}
	rows := input.NewReader(from, o)
	stamper, err := f.newStamper()
	if err != nil {
		return err
	}
	var last *lastRows
	if f.resumed != nil && o.Format == input.CSV {
		if last, err = f.resumed(); err != nil {
			return err
		}
	}
	for first := true; ; first = false {
		row, err := rows.Next()
		if first && errors.Is(err, io.EOF) {
			log.Warn(name + " has no rows")
		}
		if err != nil {
			return endOfRows(ctx, prefix, err)
		}
		at := place{prefix, row.Line}
		record, err := stamper.record(row.JSON, row.Fields)
		if err == nil && last != nil && record.Time.Equal(last.time) {
			if stored := last.Take(row.Fields); stored != nil {
				record, err = stamper.record(stored.JSON, stored.Fields)
			}
		}
		if err != nil {
			if field, _ := input.Field(row.Fields, f.time); o.Format == input.CSV && field != nil && !bytes.ContainsAny(field.Text, "0123456789") {
				err = fmt.Errorf("%w; if this is a row of units, totals or notes, remove it", err)
			}
			return fmt.Errorf("%s: %w", at, err)
		}
		if err := visit(record, at); err != nil {
			return err
		}
	}
}

// endOfRows words what ended a reader, and is nil for the end of its input.
func endOfRows(ctx context.Context, prefix string, err error) error {
	fault, ok := errors.AsType[*input.LineError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return ctx.Err()
	case !ok && errors.Is(err, io.EOF):
		return nil
	case !ok:
		return fmt.Errorf("%s %w", prefix, err)
	}
	return fmt.Errorf("%s: %w", place{prefix, fault.Line}, fault.Err)
}
