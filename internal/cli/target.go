package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
)

// A target is where a rewind or a reset goes, and how to say so.
type target struct {
	reel.Target
	words string
	time  time.Time // the instant that was understood, if one was given
}

// A targetFlag is one way to choose a target.
type targetFlag struct {
	name, usage string
	// A flag with a value has parse, and one without has fixed.
	parse func(value string, c console.Clock) (target, error)
	fixed target
}

var (
	toStep = targetFlag{name: "to-step", usage: "go to just after step `N`; 0 is the start",
		parse: func(value string, _ console.Clock) (target, error) {
			n, err := strconv.ParseUint(value, 10, 63)
			if err != nil {
				return target{}, errors.New("give the number of a step, as `reel steps` lists it")
			}
			return target{Target: reel.ToStep(int64(n)), words: fmt.Sprintf("to just after step %d", n)}, nil
		}}
	toTime = targetFlag{name: "to-time", usage: "go to just after the last step committed by `TIME`: " + console.TimeForms,
		parse: timeTarget(reel.ToTime, "to the last step committed by ")}
	toRecordTime = targetFlag{name: "to-record-time", usage: "go to the first records stamped `TIME` or later",
		parse: timeTarget(reel.ToRecordTime, "to the first records stamped at or after ")}
	toEarliest = targetFlag{name: "to-earliest", usage: "go to the oldest record that the source holds",
		fixed: target{Target: reel.ToEarliest(), words: "to the start of the source"}}
	toLatest = targetFlag{name: "to-latest", usage: "go to the end of the source, skipping what is unread",
		fixed: target{Target: reel.ToLatest(), words: "to the end of the source, skipping what is unread"}}
	skipLost = targetFlag{name: "skip-lost", usage: "skip the unread records that retention has removed",
		fixed: target{Target: reel.SkipLost(), words: "past the records that retention has removed"}}
	toSink = targetFlag{name: "to-sink", usage: "go to the positions in the sink's newest marker",
		fixed: target{Target: reel.ToSink(), words: "to where the sink stands"}}
	toLedger = targetFlag{name: "to-ledger", usage: "stay at the ledger's positions, when the sink has lost only its markers",
		fixed: target{Target: reel.ToLedger(), words: "to where the ledger stands"}}
)

func timeTarget(at func(time.Time) reel.Target, words string) func(string, console.Clock) (target, error) {
	return func(value string, c console.Clock) (target, error) {
		t, err := c.Parse(value)
		return target{Target: at(t), words: words + console.ShowInstant(t), time: t}, err
	}
}

// targetFlags are the flags of which a command takes exactly one.
type targetFlags []targetFlag

func (choices targetFlags) declare(flags *pflag.FlagSet) {
	for _, choice := range choices {
		if choice.parse != nil {
			flags.String(choice.name, "", choice.usage)
		} else {
			flags.Bool(choice.name, false, choice.usage)
		}
	}
	console.DeclareZone(flags)
}

func (choices targetFlags) chosen(flags *pflag.FlagSet) (target, error) {
	var names []string
	var given []targetFlag
	for _, choice := range choices {
		names = append(names, "--"+choice.name)
		if flag := flags.Lookup(choice.name); flag.Changed && flag.Value.String() != "false" {
			given = append(given, choice)
		}
	}
	if len(given) != 1 {
		return target{}, console.Usagef("give exactly one of %s", strings.Join(names, ", "))
	}
	c, err := console.NewClock(flags)
	if err != nil {
		return target{}, err
	}
	choice := given[0]
	if choice.parse == nil {
		return choice.fixed, nil
	}
	to, err := choice.parse(flags.Lookup(choice.name).Value.String(), c)
	if err != nil {
		return to, console.Usagef("--%s: %w", choice.name, err)
	}
	return to, nil
}

// A move is the operation that takes the positions to a target: a rewind or a reset.
type move struct {
	targetFlags
	planner, mover func(*reel.Pipeline, context.Context, reel.Target) (reel.Plan, error)

	undo, keepOutput, acceptLoss bool
	// unasked is set if no question stands between the plan and its carrying out.
	unasked bool
	to      reel.Target
}

func (m *move) understand(flags *pflag.FlagSet) (request, error) {
	m.unasked, _ = flags.GetBool("yes")
	to, err := m.chosen(flags)
	switch m.to = to.Target; {
	case m.undo && m.keepOutput:
		return request{}, console.Usagef("give only one of --undo and --%s", keepOutput)
	case m.acceptLoss && !m.undo:
		return request{}, console.Usagef("--%s goes with --undo: nothing else removes output", acceptLoss)
	case m.undo:
		m.to, to.words = to.WithUndo(), to.words+", and remove the later steps' output"
	case m.keepOutput:
		m.to = to.WithOutputKept()
	}
	return request{words: to.words, Time: to.time}, err
}

func (m *move) plan(ctx context.Context, p *reel.Pipeline) (reel.Plan, error) {
	p.AcceptLoss = m.acceptLoss
	return m.planner(p, ctx, m.to)
}

func (m *move) apply(ctx context.Context, p *reel.Pipeline, shown reel.Plan, _ progress) (reel.Plan, string, error) {
	p.AcceptLoss = m.acceptLoss
	if m.unasked {
		m.to = m.to.WithPlan(shown)
	}
	plan, err := m.mover(p, ctx, m.to)
	if err != nil {
		return plan, "", err
	}
	return plan, fmt.Sprintf("Done, as step %d.", plan.Step), nil
}
