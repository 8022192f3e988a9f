package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/http/web"
)

// A pageChange is a change from the page. It is spelled as a command line and read
// as one, so the command that the page shows and its button cannot differ.
type pageChange struct {
	operation
	of    *pagePipeline
	words []string // of the command

	// What the plan rests on.
	shown    reel.Plan
	file     fileVersion
	lastStep int64
}

func (p *pagePipeline) Plan(ctx context.Context, asked web.Change) (web.Plan, error) {
	path := p.path
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	c := &pageChange{of: p, file: versionOf(p.path), operation: &redo{},
		words: []string{"reel", "redo", path, "--step", stepSpan{asked.First, asked.Last}.String()}}
	if asked.Rewind {
		target, err := p.stepBefore(ctx, asked)
		if err != nil {
			return web.Plan{}, err
		}
		c.operation, c.words = newRewind(), []string{"reel", "rewind", path, "--to-step", strconv.FormatInt(target, 10)}
	}
	if asked.Undo {
		c.words = append(c.words, "--undo")
	}
	if asked.Consent && asked.Rewind && !asked.Undo {
		c.words = append(c.words, "--"+keepOutput)
	} else if asked.Consent {
		c.words = append(c.words, "--"+acceptLoss)
	}
	return c.propose(ctx)
}

// stepBefore returns the step before the first selected one whose output stands.
// A bar of the chart may begin with an undo, and what that undid is no target.
func (p *pagePipeline) stepBefore(ctx context.Context, asked web.Change) (int64, error) {
	ledger, err := p.Ledger(ctx)
	if err != nil {
		return 0, err
	}
	for step, err := range ledger.Steps(ctx, p.name, reel.StepFilter{First: asked.First, Last: asked.Last}) {
		if err != nil || step.Kind == reel.KindData && step.UndoneBy == 0 {
			return step.Number - 1, err
		}
	}
	return max(0, asked.First-1), nil
}

func (c *pageChange) command() string {
	var quoted []string
	for _, word := range c.words {
		quoted = append(quoted, shellWord(word))
	}
	return strings.Join(quoted, " ")
}

func (c *pageChange) propose(ctx context.Context) (plan web.Plan, _ error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.declare(flags)
	if err := flags.Parse(c.words); err != nil {
		return plan, err
	}
	asked, err := c.understand(flags)
	if err != nil {
		return plan, err
	}
	f, err := c.of.load(ctx)
	if err != nil {
		return plan, err
	}
	defer f.Close()
	status, err := f.Pipeline.Ledger.Status(ctx, c.of.name)
	if err != nil {
		return plan, err
	}
	c.lastStep = status.Last.Number
	for _, step := range status.Pending {
		c.lastStep = max(c.lastStep, step.Number)
	}
	if c.shown, err = c.plan(ctx, &f.Pipeline); err == nil {
		plan.Apply = c.carryOut
	} else if plan.Refusal, plan.Consent = explain(err), consentFor(err); plan.Consent == "" {
		return plan, err
	}
	var details strings.Builder
	err = printPlan(&details, c.shown, f)
	plan.Summary = fmt.Sprintf("%s %s %s", c.words[1], c.of.name, asked.words)
	plan.Details, plan.Command = strings.TrimSpace(details.String()), c.command()
	return plan, err
}

func (c *pageChange) carryOut(ctx context.Context, tell func(done, total int64)) (outcome string, _ error) {
	f, err := c.of.load(ctx)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if err := c.checkHolds(ctx, &f.Pipeline); err != nil {
		return "Nothing was changed.", err
	}
	log := c.of.log.With("pipeline", c.of.name, "command", c.command())
	log.Info("a change from the page begins")
	_, outcome, err = c.apply(ctx, &f.Pipeline, c.shown, func(_ string, total int64) (advance, stop func()) {
		var done int64
		return func() { done++; tell(done, total) }, func() {}
	})
	if err != nil {
		log.Error("the change from the page has failed", "error", explain(err))
	} else {
		log.Info("the change from the page has ended", "outcome", outcome)
	}
	return outcome, err
}

// checkHolds refuses a plan that anything but new data steps has overtaken. A redo
// leaves those alone, and a rewind is meant to go back over them.
func (c *pageChange) checkHolds(ctx context.Context, p *reel.Pipeline) error {
	if versionOf(c.of.path) != c.file {
		return errors.New("the pipeline file has changed since the plan was made: make a new plan")
	}
	for step, err := range p.Ledger.Steps(ctx, p.Name, reel.StepFilter{First: c.lastStep + 1}) {
		if err != nil {
			return err
		}
		if step.Kind != reel.KindData && step.State != reel.StateAborted {
			return fmt.Errorf("step %d (%s) has come since the plan was made: look again, and make a new plan", step.Number, step.Kind)
		}
	}
	now, err := c.plan(ctx, p) // for what the command would refuse by now
	if err == nil && now.Lost > c.shown.Lost {
		err = fmt.Errorf("by now %d records would not come back, and the plan said %d: make a new plan", now.Lost, c.shown.Lost)
	}
	return err
}
