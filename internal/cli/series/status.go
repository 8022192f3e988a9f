package seriescmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/series"
)

func statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status URL",
		Short: "Show what a series covers, what is parked and why, and who writes it",
		Long: `Draws a time line of what the topic covers, what a live feed has parked, and what
is missing between them.`,
		Example:           `  reel series status kafka://localhost:9092/taxi`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: onTopic(func(cmd *cobra.Command, topic *series.Topic, _ []string) error {
			status, err := topic.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return console.PrintJSON(cmd.OutOrStdout(), status)
			}
			return printStatus(cmd.OutOrStdout(), status)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

var spanMarks = map[series.SpanKind]string{series.Covered: "#", series.Missing: ".", series.Parked: "="}

func printStatus(out io.Writer, status series.Status) error {
	table := console.NewTable(out)
	if len(status.Spans) == 0 {
		fmt.Fprintln(table, "The topic has no records.")
	} else {
		fmt.Fprintf(table, "%s\n\n", drawTimeLine(status.Spans))
	}
	for _, s := range status.Spans {
		from, note := console.ShowInstant(s.From), s.Why
		if s.From.IsZero() {
			from = "the start"
		}
		switch {
		case s.Kind == series.Parked:
			note = console.Plural(s.Records, "record") + "; " + note
		case s.Kind == series.Covered && status.Ordered:
			note = "in time order"
		case s.Kind == series.Covered:
			note = "the times of the first and last records; not known to be in time order"
		}
		fmt.Fprintf(table, "%s %s\t%s\tto %s\t%s\n", spanMarks[s.Kind], s.Kind, from, console.ShowInstant(s.To), note)
	}
	if len(status.Writers) > 0 {
		fmt.Fprintln(table, "\nWRITER\tSTATE\tPROCESS\tSEEN")
	}
	for _, w := range status.Writers {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", w.Role, console.OneLine(w.State), console.OneLine(w.Process), console.ShowTime(w.Seen))
	}
	return table.Flush()
}

// drawTimeLine draws spans to scale, except that each gets a mark however short
// it is: a minute's hole in ten years is what the picture is for. Where spans
// overlap, the earlier one shows.
func drawTimeLine(spans []series.Span) string {
	const width = 72
	first := cmp.Or(spans[0].From, spans[0].To)
	last, lengths, total := first, make([]float64, len(spans)), 0.0
	for i, s := range spans {
		if s.To.After(last) {
			lengths[i], last = s.To.Sub(last).Seconds(), s.To
		}
		total += lengths[i]
	}
	if spans[0].From.IsZero() { // history that is missing altogether has no length
		lengths[0] = cmp.Or(total, 1)
		total += lengths[0]
	}
	marks, spare := make([]int, len(spans)), max(width-len(spans), 0)
	left := spare
	for i := range spans {
		share := int(float64(spare) * lengths[i] / cmp.Or(total, 1))
		marks[i], left = 1+share, left-share
	}
	marks[slices.Index(lengths, slices.Max(lengths))] += left
	var line strings.Builder
	for i, s := range spans {
		line.WriteString(strings.Repeat(spanMarks[s.Kind], marks[i]))
	}
	start := ""
	if !spans[0].From.IsZero() {
		start = first.Format(time.RFC3339)
	}
	return fmt.Sprintf("%s%*s\n%s", start, line.Len()-len(start), last.Format(time.RFC3339), line.String())
}
