package seriescmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/series"
)

func readCommand() *cobra.Command {
	var slack time.Duration
	cmd := &cobra.Command{
		Use:   "read URL",
		Short: "Print the records between two times, or the last few, and follow",
		Long: `Prints the records of any topic, merging partitions by time. --follow carries on
into live records, none missed or doubled, and logs "caught up" once.

Unless only backfill and record wrote the topic, its times may go backwards, so
read scans to the end of the log. --slack bounds that.`,
		Example: `  reel series read kafka://localhost:9092/taxi --from 2014-11-27 --to 2014-11-28
  reel series read kafka://localhost:9092/taxi --last 1000 --follow`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              onTopic(func(cmd *cobra.Command, topic *series.Topic, _ []string) error { return readTopic(cmd, topic, slack) }),
	}
	flags := cmd.Flags()
	flags.String("from", "", "the records at or after `TIME`: "+console.TimeForms)
	flags.String("to", "", "the records before `TIME`")
	flags.Int("last", 0, "only the last `N` of them")
	flags.BoolP("follow", "f", false, "go on with the records that arrive")
	flags.Var(console.DurationFlag(&slack), "slack", "times go back by at most `DURATION`, so stop that long past --to")
	flags.String("format", "jsonl", "`FORMAT`: jsonl (whole records), value (values alone) or csv (the values' fields)")
	console.DeclareZone(flags)
	_ = cmd.RegisterFlagCompletionFunc("format", // fails only for an unknown flag
		cobra.FixedCompletions([]cobra.Completion{"jsonl", "value", "csv"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func readTopic(cmd *cobra.Command, topic *series.Topic, slack time.Duration) error {
	q, err := chosenQuery(cmd.Flags(), slack)
	if err != nil {
		return err
	}
	format, err := chosenLineFormat(cmd.Flags())
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	out := startPrinter(cmd.OutOrStdout(), format, stop)
	q.Logger, q.Idle = console.NewLogger(cmd.ErrOrStderr()), out.send
	q.CaughtUp = func() {
		out.drain()
		q.Logger.Info("caught up")
	}
	for record, failure := range topic.Read(ctx, q) {
		if err = failure; err == nil {
			out.add(record)
		}
	}
	if err := out.close(); err != nil {
		return err
	}
	if q.Follow && q.To.IsZero() && errors.Is(err, context.Canceled) {
		return nil // a signal is its only way to end
	}
	return err
}

func chosenQuery(flags *pflag.FlagSet, slack time.Duration) (q series.Query, err error) {
	if q.From, q.To, err = console.ReadPeriod(flags, "from", "to"); err != nil {
		return q, err
	}
	q.Follow, _ = flags.GetBool("follow")
	if q.Last, _ = flags.GetInt("last"); flags.Changed("last") && q.Last < 1 {
		return q, console.Usagef("--last: give a number from 1 on")
	}
	if flags.Changed("slack") {
		q.Slack = max(slack, time.Nanosecond) // to a query, zero promises nothing
	}
	return q, nil
}
