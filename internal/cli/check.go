package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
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
	cmd := onFile(&cobra.Command{
		Use:   "check [FILE]",
		Short: "Test a pipeline's connections, grants, indexes and guarantee",
		Long: `Reports missing grants and indexes, the guarantee and its reason, and what the
sink would create. It changes nothing. Errors would stop "reel run" and give
status 1; warnings do not. A source that needs --until-empty is an error.
Only a run compares a topic's or folder's markers with the ledger.

It tries the next 100 records through the transform (a command really runs, as
step 0) and a SQL sink, which it rolls back. It skips that with a running worker,
a pending step, an engine or standard input. Behind a transform, the sample also
shows the table that would be created, and whether deletes would miss their rows.

JSON: pipeline, ok, guarantee, may_miss, and source, engine, sink and ledger,
each with found, errors, warnings, setup and unreachable.`,
		Example: `  reel check invoices.yaml --json | jq -r '.sink.setup[]'`,
	}, func(cmd *cobra.Command, path string) error {
		f, err := loadWhole(path)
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
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as one JSON object")
	return cmd
}

// checkPipeline looks at each part, whatever became of the others.
func checkPipeline(ctx context.Context, f *pipefile.File) checkReport {
	p := &f.Pipeline
	r := checkReport{Pipeline: p.Name, fed: f.Job() != nil}
	ctx, forecast := sqlsink.WithForecast(ctx)

	source, err := p.Source.Describe(ctx)
	if r.Source.fail(err); err != nil {
		source = reel.SourceInfo{}
	}
	r.Source.Found, r.Source.Warnings, r.Source.Unreachable = source.Identity, source.Warnings, source.Unreachable

	given := source
	if p.Transform != nil {
		given.Schemas = nil
	}
	described, marked := p.Sink, p.Sink
	if f.Engine != nil {
		if marked = f.Engine.Plain; !r.checkEngine(ctx, f.Engine) {
			described = marked
		}
	}
	var sink reel.SinkInfo
	if describer, ok := described.(reel.Describer); ok {
		sink, err = describer.Describe(ctx, given)
		r.Sink = partReport{Found: sink.Identity, Warnings: sink.Warnings, Setup: sink.Setup}
		r.Sink.fail(cmp.Or(err, f.CheckSinkFolder()))
	}

	peek := sqlsink.Peek(marked) // other sinks cannot show their markers without a change
	sourceFound := len(r.Source.Errors) == 0
	if !r.checkLedger(ctx, f) || len(r.Sink.Errors) > 0 {
		peek = nil
	}
	verdict := p.Check(ctx, source, sink, peek)
	r.Sink.fail(verdict.SinkErr)
	for _, err := range verdict.LedgerErrs {
		r.Ledger.fail(err)
	}
	if r.faults() == 0 {
		r.checkSample(ctx, p)
		r.Sink.Setup, r.Sink.Warnings = forecast.Amend(r.Sink.Setup, r.Sink.Warnings)
	}
	r.Source.fail(verdict.Unfollowable)
	r.unfollowable = verdict.Unfollowable != nil && verdict.MayCopy
	if sourceFound && verdict.Unfollowable == nil {
		r.Guarantee, r.MayMiss = verdict.Guarantee, &source.MayMiss
	}
	r.OK = r.faults() == 0
	return r
}

const (
	sampleRecords = 100
	sampleTimeout = 10 * time.Second
)

// checkSample tries the next records.
func (r *checkReport) checkSample(ctx context.Context, p *reel.Pipeline) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	sample := p.Sample(ctx, sampleRecords)
	judge := func(part *partReport, err error) {
		if reel.IsPermanent(err) && ctx.Err() == nil {
			part.fail(err)
		} else if err != nil {
			part.Warnings = append(part.Warnings, "no sample was tried: "+err.Error())
		}
	}
	if sample.Setup != nil {
		r.Sink.Setup = sample.Setup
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

// checkLedger reports whether the ledger can be read, or is yet to be made. If it
// cannot, the pipeline is left without one.
func (r *checkReport) checkLedger(ctx context.Context, f *pipefile.File) bool {
	p, ledger := &f.Pipeline, &r.Ledger
	if err := f.FindLedger(ctx); errors.Is(err, reel.ErrNotStarted) {
		ledger.Found = "none yet: the first run creates it"
		ledger.fail(f.CheckLedgerCreation(ctx))
		return true
	} else if err != nil {
		ledger.fail(err)
		return false
	}
	ledger.fail(f.CheckLedgerWrites(ctx))
	status, err := p.Ledger.Status(ctx, p.Name)
	if errors.Is(err, reel.ErrNotStarted) {
		ledger.Found = "the pipeline has not run yet"
		return true
	} else if err != nil {
		ledger.fail(err)
		p.Ledger = nil
		return false
	}

	ledger.Found = fmt.Sprintf("at step %d", status.Last.Number)
	if r.Source.Found != status.Source {
		return true
	}
	if r.Sink.Found == status.Sink {
		ledger.Found += ", with this source and sink"
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	if _, err := measureAhead(ctx, p.Source, status); errors.Is(err, reel.ErrRecordsGone) || errors.Is(err, reel.ErrChanged) {
		r.Source.fail(err)
	}
	return true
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
