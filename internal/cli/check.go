package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/cli/stdout"
	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/internal/spark/engine"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// A checkReport says whether a run would start, and on what terms.
type checkReport struct {
	Pipeline string      `json:"pipeline"`
	OK       bool        `json:"ok"`
	Source   partReport  `json:"source"`
	Engine   *partReport `json:"engine,omitempty"`
	Sink     partReport  `json:"sink"`
	Ledger   partReport  `json:"ledger"`
	// Guarantee and MayMiss are left out if the source cannot be followed.
	Guarantee string `json:"guarantee,omitempty"`
	MayMiss   *bool  `json:"may_miss,omitempty"`

	// unfollowable is set if one of the errors would not stop --until-empty.
	unfollowable bool
	// status is the ledger's, if it knows the pipeline.
	status reel.Status
	// fed is set if the pipeline is for `reel feed`.
	fed bool
}

type partReport struct {
	// Found says what was reached. It is empty if nothing was.
	Found string `json:"found"`
	// Errors would stop a run, and Warnings would not.
	Errors      []string `json:"errors,omitempty"`
	Warnings    []string `json:"warnings,omitempty"`
	Setup       []string `json:"setup,omitempty"`
	Unreachable int64    `json:"unreachable,omitempty"`
}

func (p *partReport) fail(err error) {
	if err != nil {
		p.Errors = append(p.Errors, err.Error())
	}
}

func checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Test a pipeline's connections, grants, indexes and guarantee",
		Long: `Reports missing grants and indexes, the guarantee and its reason, and what the
sink would create. It changes nothing. Errors would stop "reel run" and give
status 1; warnings do not. A source that needs --until-empty is an error.
Only a run compares a topic's or folder's markers with the ledger.

It tries the next 100 records through the transform (a command really runs, as
step 0) and a SQL sink, which it rolls back. It skips that with a running worker,
a pending step, an engine or standard input.

JSON: pipeline, ok, guarantee, may_miss, and source, engine, sink and ledger,
each with found, errors, warnings, setup and unreachable.`,
		Example:           `  reel check invoices.yaml --json | jq -r '.sink.setup[]'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := pipefile.Load(fileArgument(args), stdout.New(io.Discard))
			if err != nil {
				return err
			}
			defer f.Close()
			report := checkPipeline(cmd.Context(), f)
			switch {
			case cmd.Context().Err() != nil:
				return cmd.Context().Err()
			case asJSON:
				err = console.PrintJSON(cmd.OutOrStdout(), report)
			default:
				err = report.print(cmd.OutOrStdout())
			}
			if err == nil && !report.OK {
				return reportedError(exitFailed)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as one JSON object")
	return cmd
}

// checkPipeline looks at each part, whatever became of the others.
func checkPipeline(ctx context.Context, f *pipefile.File) checkReport {
	p := &f.Pipeline
	r := checkReport{Pipeline: p.Name, fed: f.Job() != nil}

	source, err := p.Source.Describe(ctx)
	if r.Source.fail(err); err != nil {
		source = reel.SourceInfo{}
	}
	r.Source.Found, r.Source.Warnings, r.Source.Unreachable = source.Identity, source.Warnings, source.Unreachable
	unfollowable := source.Unfollowable

	if p.Transform != nil {
		source.Columns = nil
	}
	described := p.Sink
	if f.Engine != nil && !r.checkEngine(ctx, f.Engine) {
		described = f.Engine.Plain
	}
	if describer, ok := described.(reel.Describer); ok {
		sink, err := describer.Describe(ctx, source)
		r.Sink = partReport{Found: sink.Identity, Warnings: sink.Warnings, Setup: sink.Setup}
		r.Sink.fail(cmp.Or(err, f.CheckSinkFolder()))
		if sink.Upserts {
			unfollowable = cmp.Or(unfollowable, source.MissesUpdates)
		}
	}
	if r.unfollowable = unfollowable != nil; len(r.Source.Errors) == 0 {
		r.Guarantee, r.MayMiss = guaranteeOf(source, p.Sink), &source.MayMiss
	}

	r.checkLedger(ctx, f)
	if r.faults() == 0 {
		r.checkSample(ctx, p)
	}
	if r.unfollowable {
		if r.status.Copied {
			r.unfollowable, unfollowable = false, fmt.Errorf("%w; the pipeline has copied before: `reel reset --to-ledger` lets a copy that did not finish go on, "+
				"and `reel rewind --to-earliest` starts it anew", unfollowable)
		}
		r.Source.fail(unfollowable)
		r.Guarantee, r.MayMiss = "", nil
	}
	r.OK = r.faults() == 0
	return r
}

const (
	sampleRecords = 100
	sampleTimeout = 10 * time.Second
)

// checkSample tries the next records, unless a step may be writing them, which
// would make them look like duplicates.
func (r *checkReport) checkSample(ctx context.Context, p *reel.Pipeline) {
	if len(r.status.Pending) > 0 || slices.ContainsFunc(r.status.Workers, func(w reel.WorkerStatus) bool { return w.Alive }) ||
		p.KfkOffsetGroup != "" && r.status.Pipeline == "" { // where it starts is in kfk_offset
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	sample := p.Sample(ctx, r.status.Partitions, sampleRecords)
	judge := func(part *partReport, err error) {
		if reel.IsPermanent(err) && ctx.Err() == nil {
			part.fail(err)
		} else if err != nil {
			part.Warnings = append(part.Warnings, "no sample was tried: "+err.Error())
		}
	}
	judge(&r.Source, sample.SourceErr)
	judge(&r.Sink, cmp.Or(sample.TransformErr, sample.SinkErr))
	if len(sample.Rejects) == 0 {
		return
	}
	found := fmt.Sprintf("a sample of %s gives %s, such as %s", console.Plural(sample.Read, "record"), console.Plural(int64(len(sample.Rejects)), "reject"), sample.First())
	if p.KeepRejects {
		r.Sink.Warnings = append(r.Sink.Warnings, found)
	} else {
		r.Sink.Errors = append(r.Sink.Errors, found+"; mend the cause, or set `on_reject: keep`")
	}
}

// checkEngine reports whether Spark can tell the columns of the engine's SQL.
func (r *checkReport) checkEngine(ctx context.Context, e *engine.Engine) bool {
	r.Engine = &partReport{}
	version, err := e.Spark.Version(ctx)
	if r.Engine.fail(err); err != nil {
		return false
	}
	r.Engine.Found = fmt.Sprintf("Spark %s at %s", version, e.Spark.Address())
	if r.Source.Found == "" {
		return false
	}
	columns, err := e.Columns(ctx)
	r.Engine.fail(err)
	separator := ", which gives "
	for _, c := range columns {
		r.Engine.Found, separator = r.Engine.Found+separator+c.Name+" "+c.Native, ", "
	}
	return err == nil
}

func (r *checkReport) faults() int64 {
	n := len(r.Source.Errors) + len(r.Sink.Errors) + len(r.Ledger.Errors)
	if r.Engine != nil {
		n += len(r.Engine.Errors)
	}
	return int64(n)
}

func guaranteeOf(source reel.SourceInfo, sink reel.Sink) string {
	guarantee := "at least once"
	if _, ok := sink.(reel.Resolver); ok {
		guarantee = "exactly once"
	}
	return strings.TrimSuffix(guarantee+"; "+source.Guarantee, "; ")
}

// checkLedger compares what the ledger has recorded with the ends that were found.
func (r *checkReport) checkLedger(ctx context.Context, f *pipefile.File) {
	p, ledger := &f.Pipeline, &r.Ledger
	if err := f.FindLedger(ctx); errors.Is(err, reel.ErrNotStarted) {
		ledger.Found = "none yet: the first run creates it"
		ledger.fail(f.CheckLedgerCreation(ctx))
		r.checkMarkers(ctx, f, nil)
		return
	} else if err != nil {
		ledger.fail(err)
		return
	}
	ledger.fail(f.CheckLedgerWrites(ctx))
	status, err := p.Ledger.Status(ctx, p.Name)
	if errors.Is(err, reel.ErrNotStarted) {
		ledger.Found = "the pipeline has not run yet"
		r.checkMarkers(ctx, f, nil)
		return
	} else if err != nil {
		ledger.fail(err)
		return
	}

	r.status = status
	ledger.Found = fmt.Sprintf("at step %d", status.Last.Number)
	changed := func(what, was, is string) {
		if is != "" && is != was {
			ledger.fail(fmt.Errorf("the %s was %s and is now %s; change it back, or accept that with `reel reset`", what, was, is))
		}
	}
	changed("source", status.Source, r.Source.Found)
	changed("sink", status.Sink, r.Sink.Found)
	if r.MayMiss != nil && *r.MayMiss && status.Promised {
		changed("guarantee", `"`+status.Guarantee+`"`, `"`+r.Guarantee+`"`)
	}
	if r.Source.Found != status.Source {
		return
	}
	if r.Sink.Found == status.Sink {
		ledger.Found += ", with this source and sink"
		r.checkMarkers(ctx, f, &status)
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	if _, err := measureAhead(ctx, p.Source, status); errors.Is(err, reel.ErrRecordsGone) || errors.Is(err, reel.ErrChanged) {
		r.Source.fail(err)
	}
}

// checkMarkers finds a ledger or a SQL sink that has lost steps which the other
// has. status is nil for a pipeline that the ledger lacks. Other sinks cannot
// show their markers without a change.
func (r *checkReport) checkMarkers(ctx context.Context, f *pipefile.File, status *reel.Status) {
	if len(r.Sink.Errors) > 0 {
		return
	}
	p, sink := &f.Pipeline, f.Pipeline.Sink
	if f.Engine != nil {
		sink = f.Engine.Plain
	}
	const mend = "was deleted, restored from a backup or is another one; go on with `reel reset --to-sink`, or start again with `reel reset --to-earliest`"
	switch newest, known, err := sqlsink.NewestStep(ctx, sink, *cmp.Or(status, &reel.Status{Pipeline: p.Name})); {
	case !known:
		r.Sink.fail(err)
	case status == nil && newest > 0:
		r.Ledger.fail(fmt.Errorf("the sink has step %d of this pipeline and the ledger has none, so the ledger %s", newest, mend))
	case status == nil || newest >= status.Marked:
	case newest == 0:
		r.Sink.fail(fmt.Errorf("the ledger has step %d and the sink has no marker at all, so the sink was deleted or has lost its markers; "+
			"if it still holds its records, go on with `reel reset --to-ledger`, or else start again with `reel reset --to-earliest`", status.Marked))
	default:
		r.Sink.fail(fmt.Errorf("the ledger has step %d and the sink has no marker of it, so the sink %s", status.Marked, mend))
	}
}

func (r *checkReport) print(out io.Writer) error {
	table := console.NewTable(out)
	rows := func(label string, texts ...string) {
		for _, text := range texts {
			fmt.Fprintf(table, "%s\t%s\n", label, console.OneLine(text))
		}
	}
	part := func(label string, p partReport) {
		rows(label, cmp.Or(p.Found, "cannot be used"))
		rows("  error", p.Errors...)
		rows("  warning", p.Warnings...)
		if p.Unreachable > 0 {
			rows("  left out", console.Plural(p.Unreachable, "record")+" that no step can reach")
		}
		rows("  set-up", p.Setup...)
	}
	rows("Pipeline", r.Pipeline)
	part("Source", r.Source)
	if r.Engine != nil {
		part("Engine", *r.Engine)
	}
	part("Sink", r.Sink)
	part("Ledger", r.Ledger)
	rows("Guarantee", cmp.Or(r.Guarantee, "none until the source is mended"))
	command, ready := "reel run", "to run"
	if r.fed {
		command, ready = "reel feed", "for `reel feed`"
	}
	switch {
	case r.OK:
		fmt.Fprintf(table, "\nReady %s.\n", ready)
	case r.unfollowable && r.faults() == 1:
		fmt.Fprintf(table, "\nThe source cannot be followed, but `%s --until-empty` can copy it.\n", command)
	default:
		fmt.Fprintf(table, "\n%s would stop `%s`.\n", console.Plural(r.faults(), "error"), command)
	}
	return table.Flush()
}
