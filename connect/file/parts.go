package file

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// Another program can write a step's rows as files of JSON Lines, called parts.
// They get a stage of their own, which no marker ever names: so that program,
// however late it writes, changes no output, and a sweep removes what it leaves.

// Stage returns the folder, not yet made, for the parts of one attempt at m.
func (s *sink) Stage(ctx context.Context, m reel.Mark) (dir string, err error) {
	err = s.do(ctx, func() error {
		if err := s.claim(m); err != nil {
			return err
		}
		name, err := s.newStage(m)
		dir = s.own("staging", name, "parts")
		return err
	})
	return dir, err
}

// Settled reports whether m has a marker or a tombstone, or had one that is pruned.
func (s *sink) Settled(ctx context.Context, m reel.Mark) (settled bool, err error) {
	err = s.do(ctx, func() error {
		_, err := s.fate(m)
		settled = err == nil
		return unlessMissing(err)
	})
	return settled, err
}

// Publish is Write for a batch whose rows are the lines of the files part-* in
// dir, in the order of their names. They must be as many as b counts.
func (s *sink) Publish(ctx context.Context, b *reel.Batch, dir string) error {
	return s.do(ctx, func() error {
		if err := s.write(b, func(f *os.File, o *output) error { return s.encoder.join(ctx, f, o, dir, b.Count()) }); err != nil {
			return err
		}
		_ = s.sweep() // the step is done, and the next claim reports what fails here
		return nil
	})
}

func (e *encoder) join(ctx context.Context, w io.Writer, o *output, dir string, want int64) error {
	parts, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	out := bufio.NewWriterSize(w, writeSize)
	if e.format == formatCSV {
		_, _ = out.Write(o.table.AppendHeader(nil)) // Flush reports the error
	}
	var rows int64
	for _, part := range parts {
		if !strings.HasPrefix(part.Name(), "part-") {
			continue
		}
		n, err := e.copyPart(ctx, out, o, filepath.Join(dir, part.Name()))
		if rows += n; err != nil {
			return err
		}
	}
	switch {
	case rows < want:
		return reel.Permanentf("the job wrote %d rows and %s holds %d: the folder must be shared, under this path, with Spark's driver and every executor", want, dir, rows)
	case rows > want:
		return fmt.Errorf("the job wrote %d rows and %s holds %d: a task ran twice", want, dir, rows)
	}
	return out.Flush()
}

func (e *encoder) copyPart(ctx context.Context, w io.Writer, o *output, path string) (rows int64, err error) {
	part, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer part.Close()
	var row []byte
	lines := bufio.NewScanner(part)
	lines.Buffer(make([]byte, writeSize), limit.Record)
	for ; lines.Scan(); rows++ {
		if field, err := e.declared.Check(lines.Bytes()); err != nil {
			return rows, reel.Permanentf("the column %q of a row: %w; mend or filter it in the SQL", field, err)
		}
		if e.format != formatCSV {
			row = append(append(row[:0], lines.Bytes()...), '\n')
		} else if row, err = o.table.AppendRow(row[:0], lines.Bytes()); err != nil {
			return rows, reel.Permanentf("line %d of %s: %w", rows+1, path, err)
		}
		if _, err := w.Write(row); err != nil {
			return rows, err
		}
		if err := ctx.Err(); err != nil {
			return rows, err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return rows, reel.Permanentf("a row is longer than the limit of %s for a record: make it smaller", limit.Size(limit.Record))
	}
	return rows, lines.Err()
}
