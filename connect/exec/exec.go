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
}

// NewTransform returns a transform whose records are those that the command
// prints. It fails if the program cannot be found.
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
	return t.run(ctx, in, func(output io.Reader) error {
		for records := recordform.NewReader(output); ; {
			record, err := records.Read()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("printed what is not a record (messages belong on standard error): %w", err)
			}
			if out.Add(record); weight(out)-weight(in) > t.mostGrowth {
				return fmt.Errorf("printed more than the limit of %s beyond what it was given: mend it, or lower step.records", limit.Size(t.mostGrowth))
			}
		}
	})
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
