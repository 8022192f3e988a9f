package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/pipefile"
)

// A statusReport is the ledger's status with what the source adds to it.
type statusReport struct {
	reel.Status
	Partitions []partitionReport `json:"partitions"`
	// Lag estimates the records yet to read. It is null if that is unknown, and
	// SourceError says why if the source did not answer.
	Lag         *int64 `json:"lag"`
	SourceError string `json:"source_error,omitempty"`
	// Unreachable counts the records that no step can reach, which Lag leaves out.
	Unreachable int64 `json:"unreachable,omitempty"`
	// BehindSeconds is what --max-lag judges: see behind.
	BehindSeconds float64 `json:"behind_seconds"`
}

type partitionReport struct {
	reel.PartitionStatus
	End reel.Position `json:"end"`
	Lag *int64        `json:"lag"`
}

func statusCommand() *cobra.Command {
	var asJSON bool
	var maxLag time.Duration
	cmd := onFile(&cobra.Command{
		Use:   "status [FILE]",
		Short: "Show a pipeline's positions, backlog and workers",
		Long: `Shows where a pipeline stands, who runs it, and what a stalled one waits for.
The backlog estimates the records not yet read; the source gets 8 seconds to answer.

A pipeline is behind from when it has a record to deliver, or is held up, until it
has caught up. With no worker and records waiting, it is behind since its last step.

JSON: pipeline, source, sink, guarantee, may_miss, time, last, pending, workers,
partitions, behind_seconds, and lag: the backlog, or null (see source_error).`,
		Example: `  reel status --max-lag 5m`,
	}, func(cmd *cobra.Command, path string) error {
		report, err := takeStatus(cmd.Context(), path)
		if err != nil {
			return err
		} else if asJSON {
			err = console.PrintJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.print(cmd.OutOrStdout())
		}
		if behind := report.behind(); err == nil && cmd.Flags().Changed("max-lag") && behind > maxLag {
			err = fmt.Errorf("%s has been behind for %s, and --max-lag is %s", report.Pipeline, behind, maxLag)
		}
		return err
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().Var(console.DurationFlag(&maxLag), "max-lag", "fail if the pipeline has been behind for over `DURATION`")
	return cmd
}

func takeStatus(ctx context.Context, path string) (report statusReport, err error) {
	f, err := loadHistory(ctx, path, pipefile.LoadLedger)
	if err != nil {
		return report, err
	}
	defer f.Close()
	if report.Status, err = f.Pipeline.Ledger.Status(ctx, f.Pipeline.Name); err != nil {
		return report, err
	}
	ahead, err := report.askSource(ctx, path)
	if err != nil {
		report.SourceError = console.OneLine(err.Error())
	} else {
		report.Lag = ifKnown(sumCounts(ahead))
	}
	for _, p := range report.Status.Partitions {
		row := partitionReport{PartitionStatus: p}
		if i := slices.IndexFunc(ahead, func(r reel.Range) bool { return r.Partition == p.Partition }); i >= 0 {
			row.End, row.Lag = ahead[i].Until, ifKnown(ahead[i].Count)
		}
		report.Partitions = append(report.Partitions, row)
	}
	report.BehindSeconds = report.behind().Seconds()
	return report, nil
}

// behind takes a partition's owner at its word. Of one that no live worker owns,
// nobody knows since when its records have waited: at most since the last step.
func (r statusReport) behind() (longest time.Duration) {
	for _, p := range r.Partitions {
		if i := slices.IndexFunc(r.Workers, func(w reel.WorkerStatus) bool { return w.Alive && w.Name == p.Owner }); i >= 0 {
			longest = max(longest, time.Duration(r.Workers[i].BehindSeconds*float64(time.Second)))
		} else if p.Lag == nil && (p.End == "" || p.End != p.Position) || p.Lag != nil && *p.Lag > 0 {
			longest = max(longest, r.Time.Sub(r.Last.Time))
		}
	}
	return longest.Round(time.Millisecond)
}

// askSource returns what lies ahead, and notes what is left out.
func (r *statusReport) askSource(ctx context.Context, path string) ([]reel.Range, error) {
	f, err := pipefile.Load(path, nil)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	info, err := f.Pipeline.Source.Describe(ctx)
	if err != nil {
		return nil, err
	}
	if info.Identity != r.Source {
		return nil, fmt.Errorf("the source is now %s; change it back, or accept that with `reel reset`", info.Identity)
	}
	r.Unreachable = info.Unreachable
	return measureAhead(ctx, f.Pipeline.Source, r.Status)
}

func ifKnown(count int64) *int64 {
	if count < 0 {
		return nil
	}
	return &count
}

func showBacklog(lag *int64) string {
	if lag == nil {
		return "unknown"
	}
	return showCount(*lag)
}

func (r statusReport) print(out io.Writer) error {
	since := func(t time.Time) time.Duration { return max(0, r.Time.Sub(t).Round(time.Second)) }
	table := console.NewTable(out)
	row := func(label, format string, args ...any) {
		fmt.Fprintf(table, "%s\t%s\n", label, console.OneLine(fmt.Sprintf(format, args...)))
	}
	row("Pipeline", "%s", r.Pipeline)
	row("Source", "%s", r.Source)
	row("Sink", "%s", r.Sink)
	row("Guarantee", "%s", r.Guarantee)
	row("Last step", "%d (%s) at %s, %s ago", r.Last.Number, r.Last.Kind, console.ShowTime(r.Last.Time), since(r.Last.Time))
	for _, step := range r.Pending {
		row("Pending", "step %d (%s), for %s", step.Number, step.Kind, since(step.Time))
	}
	switch {
	case r.SourceError != "":
		row("Backlog", "unknown: %s", r.SourceError)
	case r.Lag == nil:
		row("Backlog", "unknown: the source cannot count it cheaply, or the position is past its end")
	default:
		row("Backlog", "%s", console.Plural(*r.Lag, "record"))
	}
	if r.Unreachable > 0 {
		row("Left out", "%s without a cursor value, which no step can reach", console.Plural(r.Unreachable, "record"))
	}
	row("Behind", "%s", r.behind().Round(time.Second))
	if len(r.Workers) == 0 {
		row("Worker", "none is running")
	}
	for _, w := range r.Workers {
		switch {
		case !w.Alive:
			row("Worker", "%s, silent for %s", w.Name, since(w.Heartbeat))
		case w.WaitingFor != "":
			row("Worker", "%s, waiting %s for %s", w.Name, since(w.WaitingSince), w.WaitingFor)
		default:
			row("Worker", "%s, running", w.Name)
		}
	}
	fmt.Fprintln(table, "\nPARTITION\tPOSITION\tEND\tBACKLOG")
	for _, p := range r.Partitions {
		end := "-"
		if p.End != "" {
			end = showPosition(p.End)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", console.OneLine(p.Partition), showPosition(p.Position), end, showBacklog(p.Lag))
	}
	return table.Flush()
}
