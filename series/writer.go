package series

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel"
)

// A Summary is what a writer or a splice has done.
type Summary struct {
	// Written counts the records added to the topic, joined ones included.
	Written int64 `json:"written"`
	// Skipped counts the records that the topic had, or whose time it had passed.
	Skipped int64 `json:"skipped"`
	// Dropped counts the skipped records that the topic does not hold.
	Dropped int64 `json:"dropped,omitzero"`
	// Late counts the records dropped by DropLate.
	Late int64 `json:"late"`
	// Parked counts the records, of any run, that have yet to be joined.
	Parked int64 `json:"parked"`
	// Last is the topic's last time.
	Last time.Time `json:"last,omitzero"`
	// Gap is the first hole before parked records.
	Gap *Span `json:"gap,omitzero"`
	// Yielded says that a recorder took the topic over from this backfill.
	Yielded bool `json:"yielded"`
}

// A Writer adds records to a series. It commits as soon as its last commit is
// done, so a slow feed waits for no batch and a fast one makes large batches.
// A backfill or recorder outlasts outages by trying again.
//
// It is safe for concurrent use. End it with [Writer.Finish] or [Writer.Close].
type Writer struct {
	session *session // the worker's alone until done closes, but for its rules
	to      destination
	check   func(reel.Record, time.Time) error
	abort   context.CancelCauseFunc
	wake    chan struct{}
	done    chan struct{}

	mu       sync.Mutex
	sorter   *sorter // nil if any order will do
	filling  *load
	taken    chan struct{} // closes when the worker takes filling
	ending   bool
	complete bool  // the input was read to its end
	refusal  error // why no more records are accepted
	outcome  error // set before done closes
}

var errClosed = errors.New("the series' writer is closed")

// Append adds a record and waits until it is safe: in the topic, parked, or
// skipped. Readers see it a few milliseconds later. If ctx ends first, the record
// may still be stored. A record that is waited for cannot be held for reordering,
// so use [Writer.AppendAsync] with Reorder.
func (w *Writer) Append(ctx context.Context, r reel.Record) error {
	result := make(chan error, 1)
	if err := w.AppendAsync(ctx, r, func(err error) { result <- err }); err != nil {
		return err
	}
	w.mu.Lock()
	w.sorter.release(w.filling, func(h *heldRecord) bool { return !h.Time.After(r.Time) })
	w.mu.Unlock()
	return w.await(ctx, result)
}

// AppendAsync copies a record's time, key, value and headers, and waits only
// while the writer's buffer is full.
//
// An error means that the record was not taken. If it is about the record, such
// as its time or size, the writer carries on. Otherwise done, unless it is nil,
// is called once with the outcome. It must not block or call the writer.
func (w *Writer) AppendAsync(ctx context.Context, r reel.Record, done func(error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.Time = r.Time.Round(0) // times compare as they are stored, not by the monotonic clock
	now := time.Now()
	if err := checkStorable(&r); err != nil {
		return err
	}
	if err := checkFits(&w.session.rules, r, now); err != nil {
		return err
	}
	if err := w.check(r, now); err != nil {
		return err
	}
	w.mu.Lock()
	for w.refusal == nil && w.filling.Full() {
		taken := w.taken
		w.mu.Unlock()
		select {
		case <-taken:
		case <-ctx.Done():
			return ctx.Err()
		}
		w.mu.Lock()
	}
	defer w.mu.Unlock()
	if w.refusal != nil {
		return w.refusal
	}
	idle := w.filling.empty()
	if w.sorter == nil {
		w.filling.add(&r, done)
	} else if err := w.sorter.check(r.Time); err == nil {
		w.sorter.add(&r, done, now, w.filling)
	} else if w.sorter.dropLate {
		w.sorter.late++
		w.filling.notify(done)
	} else {
		return err
	}
	if idle {
		w.rouse()
	}
	return nil
}

// Flush waits until all records so far are safe, those held for reordering too.
func (w *Writer) Flush(ctx context.Context) error {
	result := make(chan error, 1)
	w.mu.Lock()
	if w.refusal != nil {
		result <- w.refusal
	} else {
		w.sorter.releaseAll(w.filling)
		w.filling.notify(func(err error) { result <- err })
	}
	w.mu.Unlock()
	return w.await(ctx, result)
}

// Finish says that the input has ended, stores the rest, and closes the writer.
// A backfill thereby vouches that no more records belong at its last time, and a
// recorder joins what it can. A gap that is left is no error: see the summary.
func (w *Writer) Finish(ctx context.Context) (Summary, error) {
	err := w.end(ctx, true)
	return w.session.summary, err
}

// Close stores the records so far and ends the writer, without saying that the
// input has ended. It gives up after 15 seconds. After Finish it only repeats
// Finish's error.
//
// A backfill leaves out the records that it holds for reordering: the topic
// would pass unread ones that belong before them, and the next run skip those.
func (w *Writer) Close() error {
	const patience = 15 * time.Second
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, fmt.Errorf("the broker did not take them within %s", patience))
	defer cancel()
	return w.end(ctx, false)
}

// Done closes when the writer has ended, which it does by itself when it fails,
// yields or is taken over, even while idle. [Writer.Finish] then tells why: a
// takeover matches [reel.ErrTakenOver].
func (w *Writer) Done() <-chan struct{} { return w.done }

func (w *Writer) end(ctx context.Context, complete bool) error {
	w.mu.Lock()
	if w.refusal == nil {
		w.refusal, w.ending, w.complete = errClosed, true, complete
		if complete || w.sorter != nil && w.sorter.live {
			w.sorter.releaseAll(w.filling)
		}
	}
	w.mu.Unlock()
	w.rouse()
	select {
	case <-w.done:
	case <-ctx.Done():
		w.abort(fmt.Errorf("the last records may not be stored: %w", context.Cause(ctx)))
		<-w.done
	}
	return w.outcome
}

func (w *Writer) await(ctx context.Context, result <-chan error) error {
	w.rouse()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Writer) rouse() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
