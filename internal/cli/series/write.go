package seriescmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/http/monitor"
	"github.com/reel/reel/series"
)

const inputHelp = `

INPUT is CSV or JSON Lines files (gzipped or not), standard input (the default,
or -), or a database URL with --table or --query. Each row becomes one JSON
object. A bad row is named as FILE:LINE, and the rows before it are kept.
SIGINT or SIGTERM stores what has been read; only record then gives status 0.` + summaryHelp

// A load is one run of a command that writes an input to a series.
type load struct {
	input  inputFlags
	asJSON bool
	start  func(context.Context, *series.Topic, *slog.Logger) (*series.Writer, error)
	// live is set for a feed, which cannot be read again and has no end to reach.
	live bool
	// resumption says how to go on after an interruption.
	resumption string
	// dropLate accepts the loss of records that the topic has passed.
	dropLate *bool
	http     console.HTTPFlag
}

func (l *load) command(cmd *cobra.Command) *cobra.Command {
	cmd.Long += inputHelp
	cmd.Args, cmd.RunE = cobra.MinimumNArgs(1), onTopic(l.run)
	l.input.addFlags(cmd)
	cmd.Flags().BoolVar(&l.asJSON, "json", false, "print the summary as one JSON object")
	return cmd
}

func writeCommand() *cobra.Command {
	l := &load{resumption: "write the rest, since write does not skip what the topic has"}
	l.start = func(ctx context.Context, topic *series.Topic, _ *slog.Logger) (*series.Writer, error) {
		return topic.Write(ctx)
	}
	return l.command(&cobra.Command{
		Use:   "write URL [INPUT...] --time FIELD",
		Short: "Store records with their own times, in any order",
		Long: `Stores every record in the input's order, whatever its time. Running it twice
stores them twice; backfill resumes instead.`,
		Example: `  reel series write kafka://localhost:9092/clicks clicks.jsonl.gz --time ts --time-format unix-ms`,
	})
}

func backfillCommand() *cobra.Command {
	var o series.BackfillOptions
	l := &load{resumption: "run it again to go on", dropLate: &o.DropLate}
	l.start = func(ctx context.Context, topic *series.Topic, log *slog.Logger) (*series.Writer, error) {
		o.Logger = log
		l.input.resumed = sync.OnceValues(func() (*lastRows, error) { return readLastRows(ctx, topic) })
		return topic.Backfill(ctx, o)
	}
	cmd := l.command(&cobra.Command{
		Use:   "backfill URL [INPUT...] --time FIELD",
		Short: "Load history in time order, up to where the live feed starts",
		Long: `Appends what the topic does not have yet, so running it again resumes. It is done
when it reaches a parked live feed. A newer backfill ends this one, with status 3.`,
		Example: `  reel series backfill kafka://localhost:9092/sales postgres://app@db/shop --table invoice --time invoice_date`,
	})
	declareOrder(cmd, &o.Reorder, &o.DropLate)
	return cmd
}

func recordCommand() *cobra.Command {
	var o series.RecordOptions
	l := &load{live: true, dropLate: &o.DropLate}
	l.start = func(ctx context.Context, topic *series.Topic, log *slog.Logger) (*series.Writer, error) {
		o.Logger = log
		return topic.Record(ctx, o)
	}
	cmd := l.command(&cobra.Command{
		Use:   "record URL [INPUT...] --time FIELD",
		Short: "Record a live feed, and join it to the history",
		Long: `Parks a live feed in the topic TOPIC-head until the history reaches its first
record, then joins the two with no hole or duplicate. A newer recorder ends this
one, with status 3.`,
		Example: `  feed | reel series record kafka://localhost:9092/taxi --time timestamp`,
	})
	declareOrder(cmd, &o.Reorder, &o.DropLate)
	declareMaxGap(cmd, &o.MaxGap)
	l.http.Declare(cmd.Flags(), "", "/healthz and /metrics")
	cmd.Flags().BoolVar(&o.NoHistory, "no-history", false, "start an empty topic with the feed, without waiting for a backfill")
	return cmd
}

