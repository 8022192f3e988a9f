package jq

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// An allowance is the bytes that one run of a worker may use: for its outputs,
// and for the program's values.
type allowance struct{ output, memory int }

var (
	blockShare  = allowance{output: 4 << 20, memory: 64 << 20}
	recordLimit = allowance{output: limit.Record + limit.PerOutput, memory: limit.JQMemory}
)

// A worker transforms some neighbouring records of a batch.
type worker struct {
	running context.Context
	records []reel.Record // the batch's, up to the last that is the worker's
	record  int           // the one that the program is working on
	shown   *atomic.Int64 // record, for the watch
	size    int           // of all outputs that were made, with what they carry over

	decoder decoder
	encoder encoder
	outputs []output
	rejects reel.Rejects
}

// An output is a value in its worker's buffer, and the record it came from.
type output struct{ record, from, until int }

// unchanged reports whether the output is the input's own bytes. No encoded
// value is empty.
func (o output) unchanged() bool { return o.from == o.until }

// Next gives gojq the next value, once it has made all the outputs of the last.
func (w *worker) Next() (any, bool) {
	for w.record++; w.record < len(w.records); w.record++ {
		w.shown.Store(int64(w.record))
		if value := w.records[w.record].Value; value == nil {
			w.outputs = append(w.outputs, output{w.record, len(w.encoder.buf), len(w.encoder.buf)})
		} else if input, err := w.decoder.decode(w.running, value); err != nil {
			w.reject(err)
		} else {
			return input, true
		}
	}
	return nil, false
}

// run transforms records[from:]. A record that fails or halts ends gojq's run, and
// another takes up the records after it. It fails, leaving nothing of use, only if
// ctx ends, or with errTooMuchOutput, errTooMuchMemory or a tooSlow.
func (w *worker) run(ctx context.Context, code *gojq.Code, records []reel.Record, from int, allowed allowance) error {
	if err := runs.Acquire(ctx, 1); err != nil {
		return err
	}
	defer runs.Release(1)
	return w.runWatched(ctx, code, records, from, allowed)
}

// runAlone is how a record is found to need too much memory. The heap is the whole
// process's, so no other program runs meanwhile; and if ending the run frees
// little, the heap grew for others all the same.
func (w *worker) runAlone(ctx context.Context, code *gojq.Code, records []reel.Record, from int) error {
	if err := runs.Acquire(ctx, allRuns); err != nil {
		return err
	}
	defer runs.Release(allRuns)
	for {
		runtime.GC()
		err := w.runWatched(ctx, code, records, from, recordLimit)
		if !errors.Is(err, errTooMuchMemory) || collectGarbage() >= limit.JQMemory/2 {
			return err
		}
	}
}

func (w *worker) runWatched(ctx context.Context, code *gojq.Code, records []reel.Record, from int, allowed allowance) error {
	w.shown = new(atomic.Int64)
	w.shown.Store(int64(from))
	ctx, unwatch := watch(ctx, allowed.memory, records, w.shown)
	defer unwatch()
	w.running, w.records, w.record, w.size = ctx, records, from-1, 0
	w.encoder.buf, w.outputs, w.rejects = w.encoder.buf[:0], w.outputs[:0], nil
	for w.record < len(w.records) {
		err := w.collect(code.RunWithContext(ctx, w), allowed.output)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if ctx.Err() != nil || errors.Is(err, errTooMuchOutput) {
			*w = worker{} // which lets go of all that has grown
			return err
		} else if err != nil {
			w.reject(err)
		}
	}
	return nil
}

// collect appends the outputs of one run.
func (w *worker) collect(results gojq.Iter, room int) error {
	for {
		result, more := results.Next()
		if !more {
			return nil
		}
		if err, failed := result.(error); failed {
			if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
				return nil
			}
			// gojq words its errors lazily from the input, which the next record overwrites.
			return fmt.Errorf("the transform failed: %.500s", err.Error())
		}
		o := output{record: w.record, from: len(w.encoder.buf)}
		var err error
		if w.decoder.isInput(result) {
			w.size += len(w.records[w.record].Value)
		} else {
			err = w.encoder.encode(result, w.decoder.names, room-w.size)
		}
		o.until = len(w.encoder.buf)
		w.outputs = append(w.outputs, o)
		if err != nil {
			return err
		}
		if w.size += o.until - o.from + carriedOver(&w.records[w.record]); w.size > room {
			return errTooMuchOutput
		}
	}
}

// carriedOver is what an output of r takes besides its value.
func carriedOver(r *reel.Record) int {
	size := limit.PerOutput + len(r.Key)
	for _, h := range r.Headers {
		size += int(unsafe.Sizeof(h)) + len(h.Key) + len(h.Value)
	}
	return size
}

// reject takes back the present record's outputs.
func (w *worker) reject(cause error) {
	for n := len(w.outputs) - 1; n >= 0 && w.outputs[n].record == w.record; n-- {
		w.encoder.buf, w.outputs = w.encoder.buf[:w.outputs[n].from], w.outputs[:n]
	}
	w.rejects = append(w.rejects, reel.Reject{Index: w.record, Cause: cause})
}

func (w *worker) addTo(out *reel.Batch) {
	for _, o := range w.outputs {
		record := w.records[o.record]
		if !o.unchanged() {
			record.Value, record.Schema = w.encoder.buf[o.from:o.until], nil
		}
		out.Add(record)
	}
}
