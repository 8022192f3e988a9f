package cli

import (
	"fmt"
	"io"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/pipefile"
)

// printPlan shows the plan of a rewind, a reset or a redo, which moves no position.
func printPlan(out io.Writer, plan reel.Plan, f *pipefile.File) error {
	for _, accepted := range plan.Changes {
		fmt.Fprintf(out, "It accepts: %s\n", console.OneLine(accepted))
	}
	table := console.NewTable(out)
	stepsAre, outputIs := "to redo", "to replace"
	if len(plan.Moves) > 0 {
		stepsAre, outputIs = "superseded", "to remove"
		fmt.Fprintln(table, "\nPARTITION\tNOW\tAFTERWARDS")
	}
	for _, move := range plan.Moves {
		fmt.Fprintf(table, "%s\t%s\t%s\n", console.OneLine(move.Partition), showPosition(move.From), showPosition(move.Until))
	}
	fmt.Fprintln(table)
	if plan.Target != nil {
		fmt.Fprintf(table, "Back to step:\t%d\n", *plan.Target)
	}
	steps, removed := about(plan.Estimated, plan.Steps), about(plan.Estimated, plan.Removed)
	if plan.Steps > 0 {
		fmt.Fprintf(table, "Steps %s:\t%s (%d to %d)\n", stepsAre, steps, plan.First, plan.Last)
	}
	// Without steps to add up, the figure is the source's estimate.
	fmt.Fprintf(table, "Records to read again:\t%s\n", about(plan.Estimated || plan.Steps == 0, plan.Records))
	switch {
	case plan.Undo && f.WritesFiles:
		fmt.Fprintf(table, "Files %s:\t%s at most in each folder, one for each step; records in them: %s\n", outputIs, steps, removed)
	case plan.Undo:
		fmt.Fprintf(table, "Rows %s:\t%s\n", outputIs, removed)
	case f.Job() != nil && plan.Steps > 0:
		fmt.Fprintln(table, "The job is told to drop the superseded steps' output.")
	case plan.Records != 0:
		fmt.Fprintln(table, "What the sink has stays there, so it gets those records a second time.")
	}
	if plan.Undo {
		fmt.Fprintf(table, "Records that will not come back:\t%s\n", showCount(plan.Lost))
	}
	for _, move := range plan.Moves {
		from, counted := move.From.Int()
		if until, ok := move.Until.Int(); counted && ok && until > from && plan.Target == nil {
			fmt.Fprintf(table, "It skips what %s holds from %d to %d: those records are not delivered.\n", console.OneLine(move.Partition), from, until)
		}
	}
	return table.Flush()
}

func about(estimated bool, n int64) string {
	if estimated && n > 0 {
		return "about " + showCount(n)
	}
	return showCount(n)
}
