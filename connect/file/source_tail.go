package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
)

// sampleSize is how much a tail keeps of the start and the end of what it has read.
const sampleSize = 4 << 10

// errStale means that a tail's file may not be the one that it has been reading.
// Only a new pass can tell whether a position still holds.
var errStale = errors.New("the file was rewritten while it was being read")

// A tail reads a file that may grow. The decoders and the parser above it cannot
// go on after an error, so their work runs as a coroutine, which the tail pauses
// where the file ends for now, or when a context does.
type tail struct {
	path   string
	file   *os.File
	seen   fs.FileInfo
	offset int64
	// first and last are the samples.
	first, last, scratch []byte

	ctx context.Context
	// final makes the file's present end the end of the input, and ended is set once it has been.
	final, ended bool
	pause        func(error) bool
	resume       func() (error, bool)
	stop         func()
}

func openTail(path string) (*tail, error) {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, reel.Permanentf("%s is not a regular file: name one file, or pipe the input to file:-", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) && !denialsPass {
		return nil, reel.Permanent(err)
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &tail{path: path, file: file, seen: info, scratch: make([]byte, sampleSize), stop: func() {}}, nil
}

// start makes a coroutine that calls work again and again.
func (t *tail) start(work func() error) {
	t.resume, t.stop = iter.Pull(func(yield func(error) bool) {
		for t.pause = yield; yield(work()); {
		}
	})
}

// run goes on with the work until a call of it returns, or it is paused with
// [input.ErrNotYet] or ctx's error.
func (t *tail) run(ctx context.Context) error {
	t.ctx = ctx
	err, _ := t.resume()
	return err
}

func (t *tail) Read(p []byte) (int, error) {
	for {
		reason := t.ctx.Err()
		if reason == nil {
			n, err := t.file.ReadAt(p, t.offset)
			switch {
			case err != nil && !errors.Is(err, io.EOF):
				return 0, err
			case !t.holds(t.last, t.offset-int64(len(t.last))): // after the read, so that it vouches for it
				return 0, errStale
			case n > 0:
				t.keep(p[:n])
				return n, nil
			case t.final:
				t.ended = true
				return 0, io.EOF
			}
			reason = input.ErrNotYet
		}
		if !t.pause(reason) {
			return 0, os.ErrClosed
		}
	}
}

func (t *tail) keep(data []byte) {
	t.offset += int64(len(data))
	t.first = append(t.first, data[:min(len(data), sampleSize-len(t.first))]...)
	data = data[max(0, len(data)-sampleSize):]
	t.last = append(append(t.last[:0], t.last[max(0, len(t.last)+len(data)-sampleSize):]...), data...)
}

func (t *tail) holds(sample []byte, offset int64) bool {
	n, _ := t.file.ReadAt(t.scratch[:len(sample)], offset)
	return bytes.Equal(t.scratch[:n], sample)
}

// current reports whether the path still leads to this file, and the tail can
// read all that has been added to it, with no sign of any other change.
func (t *tail) current() bool {
	now, err := os.Stat(t.path)
	if err != nil || !os.SameFile(now, t.seen) {
		return false
	}
	was := t.seen
	t.seen = now
	untouched := now.Size() == was.Size() && now.ModTime().Equal(was.ModTime())
	return (untouched || now.Size() > was.Size() && !t.ended) &&
		t.holds(t.first, 0) && t.holds(t.last, t.offset-int64(len(t.last)))
}

// again returns a reader from the file's start, which leaves the tail where it is.
func (t *tail) again(final bool) io.Reader {
	var source io.Reader = io.NewSectionReader(t.file, 0, 1<<62)
	if !final {
		source = io.MultiReader(source, failing{input.ErrNotYet})
	}
	return source
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func (t *tail) close() {
	t.stop()
	t.file.Close()
}
