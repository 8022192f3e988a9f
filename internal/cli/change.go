package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/cli/stdout"
	"github.com/reel/reel/internal/pipefile"
)

// An operation is one way to alter a pipeline's history.
type operation interface {
	declare(*pflag.FlagSet)
	// understand reads the flags, before anything else is called.
	understand(*pflag.FlagSet) (request, error)
	plan(context.Context, *reel.Pipeline) (reel.Plan, error)
	// apply carries out the plan that was shown, and says what came of it. Beside
	// an error, an outcome says how far it came.
	apply(context.Context, *reel.Pipeline, reel.Plan, progress) (done reel.Plan, outcome string, err error)
}

const acceptLoss, keepOutput = "accept-loss", "keep-output"

func declareAcceptLoss(flags *pflag.FlagSet, accepted *bool) {
	flags.BoolVar(accepted, acceptLoss, false, "remove output even if its records will not come back")
}

// consentFor returns the flag that lifts a plan's refusal, or "" if none does.
func consentFor(refusal error) string {
	switch {
	case errors.Is(refusal, reel.ErrLoss):
		return "--" + acceptLoss
	case errors.Is(refusal, reel.ErrRepeat):
		return "--" + keepOutput
	}
	return ""
}

// A progress follows work of a known number of steps, as [console.Display.ShowSteps] does.
type progress func(name string, total int64) (advance, stop func())

// A request is what the flags ask for: in words, and as the instants that were understood.
type request struct {
	words string
	Time  time.Time `json:"time,omitzero"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// A change is a command that alters a pipeline's history: it shows its plan,
// gets consent, and only then acts.
type change struct {
	operation
	// createsLedger lets the change work where the ledger is missing.
	createsLedger bool

	dryRun, yes, asJSON bool
}

// A planReport is what a change prints as JSON.
type planReport struct {
	reel.Plan
	request
	Applied bool `json:"applied"`
}

// attach makes cmd carry out the change.
func (c *change) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Long += `

It shows its plan first, asks on a terminal, and needs --yes elsewhere. In JSON,
"applied" says whether the plan was carried out, and "lost" counts the records
that would not come back.`
	flags := cmd.Flags()
	flags.SortFlags = false
	c.declare(flags)
	flags.BoolVar(&c.dryRun, "dry-run", false, "show the plan and change nothing")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&c.asJSON, "json", false, "print the outcome as one JSON object, and the plan on standard error")
	return onFile(cmd, c.run)
}

func (c *change) run(cmd *cobra.Command, path string) error {
	ctx, out, prose := cmd.Context(), cmd.OutOrStdout(), cmd.OutOrStdout()
	if c.asJSON {
		prose = cmd.ErrOrStderr()
	}
	asked, err := c.understand(cmd.Flags())
	if err != nil {
		return err
	}
	f, err := pipefile.Load(path, stdout.New(out))
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.FindLedger(ctx)
	mustCreate := c.createsLedger && errors.Is(err, reel.ErrNotStarted)
	if mustCreate {
		err = f.OpenScratchLedger(ctx)
	}
	if err != nil {
		return err
	}
	p := &f.Pipeline
	p.Logger = console.NewLogger(cmd.ErrOrStderr())

	plan, refusal := c.plan(ctx, p)
	if refusal != nil && consentFor(refusal) == "" {
		return refusal
	}
	fmt.Fprintf(prose, "Plan: %s %s %s.\n", cmd.Name(), p.Name, asked.words)
	if err := printPlan(prose, plan, f); err != nil {
		return err
	}
	if refusal != nil {
		if c.asJSON {
			err = console.PrintJSON(out, planReport{Plan: plan, request: asked})
		}
		return cmp.Or(err, fmt.Errorf("nothing was changed: %w", refusal))
	}
	outcome := "Dry run: nothing was changed."
	if !c.dryRun {
		if err = c.confirm(cmd); err == nil && mustCreate {
			err = f.OpenLedger(ctx)
		}
		if err != nil {
			return err
		}
		if plan, outcome, err = c.carryOut(cmd, p, plan); err != nil {
			return err
		}
	}
	fmt.Fprintln(prose, outcome)
	if c.asJSON {
		return console.PrintJSON(out, planReport{Plan: plan, request: asked, Applied: !c.dryRun})
	}
	return nil
}

func (c *change) carryOut(cmd *cobra.Command, p *reel.Pipeline, shown reel.Plan) (reel.Plan, string, error) {
	d := console.NewDisplay(cmd.ErrOrStderr(), console.IsTerminal(cmd.ErrOrStderr()))
	defer d.Close()
	p.Logger = d.Log
	plan, outcome, err := c.apply(cmd.Context(), p, shown, d.ShowSteps)
	if err != nil && outcome != "" {
		fmt.Fprintln(d.Out, outcome)
	}
	return plan, outcome, err
}

func (c *change) confirm(cmd *cobra.Command) error {
	if c.yes {
		return nil
	}
	if !console.IsTerminal(cmd.InOrStdin()) {
		return console.Usagef("nothing was changed: add --yes to %s without being asked, or --dry-run to see only the plan", cmd.Name())
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read from a terminal cannot be cancelled, but the process ends soon after
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	return errors.New("nothing was changed")
}
