package seriescmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/pipefile"
)

// inputFlags say what the commands that write a series read.
type inputFlags struct {
	time, timeFormat, key, table, query string
	files                               input.Options

	clock console.Clock
	// resumed is set for a backfill, and is called once that has taken the topic.
	resumed func() (*lastRows, error)
}

// A rowSource is an input that has been checked.
type rowSource interface {
	// each gives visit the rows in order. An error from visit comes back as it is.
	// When ctx ends, so does each, even while it waits for a pipe.
	each(ctx context.Context, log *slog.Logger, done *progress, visit visitor) error
	Close() error
}

// A visitor must not keep the record's bytes.
type visitor func(reel.Record, place) error

// A place is where a record comes from.
type place struct {
	prefix string // "taxi.csv:" or "table trips, row "
	number int64
}

func (p place) String() string { return fmt.Sprint(p.prefix, p.number) }

func (in *inputFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&in.time, "time", "", "the `FIELD` with each record's time (required)")
	flags.StringVar(&in.timeFormat, "time-format", "", "the `FORMAT` of ambiguous times: "+input.TimeFormats)
	flags.StringVar(&in.key, "key", "", "the `FIELD` with each record's key")
	flags.StringVar((*string)(&in.files.Format), "format", "", "the input's `SYNTAX`, csv or jsonl (default: by a file's name or first line; jsonl for standard input)")
	flags.StringVar(&in.files.Encoding, "encoding", "", "the encoding's `NAME`, such as windows-1252 (default: UTF-8, or by a byte-order mark)")
	flags.StringVar(&in.files.Delimiter, "delimiter", "", "the `CHARACTER` between a CSV's cells, or tab (default: by the header)")
	flags.StringVar(&in.files.Decimal, "decimal", "", "the decimal `MARK` of a CSV's numbers, point or comma")
	flags.StringVar(&in.files.Thousands, "thousands", "", "the `MARK` between thousands in a CSV's numbers: point, comma, space or apostrophe")
	flags.Int64Var(&in.files.HeaderLine, "header-line", 0, "the `LINE` of a CSV's header (default: the first that names --time)")
	flags.StringVar(&in.table, "table", "", "the `TABLE` to read, if INPUT is a database URL")
	flags.StringVar(&in.query, "query", "", "a `SELECT` to read, in place of --table")
	console.DeclareZone(flags)
	cmd.MarkFlagsMutuallyExclusive("table", "query")
}

// open finds what it can of bad usage, missing files and misspelt fields. A command
// calls it before it touches the topic, since a new writer ends the one before.
func (in *inputFlags) open(cmd *cobra.Command, inputs []string) (_ rowSource, err error) {
	if in.clock, err = console.NewClock(cmd.Flags()); err != nil {
		return nil, err
	}
	if _, err := in.newStamper(); err != nil {
		return nil, err
	}
	in.files.Column, in.files.Flags = in.time, true
	if err := in.files.Check(); err != nil {
		if blamed, ok := errors.AsType[*blame.Error](err); ok {
			err = fmt.Errorf("%s: %w", input.Flag(blamed.Setting), blamed.Err)
		}
		return nil, console.Usagef("%w", err)
	}
	database := slices.ContainsFunc(inputs, pipefile.IsDatabase)
	fileFlags := []string{"format", "encoding", "delimiter", "decimal", "thousands", "header-line"}
	fileFlag := slices.IndexFunc(fileFlags, cmd.Flags().Changed)
	switch {
	case strings.TrimSpace(in.time) == "":
		return nil, console.Usagef("name the field that holds each record's time with --time")
	case database && len(inputs) > 1:
		return nil, console.Usagef("a database must be the only input: load the others in a run of their own")
	case database && in.table+in.query == "":
		return nil, console.Usagef("say what to read from the database, with --table or --query")
	case database && fileFlag >= 0:
		return nil, console.Usagef("--%s is for files and standard input: remove it", fileFlags[fileFlag])
	case database:
		return in.openDatabase(cmd.Context(), inputs[0])
	case slices.ContainsFunc(inputs, func(text string) bool { return strings.Contains(text, "://") }):
		return nil, console.Usagef("an input is a file, - for standard input, or a URL that starts with postgres://, mysql:// or sqlite:")
	case in.table+in.query != "":
		return nil, console.Usagef("--table and --query need a database as the input, such as postgres://user@host/db or sqlite:shop.db")
	}
	return in.openFiles(cmd, inputs)
}

// A stamper makes records of one input's rows.
type stamper struct {
	*inputFlags
	times *input.Times
}

func (in *inputFlags) newStamper() (stamper, error) {
	times, err := input.NewTimes(in.timeFormat, in.clock.Zone, in.clock.Now)
	if err != nil {
		return stamper{}, console.Usagef("--time-format: %w", err)
	}
	return stamper{in, times}, nil
}

func (s stamper) record(row []byte, fields []jsonrow.Field) (r reel.Record, err error) {
	field, err := input.Field(fields, s.time)
	if err != nil {
		return r, fmt.Errorf("--time: %w", err)
	}
	if r.Time, err = s.times.Read(field); err != nil {
		if unclear, ok := errors.AsType[*input.UnclearTime](err); ok {
			err = fmt.Errorf("%w; correct it, or set --time-format to %s", err, unclear.Formats)
		}
		return r, err
	}
	if s.key != "" {
		if field, err = input.Field(fields, s.key); err != nil {
			return r, fmt.Errorf("--key: %w", err)
		} else if field.Kind != jsonrow.Null {
			r.Key = field.Text
		}
	}
	r.Value = row
	return r, nil
}
