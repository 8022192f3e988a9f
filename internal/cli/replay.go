package cli

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/format/recordform"
	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/internal/spark/engine"
)

func replayCommand() *cobra.Command {
	var raw bool
	cmd := onFile(&cobra.Command{
		Use:   "replay [FILE] --step N[..M]",
		Short: "Print the records of some steps",
		Long: `Reads the steps' records from the source again, even for undone steps, and prints
them in record form after today's transform or engine. It changes nothing.`,
		Example: `  reel replay --step 41..57 --raw | head`,
	}, func(cmd *cobra.Command, path string) error {
		steps, err := chosenSteps(cmd.Flags())
		if err != nil {
			return err
		}
		f, err := loadHistory(cmd.Context(), path, loadWhole)
		if err != nil {
			return err
		}
		defer f.Close()
		f.Pipeline.Logger = console.NewLogger(cmd.ErrOrStderr())
		return replay(cmd.Context(), f, steps, raw, cmd.OutOrStdout())
	})
	declareSteps(cmd.Flags())
	cmd.Flags().BoolVar(&raw, "raw", false, "print the records as they were read, before the transform")
	return cmd
}

func replay(ctx context.Context, f *pipefile.File, steps reel.StepFilter, raw bool, to io.Writer) error {
	p, out := &f.Pipeline, bufio.NewWriter(to)
	printer := recordPrinter(out)
	switch {
	case f.Engine != nil && raw:
		p.Transform, printer = nil, inPieces(p.Source, printer)
	case f.Engine != nil: // as a transform, it would stage the step
		p.Transform, printer = nil, rowPrinter(f.Engine, out)
	case raw:
		p.Transform = nil
	case p.Transform == nil:
		p.Transform = reel.TransformFunc(unchanged)
	}
	return p.Replay(ctx, steps, printer)
}

// unchanged stands in for a transform, so that the source's rejects are left out.
func unchanged(_ context.Context, in, out *reel.Batch) error {
	out.Typed = true
	for _, r := range in.Records {
		out.Add(r)
	}
	return nil
}

func recordPrinter(out *bufio.Writer) reel.SinkFunc {
	var line []byte
	return func(_ context.Context, b *reel.Batch) error {
		for i := range b.Records {
			line = recordform.Append(line[:0], &b.Records[i])
			_, _ = out.Write(line) // Flush reports the error
		}
		return out.Flush()
	}
}

// inPieces reads a step that has only ranges, and may be of any size, in batches of the usual one.
func inPieces(source reel.Source, to reel.Sink) reel.SinkFunc {
	var piece reel.Batch
	return func(ctx context.Context, b *reel.Batch) error {
		want := slices.Clone(b.Step.Ranges)
		for {
			piece.Reset(reel.Limits{})
			got, err := source.Read(ctx, slices.Clone(want), &piece)
			if err != nil || len(got) == 0 {
				return err
			}
			for _, r := range got {
				want[slices.IndexFunc(want, func(w reel.Range) bool { return w.Partition == r.Partition })].From = r.Until
			}
			if err := to.Write(ctx, &piece); err != nil {
				return err
			}
		}
	}
}

// rowPrinter prints what an engine makes of each step, as it arrives.
func rowPrinter(e *engine.Engine, out *bufio.Writer) reel.SinkFunc {
	var line []byte
	return func(ctx context.Context, b *reel.Batch) error {
		if err := e.Print(ctx, b.Step, func(row []byte) error {
			line = recordform.Append(line[:0], &reel.Record{Value: row, Offset: reel.NoOffset})
			_, err := out.Write(line)
			return err
		}); err != nil {
			return err
		}
		return out.Flush()
	}
}
