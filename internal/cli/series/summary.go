package seriescmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/series"
)

const summaryHelp = `

It ends with a summary, where "skipped" counts the records that the topic already
had, or whose time it had passed. JSON: written, skipped, late, parked, yielded
(a recorder took over), dropped (skipped, but not in the topic), last, gap.`

func printSummary(cmd *cobra.Command, s series.Summary, asJSON bool) error {
	if asJSON {
		return console.PrintJSON(cmd.OutOrStdout(), s)
	}
	out := cmd.ErrOrStderr()
	text := fmt.Sprintf("written %d, skipped %d, late %d, parked %d", s.Written, s.Skipped, s.Late, s.Parked)
	if s.Dropped > 0 {
		text += fmt.Sprintf("; the topic lacks %d of the skipped", s.Dropped)
	}
	if !s.Last.IsZero() {
		text += "; the topic ends at " + console.ShowInstant(s.Last)
	}
	fmt.Fprintln(out, text)
	switch {
	case s.Yielded:
		fmt.Fprintln(out, "history has reached the live feed, and the recorder has taken over")
	case s.Gap != nil:
		fmt.Fprintln(out, "the live feed stays parked:", s.Gap.Why)
	}
	return nil
}

// droppedError is the failure of a run that has stored all it could, but not all it was given.
func droppedError(s series.Summary) error {
	return fmt.Errorf("%d of the records were not stored, since the topic already holds later ones: "+
		"backfill a new topic to keep them", s.Dropped)
}