func spliceCommand() *cobra.Command {
	var o series.SpliceOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "splice URL",
		Short: "Join parked records to the topic when no recorder runs",
		Long: `Appends the parked records that the history has reached. It fails if a hole is
left: backfill the hole, or give it up with --accept-gap.` + summaryHelp,
		Example: `  reel series splice kafka://localhost:9092/taxi`,
		Args:    cobra.ExactArgs(1),
		RunE: onTopic(func(cmd *cobra.Command, topic *series.Topic, _ []string) error {
			o.Logger = console.NewLogger(cmd.ErrOrStderr())
			summary, err := topic.Splice(cmd.Context(), o)
			if err != nil && summary.Gap == nil {
				return err
			}
			if !asJSON {
				summary.Gap = nil // err tells of it
			}
			if summary.Dropped > 0 {
				err = errors.Join(err, droppedError(summary))
			}
			return errors.Join(err, printSummary(cmd, summary, asJSON))
		}),
	}
	declareMaxGap(cmd, &o.MaxGap)
	cmd.Flags().BoolVar(&o.AcceptGap, "accept-gap", false, "join all that is parked; the holes can never be filled")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as one JSON object")
	return cmd
}

func declareOrder(cmd *cobra.Command, reorder *time.Duration, dropLate *bool) {
	cmd.Flags().Var(console.DurationFlag(reorder), "reorder", "sort input that goes back in time by up to `DURATION`; a live feed is delayed that long")
	cmd.Flags().Var(console.TextFlag(func(text string) error {
		if *dropLate = text == "drop"; !*dropLate && text != "fail" {
			return errors.New("give fail or drop")
		}
		return nil
	}), "late", "the `ACTION` beyond --reorder: fail (the default) or drop")
}

func declareMaxGap(cmd *cobra.Command, gap *time.Duration) {
	cmd.Flags().Var(console.DurationFlag(gap), "max-gap", "ignore a hole of up to `DURATION` before the feed")
}

func (l *load) run(cmd *cobra.Command, topic *series.Topic, inputs []string) error {
	rows, err := l.input.open(cmd, inputs)
	if err != nil {
		return err
	}
	defer rows.Close()

	d := console.NewDisplay(cmd.ErrOrStderr(), console.IsTerminal(cmd.ErrOrStderr()) && !l.live)
	done := progress{began: time.Now()}
	watch := monitor.New()
	watch.Recorder(topic, done.records.Load)
	stopServing, err := l.http.Serve(watch.Routes(), d.Log)
	if err != nil {
		d.Close()
		return err
	}
	defer stopServing()
	stop := d.Show(context.WithoutCancel(cmd.Context()), cmd.Name(), &done)
	summary, err := l.write(cmd.Context(), topic, rows, d.Log, &done)
	stop()
	d.Close()
	if err != nil {
		return err
	}
	if err := printSummary(cmd, summary, l.asJSON); err != nil || summary.Dropped == 0 || *l.dropLate {
		return err
	}
	return fmt.Errorf("%w, or add --late drop to accept the loss", droppedError(summary))
}

// write gives the writer all rows. When ctx ends it stops reading, and stores what it has read.
func (l *load) write(ctx context.Context, topic *series.Topic, rows rowSource, log *slog.Logger, done *progress) (none series.Summary, err error) {
	w, err := l.start(ctx, topic, log)
	if err != nil {
		return none, err
	}
	defer w.Close()
	defer context.AfterFunc(ctx, func() { log.Info("storing what has been read; a second signal stops at once") })()

	storing := context.WithoutCancel(ctx)
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	go func() {
		select {
		case <-w.Done():
			stopReading()
		case <-reading.Done():
		}
	}()
	var last place
	err = rows.each(reading, log, done, func(r reel.Record, at place) error {
		if err := w.AppendAsync(storing, r, nil); err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
		last = at
		done.records.Add(1)
		return nil
	})
	if errors.Is(err, series.ErrYielded) || errors.Is(err, context.Canceled) {
		err = nil // the writer or ctx says what has happened
	}
	// The same Ctrl-C may have ended a pipe, which is then not the input's end.
	if err == nil && ctx.Err() != nil && !l.live {
		err = fmt.Errorf("interrupted: %s", l.resumption)
		if last.number > 0 {
			err = fmt.Errorf("interrupted after %s: %s", last, l.resumption)
		}
	}
	// A failure of the writer comes first, since it concerns earlier records.
	if err != nil && !l.live {
		// Finish would vouch that the history is complete at its last time.
		return none, cmp.Or(w.Close(), err)
	}
	summary, failure := w.Finish(storing)
	return summary, cmp.Or(failure, err)
}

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
