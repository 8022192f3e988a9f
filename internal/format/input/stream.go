package input

import (
	"context"
	"errors"
	"io"
	"time"
)

// A stream's columns take their types from what comes within this time of its first bytes, up to this size.
const (
	headTime = 500 * time.Millisecond
	headSize = 16 << 20
)

// SurveyStream is [Survey] and [Settle] for input that can be read only once. It waits until
// the input shows its header, and returns a reader of all of it. It fails with [io.EOF] if
// the input ends before that.
func SurveyStream(source io.Reader, o Options) (Options, io.Reader, error) {
	if o.Format == JSONLines {
		return o, source, nil
	}
	h := &head{from: source, buffer: make([]byte, readSize)}
	for {
		h.wait(nil)
		h.deadline = time.Now().Add(headTime)
		found, err := Survey(h.again(mostSurveyed), o)
		if err == nil {
			found.Types, err = Settle(context.Background(), h.again(headSize), found, AllLines)
		}
		if !errors.Is(err, ErrNotYet) {
			return found, h, err
		} else if h.end != nil {
			return o, nil, h.end
		}
	}
}

// A head keeps the start of a stream. Its reads run on a goroutine, so that one can be left waiting.
type head struct {
	from     io.Reader
	data     []byte
	end      error
	deadline time.Time

	buffer  []byte
	pending chan chunk // nil unless a read is under way
}

type chunk struct {
	size int
	err  error
}

// wait adds one read to the data, and reports whether it came before late.
func (h *head) wait(late <-chan time.Time) bool {
	if h.pending == nil {
		pending := make(chan chunk, 1)
		h.pending = pending
		go func() {
			n, err := h.from.Read(h.buffer)
			pending <- chunk{n, err}
		}()
	}
	select {
	case c := <-h.pending:
		h.data, h.end, h.pending = append(h.data, h.buffer[:c.size]...), c.err, nil
		return true
	case <-late:
		return false
	}
}

// again returns a reader from the start, which ends with [ErrNotYet] at the deadline or the size.
func (h *head) again(size int) io.Reader { return &replay{head: h, size: size} }

type replay struct {
	*head
	offset, size int
}

func (r *replay) Read(p []byte) (int, error) {
	for r.offset == len(r.data) {
		if r.end != nil {
			return 0, r.end
		} else if left := time.Until(r.deadline); left <= 0 || r.offset >= r.size || !r.wait(time.After(left)) {
			return 0, ErrNotYet
		}
	}
	n := copy(p, r.data[r.offset:])
	r.offset += n
	return n, nil
}

// Read gives what was kept, and then the rest. It never reads past the end, where a terminal would wait.
func (h *head) Read(p []byte) (int, error) {
	if len(h.data) == 0 && h.pending != nil {
		h.wait(nil)
	}
	if n := copy(p, h.data); n > 0 {
		if h.data = h.data[n:]; len(h.data) == 0 {
			h.data = nil
		}
		return n, nil
	} else if h.end != nil {
		return 0, h.end
	}
	return h.from.Read(p)
}
