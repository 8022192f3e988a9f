// Package exec runs a program of the user's as a pipeline's transform or sink.
//
// The program runs once per step, without a shell, and gets the step's records on
// its standard input, one line of JSON each. docs/guides/own-code.md describes the lines,
// the environment and what fails a step.
package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/recordform"
	"github.com/reel/reel/internal/limit"
)

// Options say what to run.
type Options struct {
	// Command is the program and its arguments. A program without a folder in its
	// name is looked for in PATH.
	Command []string
	// Dir is the working folder, to which the program's path is relative. The
	// default is that of this process.
	Dir string
	// Timeout bounds one step's run: 10 minutes by default.
	Timeout time.Duration
	// KeepBefore says that a transform removes from the old rows whatever it removes
	// from the values. Otherwise the pipeline drops them.
	KeepBefore bool
}

// NewTransform returns a transform whose records are those that the command
// prints. One that it prints with an "error" rejects its input. It fails if the program cannot be found.
func NewTransform(o Options) (reel.Transform, error) {
	c, err := newCommand(o)
	if err != nil {
		return nil, err
	}
	return &transform{command: c, mostGrowth: limit.StepGrowth}, nil
}

type transform struct {
	*command
	mostGrowth int
}

func (t *transform) Apply(ctx context.Context, in, out *reel.Batch) error {
	out.KeepBefore = t.KeepBefore
	first := len(out.Records)
	var rejects reel.Rejects
	err := t.run(ctx, in, func(output io.Reader) error {
		for records := recordform.NewReader(output); ; {
			record, err := records.Read()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if refusal, ok := errors.AsType[recordform.Refusal](err); ok {
				rejects = append(rejects, reel.Reject{Index: len(out.Records) - first, Cause: refusal})
			} else if err != nil {
				return fmt.Errorf("printed what is not a record (messages belong on standard error): %w", err)
			}
			if out.Add(record); weight(out)-weight(in) > t.mostGrowth {
				return fmt.Errorf("printed more than the limit of %s beyond what it was given: mend it, or lower step.records", limit.Size(t.mostGrowth))
			}
		}
	})
	if err != nil || rejects == nil {
		return err
	}
	// So far the rejects are among the printed records, whose order may be all there is to go by.
	printed := out.Records[first:]
	origins, next := in.Origins(printed), 0
	out.Records = out.Records[:first]
	for i, record := range printed {
		if next == len(rejects) || rejects[next].Index != i {
			out.Records = append(out.Records, record)
			continue
		}
		if origins[i] < 0 {
			return reel.Permanentf(`the command %s printed the error %.200q with a record that it was not given: add "error" to the record as it came`, t.name, rejects[next].Cause)
		}
		rejects[next].Index = origins[i]
		next++
	}
	return rejects
}

func weight(b *reel.Batch) int { return b.Size() + len(b.Records)*limit.PerOutput }

// NewSink returns a sink that gives each step to the command, at least once. What
// the command prints goes to standard output. It fails if the program cannot be found.
func NewSink(o Options) (reel.Sink, error) {
	c, err := newCommand(o)
	if err != nil {
		return nil, err
	}
	return sink{c}, nil
}

type sink struct{ *command }

// Describe leaves the command out: mending it must not call for a reset, and its
// arguments may hold secrets.
func (sink) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	return reel.SinkInfo{Identity: "a command"}, nil
}

func (s sink) Write(ctx context.Context, b *reel.Batch) error { return s.run(ctx, b, nil) }
