package input

import (
	"context"
	"errors"
	"io"
	"time"
)

// A stream's columns take their types from its head, which ends at this size, or once the
// stream has kept its reader waiting for this long in all. A live feed cannot be awaited to its
// end, so the head's length may vary. A later cell is then a fault, is text as it is written,
// or has the value that it would have had within the head.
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
		h.patience = headTime
		found, err := Survey(h.again(mostSurveyed), o)
		if err == nil {
			found.Types, err = SettleWithTotals(context.Background(), func() io.Reader { return h.again(headSize) }, found, AllLines)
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
	patience time.Duration

	buffer  []byte
	pending chan chunk // nil unless a read is under way
}

type chunk struct {
	size int
	err  error
}

// wait adds one read to the data, if it comes before late.
func (h *head) wait(late <-chan time.Time) {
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
	case <-late:
	}
}

// again returns a reader from the start, which ends with [ErrNotYet] at the size, or when patience does.
func (h *head) again(size int) io.Reader { return &replay{head: h, size: size} }

type replay struct {
	*head
	offset, size int
}

func (r *replay) Read(p []byte) (int, error) {
	if r.offset == r.size {
		return 0, ErrNotYet
	}
	for r.offset == len(r.data) {
		if r.end != nil {
			return 0, r.end
		} else if r.patience <= 0 {
			return 0, ErrNotYet
		}
		began := time.Now()
		r.wait(time.After(r.patience))
		r.patience -= time.Since(began)
	}
	n := copy(p, r.data[r.offset:min(len(r.data), r.size)])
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
