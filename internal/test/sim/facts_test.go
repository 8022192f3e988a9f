package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
)

// facts are all that the checker knows: what went in and what came out.
type facts struct {
	settings
	// source has each partition's ids by offset. They count from 1 to produced.
	source   map[string][]int64
	produced int64
	commands []*command

	// writes are those that the sink accepted, in the order of their arrival.
	writes []write
	// epochs are those that workers opened at the sink.
	epochs []epoch
	// table is what a sink with markers holds in the end, by step.
	table map[int64][]int64

	// steps is all that Ledger.Steps has shown, pruned since or not, and starts are
	// the start steps that pruning has put in their place.
	steps, starts map[int64]reel.Step
	// rewritten is set if a step was seen to change after it had ended.
	rewritten error
	// misread is set if the sink's markers once gave positions other than its records'.
	misread error
	// kept is what Ledger.Rejects lists in the end.
	kept []reel.KeptReject
	// claims are the workers whose claims the ledger committed, in order. They
	// serve only to judge who may say that it was taken over.
	claims []*command

	// jobSteps are those that the replaced job made, and are the first writes. kfkTables
	// is each state in which kfk_offset was seen, and deletes counts the DELETEs.
	jobSteps  int64
	kfkTables [][]kfkRow
	deletes   int
}

// A command is what the operator asked of one process, and what came of it.
type command struct {
	number int
	verb   string // run, rewind or redo
	// first is a rewind's target; a redo covers first to last.
	first, last                int64
	takeover, untilEmpty, undo bool
	// produced is the source's last id when it started.
	produced       int64
	stopped, ended bool
	// owned is set once the worker has heard that a claim of its own went through.
	owned bool
	result
	writesAtEnd int
}

type result struct {
	plan reel.Plan
	err  error
}

var errCrashed = errors.New("crashed")

func (c *command) String() string {
	text := fmt.Sprintf("#%d %s", c.number, c.verb)
	switch c.verb {
	case "rewind":
		text += fmt.Sprint(" --to-step ", c.first)
	case "redo":
		text += fmt.Sprintf(" --step %d..%d", c.first, c.last)
	}
	if c.undo {
		text += " --undo"
	}
	if c.takeover {
		text += " --takeover"
	}
	if c.untilEmpty {
		text += " --until-empty"
	}
	return text
}

// refused reports whether the operator was told that nothing happened.
func (c *command) refused() bool {
	return reel.IsPermanent(c.err) && !strings.HasPrefix(c.err.Error(), "cannot tell whether")
}

// version is that of the command's transform.
func (c *command) version() int64 {
	if c.verb == "redo" {
		return int64(c.number)
	}
	return 0
}

type write struct {
	mark   reel.Mark
	ranges []reel.Range
	ids    []int64
	by     *command
}

// An epoch was opened for some partitions when the ledger had come to lastStep.
type epoch struct {
	number     int64
	partitions []string
	lastStep   int64
}

func (f *facts) see(steps []reel.Step) {
	if f.steps == nil {
		f.steps, f.starts = map[int64]reel.Step{}, map[int64]reel.Step{}
	}
	for _, s := range steps {
		was, seen := f.steps[s.Number]
		switch {
		case s.Kind == reel.KindStart && s.Number > 0:
			f.starts[s.Number] = s
		case seen && was.State != reel.StatePending && s.Kind != reel.KindStart &&
			(s.State != was.State || !slices.Equal(s.Ranges, was.Ranges)):
			f.rewritten = fmt.Errorf("history changed: step %d was %s %v and is %s %v", s.Number, was.State, was.Ranges, s.State, s.Ranges)
		default:
			f.steps[s.Number] = s
		}
	}
}

func (f *facts) lastStep() int64 { return int64(len(f.steps)) - 1 }

// firstOpenStep returns the first step that is pending or has not been seen.
func (f *facts) firstOpenStep() (number int64) {
	for f.steps[number].State == reel.StateDone || f.steps[number].State == reel.StateAborted {
		number++
	}
	return number
}

func offset(p reel.Position) int64 {
	n, _ := p.Int()
	return n
}
