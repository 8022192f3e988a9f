// Package jq runs a jq program over the values of a batch, or over its whole records.
//
// A program sees its record and its variables, and nothing else: $ENV and env are
// empty, and it can load no module and read no input.
package jq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// A Program is a compiled jq program, and a [reel.Transform].
type Program struct {
	code *gojq.Code
	vars []any // in the order that code takes them
	// wholeRecords is true if the program works on record form, and namesRecord if it
	// reads any of [recordVariables].
	wholeRecords, namesRecord bool
	// dropsBefore is true if it may change values and never names the old rows, where
	// what it removes would live on.
	dropsBefore bool
	reading     reading
	idle        chan *worker
}

// Options say what a program works on.
type Options struct {
	// Record gives it each record in record form, in the place of the value.
	Record bool
	// Vars are bound as $name. Each name has passed [CheckName], and each value is what
	// encoding/json decodes, with numbers as json.Number.
	Vars map[string]any
}

// Compile reads a program. A syntax error says where in the program it is.
func Compile(source string, o Options) (*Program, error) {
	query, err := gojq.Parse(source)
	if syntax := new(*gojq.ParseError); errors.As(err, syntax) {
		before := source[:max(0, min((*syntax).Offset, len(source))-len((*syntax).Token))]
		line := before[strings.LastIndexByte(before, '\n')+1:]
		return nil, fmt.Errorf("%w at line %d, column %d of the jq program",
			err, strings.Count(before, "\n")+1, utf8.RuneCountInString(line)+1)
	}
	if err != nil {
		return nil, err
	}
	// With two for each core, none idles while a worker waits for its turn.
	p := &Program{wholeRecords: o.Record, idle: make(chan *worker, 2*runtime.GOMAXPROCS(0))}
	var vars []string
	for _, name := range slices.Sorted(maps.Keys(o.Vars)) {
		vars, p.vars = append(vars, "$"+name), append(p.vars, o.Vars[name])
	}
	named, err := freeRecordVariables(query, vars)
	if err != nil {
		return nil, err
	}
	unguarded, _ := gojq.Parse(source) // the guards rewrite query in place
	p.reading, p.namesRecord = read(unguarded), len(named) > 0
	p.dropsBefore = o.Record && !rowPaths{&p.reading, "value", "value"}.unchanged() && !slices.Contains(p.reading.names, "before")
	program := overBlock(withRecordVariables(withGuardedOperators(query), named))
	program.FuncDefs = overriding(slices.Concat(guardedBuiltins, exactBuiltins))
	p.code, err = gojq.Compile(program, slices.Concat(guards, exactFunctions, []gojq.CompilerOption{
		gojq.WithVariables(vars),
		gojq.WithIterFunction(blockValues, 0, 0, func(w any, _ []any) gojq.Iter { return w.(*worker) }),
	})...)
	if err != nil {
		return nil, err
	}
	for range cap(p.idle) {
		p.idle <- &worker{program: p}
	}
	return p, nil
}

// blockValues names the function that gives a block's values. No program can spell it.
const blockValues = "%values"

// overBlock makes one run of a query serve many records, since to start a run
// costs as much as a short program does.
func overBlock(query *gojq.Query) *gojq.Query {
	return pipe(call(blockValues), query)
}

// Apply adds to out one record for each output of the program, in order. A record
// that fails after some outputs is rejected whole.
//
// Workers transform blocks of records side by side, each within a small share of
// memory, and take turns to add them to out. A block that outgrows its share is
// done again in its turn, so only one record at a time can reach the limits.
func (p *Program) Apply(ctx context.Context, in, out *reel.Batch) error {
	out.Typed = true
	step := step{program: p, out: out, room: in.Size() + len(in.Records)*limit.PerOutput + limit.StepGrowth}
	last := make(chan struct{}) // closed when the last block that was started has had its turn
	close(last)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for next := 0; next < len(in.Records) && running.Err() == nil; {
		w, turn, done := <-p.idle, last, make(chan struct{})
		from, records := next, in.Records[:blockEnd(in.Records, next)]
		next, last = len(records), done
		go func() {
			defer func() { close(done); w.records = nil; p.idle <- w }()
			err := w.run(running, records, from, blockShare)
			if <-turn; err == nil {
				err = step.add(w)
			} else if !isTooSlow(err) {
				err = step.oneByOne(running, records, from)
			}
			if err != nil {
				stop(err)
			}
		}()
	}
	<-last
	if err := cmp.Or(ctx.Err(), context.Cause(running)); err != nil {
		return err
	}
	if len(step.rejects) > 0 {
		return step.rejects
	}
	return nil
}

// blockEnd ends a block where its outputs still stay in the processor's cache.
func blockEnd(records []reel.Record, from int) int {
	const blockRecords, blockBytes = 512, 128 << 10
	until := from
	for bytes := 0; until < min(len(records), from+blockRecords) && bytes < blockBytes; until++ {
		bytes += len(records[until].Value) + len(records[until].Before)
	}
	return until
}
