package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/pipefile"
)

type stepLister struct {
	at     string
	asJSON bool
}

func stepsCommand() *cobra.Command {
	var l stepLister
	cmd := onFile(&cobra.Command{
		Use:   "steps [FILE]",
		Short: "List a pipeline's steps",
		Long: `Lists the steps, oldest first. It needs only the ledger.

JSON: step, kind, state, time, count, written, rejected, ranges (partition, from,
until, count), and where they apply worker, earliest, latest, target, undo, undone_by.`,
		Example: `  reel steps --since -2h
  reel steps --at orders/0:1995008`,
	}, l.run)
	flags := cmd.Flags()
	flags.SortFlags = false
	declarePeriod(flags)
	flags.StringVar(&l.at, "at", "", "the steps that read the record at `PARTITION:OFFSET`, such as orders/0:123, 0:123, or a table's name and integer cursor")
	flags.BoolVar(&l.asJSON, "json", false, "print one JSON object for each step")
	return cmd
}

func (l *stepLister) run(cmd *cobra.Command, path string) error {
	ctx := cmd.Context()
	filter, err := chosenPeriod(cmd.Flags())
	if err != nil {
		return err
	}
	findsRecord := cmd.Flags().Changed("at")
	if findsRecord {
		colon := strings.LastIndexByte(l.at, ':')
		filter.Offset, err = strconv.ParseInt(strings.TrimSpace(l.at[colon+1:]), 10, 64)
		if colon < 1 || err != nil {
			return console.Usagef("--at: give PARTITION:OFFSET, such as orders/0:123; for a table, its name and a value of its integer cursor")
		}
		filter.Partition = l.at[:colon]
	}
	f, err := loadHistory(ctx, path, pipefile.LoadLedger)
	if err != nil {
		return err
	}
	defer f.Close()
	p := &f.Pipeline
	if findsRecord {
		if filter.Partition, err = findPartition(ctx, p, filter.Partition); err != nil {
			return err
		}
	}
	if !filter.Since.IsZero() || !filter.Until.IsZero() {
		fmt.Fprintf(cmd.ErrOrStderr(), "Steps %s.\n", showPeriod(filter))
	}
	listed, err := printSteps(cmd.OutOrStdout(), p.Ledger.Steps(ctx, p.Name, filter), l.asJSON)
	if err == nil && !listed {
		fmt.Fprintln(cmd.ErrOrStderr(), "No step matches.")
	}
	return err
}

// findPartition returns the partition that has the name, or else the only one
// that has it as its number.
func findPartition(ctx context.Context, p *reel.Pipeline, name string) (string, error) {
	status, err := p.Ledger.Status(ctx, p.Name)
	if err != nil {
		return "", err
	}
	var known, numbered []string
	for _, partition := range status.Partitions {
		if partition.Partition == name {
			return name, nil
		}
		if known = append(known, partition.Partition); strings.HasSuffix(partition.Partition, "/"+name) {
			numbered = append(numbered, partition.Partition)
		}
	}
	switch len(numbered) {
	case 0:
		return "", console.Usagef("--at: there is no partition %q: choose one of %s", name, strings.Join(known, ", "))
	case 1:
		return numbered[0], nil
	}
	return "", console.Usagef("--at: several topics have a partition %s: choose one of %s", name, strings.Join(numbered, ", "))
}

// stepRow has fixed widths, so that a long ledger streams.
const stepRow = "%7v  %-6s  %-7s  %-24s  %8v  %8v  %8v  %s\n"

func printSteps(to io.Writer, steps iter.Seq2[reel.Step, error], asJSON bool) (listed bool, _ error) {
	out := bufio.NewWriter(to)
	for step, err := range steps {
		if err != nil {
			return listed, cmp.Or(err, out.Flush())
		}
		if !listed && !asJSON {
			fmt.Fprintf(out, stepRow, "STEP", "KIND", "STATE", "TIME", "READ", "WRITTEN", "REJECTED", "RANGES")
		}
		listed = true
		if asJSON {
			err = console.PrintJSON(out, step)
		} else {
			state := string(step.State)
			if isUndone(step) {
				state = "undone"
			}
			_, err = fmt.Fprintf(out, stepRow, step.Number, step.Kind, state, console.ShowTime(step.Time),
				step.Count, step.Written, step.Rejected, showRanges(step))
		}
		if err != nil {
			return listed, err
		}
	}
	return listed, out.Flush()
}

// isUndone reports whether an undo has removed what the step did. A redo of a
// step from before the undo's target has its output under that step, where it stays.
func isUndone(step reel.Step) bool {
	return step.UndoneBy != 0 && step.State == reel.StateDone && step.Kind != reel.KindRedo
}

func showRanges(step reel.Step) string {
	const mostShown = 4
	var parts []string
	if isUndone(step) {
		parts = append(parts, fmt.Sprintf("undone by step %d", step.UndoneBy))
	}
	switch {
	case step.Target == nil:
	case step.Kind == reel.KindRedo:
		parts = append(parts, fmt.Sprintf("replaces step %d", *step.Target))
	case step.Undo:
		parts = append(parts, fmt.Sprintf("to step %d with undo", *step.Target))
	default:
		parts = append(parts, fmt.Sprintf("to step %d", *step.Target))
	}
	for _, r := range step.Ranges[:min(len(step.Ranges), mostShown)] {
		if step.Kind == reel.KindStart {
			parts = append(parts, console.OneLine(r.Partition)+" at "+showPosition(r.Until))
		} else {
			parts = append(parts, console.OneLine(r.Partition)+" "+showPosition(r.From)+" -> "+showPosition(r.Until))
		}
	}
	if more := len(step.Ranges) - mostShown; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}
