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
	program *Program
	running context.Context
	records []reel.Record // the batch's, up to the last that is the worker's
	record  int           // the one that the program is working on
	shown   *atomic.Int64 // record, for the watch
	size    int           // of all outputs that were made, with what they carry over

	row     decoder // of the value, or of the old row in its turn
	form    form
	encoder encoder // holds the bytes that are new in outputs
	typer   typer
	outputs []reel.Record
	rejects reel.Rejects

	// The present record's outputs start at first. Those of its old row start at old,
	// which is negative until the program has been given that.
	first, old int
	// changing is true if they are rows, of which [worker.settle] has yet to make changes.
	changing bool
}

// Next gives gojq the next input, once it has made all the outputs of the last.
func (w *worker) Next() (any, bool) {
	for w.advance() {
		r := &w.records[w.record]
		var input any
		var err error
		switch {
		case w.program.wholeRecords:
			input, err = w.wholeRecord(*r)
		case w.old >= 0:
			input, err = w.row.decode(w.running, r.Before)
		case r.Value != nil:
			input, err = w.row.decode(w.running, r.Value)
		case w.changing:
			continue
		default:
			w.outputs = append(w.outputs, w.withoutRow(*r))
			continue
		}
		if err == nil && w.program.namesRecord {
			input, err = w.withRecord(input, *r)
		}
		if err == nil {
			return input, true
		}
		w.fail(err)
	}
	return nil, false
}

// advance goes on to the present record's old row, or else finishes it and goes on to
// the next record. It reports whether there is one.
func (w *worker) advance() bool {
	if w.changing && w.old < 0 && w.records[w.record].Before != nil {
		w.old = len(w.outputs)
		return true
	} else if w.changing {
		w.settle()
	}
	if made := w.outputs[w.first:]; len(made) > 1 || w.program.reading.repeats {
		for i := range made {
			made[i].Schema = w.typer.repeated(made[i].Schema)
		}
	}
	w.first, w.old, w.changing = len(w.outputs), -1, false
	if w.record++; w.record >= len(w.records) {
		return false
	}
	w.shown.Store(int64(w.record))
	op := w.records[w.record].Op
	w.changing = (op == reel.OpUpdate || op == reel.OpDelete) && !w.program.wholeRecords
	return true
}

// run transforms records[from:]. A record that fails or halts ends gojq's run, and
// another takes up the records after it. It fails, leaving nothing of use, only if
// ctx ends, or with errTooMuchOutput, errTooMuchMemory or a tooSlow.
func (w *worker) run(ctx context.Context, records []reel.Record, from int, allowed allowance) error {
	if err := runs.Acquire(ctx, 1); err != nil {
		return err
	}
	defer runs.Release(1)
	return w.runWatched(ctx, records, from, allowed)
}

// runAlone is how a record is found to need too much memory. The heap is the whole
// process's, so no other program runs meanwhile; and if ending the run frees
// little, the heap grew for others all the same.
func (w *worker) runAlone(ctx context.Context, records []reel.Record, from int) error {
	if err := runs.Acquire(ctx, allRuns); err != nil {
		return err
	}
	defer runs.Release(allRuns)
	for {
		runtime.GC()
		err := w.runWatched(ctx, records, from, recordLimit)
		if !errors.Is(err, errTooMuchMemory) || collectGarbage() >= limit.JQMemory/2 {
			return err
		}
	}
}

func (w *worker) runWatched(ctx context.Context, records []reel.Record, from int, allowed allowance) error {
	w.shown = new(atomic.Int64)
	w.shown.Store(int64(from))
	ctx, unwatch := watch(ctx, allowed.memory, records, w.shown)
	defer unwatch()
	w.running, w.records, w.record, w.size = ctx, records, from-1, 0
	w.encoder.buf, w.outputs, w.rejects = w.encoder.buf[:0], w.outputs[:0], nil
	w.first, w.changing = 0, false
	for w.record < len(w.records) {
		err := w.collect(w.program.code.RunWithContext(ctx, w, w.program.vars...), allowed.output)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if ctx.Err() != nil || errors.Is(err, errTooMuchOutput) {
			*w = worker{program: w.program} // which lets go of all that has grown
			return err
		} else if err != nil {
			w.fail(err)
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
		// Outputs point into the buffer, so a large one that moved would be held twice.
		if len(w.encoder.buf) > largeBuffer {
			w.encoder.buf = nil
		}
		w.outputs = append(w.outputs, w.records[w.record])
		out := &w.outputs[len(w.outputs)-1]
		var err error
		if w.program.wholeRecords {
			err = w.setRecord(out, result, room-w.size)
		} else {
			err = w.setValue(out, result, room-w.size)
		}
		if err != nil {
			return err
		}
		if w.size += sizeOf(out); w.size > room {
			return errTooMuchOutput
		}
	}
}

const largeBuffer = 256 << 10

// sizeOf is what an output takes.
func sizeOf(r *reel.Record) int {
	size := limit.PerOutput + len(r.Key) + len(r.Value) + len(r.Before)
	for _, h := range r.Headers {
		size += int(unsafe.Sizeof(h)) + len(h.Key) + len(h.Value)
	}
	return size
}

// encodeRow returns the JSON of a result, which is the input's own if it is unchanged.
func (w *worker) encodeRow(result any, input *decoder, room int) (_ []byte, changed bool, _ error) {
	if input.isInput(result) {
		return input.data, false, nil
	}
	from := len(w.encoder.buf)
	err := w.encoder.encode(result, input.names, room)
	return w.encoder.since(from), true, err
}

// reject takes back the present record's outputs.
func (w *worker) reject(cause error) {
	w.outputs, w.changing = w.outputs[:w.first], false
	w.rejects = append(w.rejects, reel.Reject{Index: w.record, Cause: cause})
}

func (w *worker) addTo(out *reel.Batch) {
	for i := range w.outputs {
		out.Add(w.outputs[i])
	}
	clear(w.outputs)
}
