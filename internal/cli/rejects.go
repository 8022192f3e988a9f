package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/format/recordform"
	"github.com/reel/reel/internal/pipefile"
)

func rejectsCommand() *cobra.Command {
	var asJSON bool
	cmd := onFile(&cobra.Command{
		Use:   "rejects [FILE]",
		Short: "List the records that were set aside",
		Long: `Lists the records that "on_reject: keep" has set aside, oldest first, as the
transform or sink saw them. It ends with the redo that delivers them, and needs
only the ledger.

JSON: step, field, reason, and record, which has any table and op.`,
		Example: `  reel rejects --json | jq -r .reason | sort | uniq -c`,
	}, func(cmd *cobra.Command, path string) error { return listRejects(cmd, path, asJSON) })
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each record")
	return cmd
}

func listRejects(cmd *cobra.Command, path string, asJSON bool) error {
	f, err := loadHistory(cmd.Context(), path, pipefile.LoadLedger)
	if err != nil {
		return err
	}
	defer f.Close()
	out := bufio.NewWriter(cmd.OutOrStdout())
	show, prose := printReject, io.Writer(out)
	if asJSON {
		show, prose = printRejectAsJSON, cmd.ErrOrStderr()
	}
	var count int64
	steps := map[int64]bool{}
	for reject, err := range f.Pipeline.Ledger.Rejects(cmd.Context(), f.Pipeline.Name, reel.StepFilter{}) {
		if err == nil {
			err = show(out, &reject)
		}
		if err != nil {
			return cmp.Or(err, out.Flush())
		}
		count, steps[reject.Step] = count+1, true
	}
	if err := out.Flush(); err != nil {
		return err
	}
	adviseOnRejects(prose, count, slices.Sorted(maps.Keys(steps)), cmd.Flags().Args())
	return out.Flush()
}

func recordLine(r *reel.Record) []byte { return bytes.TrimSpace(recordform.Append(nil, r)) }

func printReject(out io.Writer, r *reel.KeptReject) error {
	heading := r.Record.Partition
	if r.Record.Offset != reel.NoOffset {
		heading += fmt.Sprintf(":%d", r.Record.Offset)
	}
	heading += fmt.Sprintf("  step %d", r.Step)
	if table := r.Record.Table(); table != "" && table != r.Record.Partition {
		heading += fmt.Sprintf("  table %q", table)
	}
	if r.Record.Op != 0 {
		heading += "  " + r.Record.Op.String()
	}
	if r.Field != "" {
		heading += fmt.Sprintf("  field %q", r.Field)
	}
	_, err := fmt.Fprintf(out, "%s\n  reason: %s\n  record: %s\n\n",
		console.EscapeControls(heading), console.EscapeControls(r.Reason), console.EscapeControls(string(recordLine(&r.Record))))
	return err
}

// A rejectReport is a reject as JSON.
type rejectReport struct {
	Step   int64           `json:"step"`
	Field  string          `json:"field,omitempty"`
	Reason string          `json:"reason"`
	Record json.RawMessage `json:"record"`
}

func printRejectAsJSON(out io.Writer, r *reel.KeptReject) error {
	var line strings.Builder
	if err := console.PrintJSON(&line, rejectReport{r.Step, r.Field, r.Reason, recordLine(&r.Record)}); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, console.EscapeControls(strings.TrimSpace(line.String())))
	return err
}

// adviseOnRejects ends with the commands that deliver the rejects of the steps, which are in order.
func adviseOnRejects(out io.Writer, count int64, steps []int64, file []string) {
	const mostCommands = 5
	if count == 0 {
		fmt.Fprintln(out, "No record is set aside.")
		return
	}
	var spans []stepSpan
	for _, step := range steps {
		if last := len(spans) - 1; last >= 0 && spans[last].last == step-1 {
			spans[last].last = step
		} else {
			spans = append(spans, stepSpan{step, step})
		}
	}
	if len(spans) > mostCommands {
		spans = []stepSpan{{steps[0], steps[len(steps)-1]}}
	}
	command := "reel redo"
	for _, path := range file {
		command += " " + shellWord(console.OneLine(path))
	}
	fmt.Fprintf(out, "%s set aside in %s. If the sink cannot undo, rewind to step %d instead of a redo.\n",
		console.Plural(count, "record"), console.Plural(int64(len(steps)), "step"), steps[0]-1)
	fmt.Fprintln(out, "Mend the cause, then deliver them with:")
	for _, span := range spans {
		fmt.Fprintf(out, "  %s --step %s\n", command, span)
	}
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
