package file

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/input"
)

// SourceOptions configure [NewSource] and [NewReaderSource]. They are the
// settings that docs/reference/pipeline-file.md describes, and most files need none.
type SourceOptions struct {
	// Key names the fields of a record's key, and Time that of its time, which is
	// otherwise when it was read. Dots lead into nested objects.
	Key  []string
	Time string
	// TimeFormat is that of times which do not speak for themselves, such as "dmy",
	// "unix-ms" or "%Y%m%d". Timezone is that of times without an offset: UTC.
	TimeFormat string
	Timezone   *time.Location

	// Format is "csv" or "jsonl": by the file's name, or else its first line.
	Format string
	// Encoding is a name such as "windows-1252": UTF-8, or by a byte-order mark.
	Encoding string
	// Delimiter stands between a CSV's cells: a comma, semicolon or tab, by the header.
	Delimiter string
	// Decimal is "point" or "comma". Thousands is one of those, "space" or "apostrophe".
	Decimal, Thousands string
	// HeaderLine is the line of a CSV's header, where it is not found by itself, or [NoHeader].
	HeaderLine int
	// Columns declares the types of some fields. A value that does not fit is a reject.
	Columns reel.Columns
}

// NoHeader is the HeaderLine of a CSV that has none. Columns then names all its columns, in order.
const NoHeader = input.NoHeader

// partition is a source's only one. It is not the file's name, which may change.
const partition = "file"

// A recipe is the options, checked.
type recipe struct {
	SourceOptions
	input input.Options
	table string
}

func newRecipe(o SourceOptions, format input.Format) (recipe, error) {
	r := recipe{SourceOptions: o, input: input.Options{
		Format: cmp.Or(input.Format(o.Format), format), Encoding: o.Encoding, Delimiter: o.Delimiter,
		Decimal: o.Decimal, Thousands: o.Thousands, HeaderLine: int64(o.HeaderLine), Column: o.Time, Strict: true,
		Columns: slices.Clone(o.Columns), OnlyJSON: len(o.Key)+len(o.Time)+len(o.Columns) == 0,
	}}
	if len(o.Key) > 0 {
		r.input.Column = o.Key[0]
	}
	if _, err := r.newTimes(); err != nil {
		return r, blame.Setting("time_format", "%w", err)
	} else if o.TimeFormat != "" && o.Time == "" && len(o.Columns) == 0 {
		return r, blame.Setting("time", "name the field that time_format is for, here or in columns")
	}
	return r, r.input.Check()
}

func (r recipe) zone() *time.Location { return cmp.Or(r.Timezone, time.UTC) }

func (r recipe) newTimes() (*input.Times, error) {
	times, err := input.NewTimes(r.TimeFormat, r.zone(), time.Now())
	if err == nil {
		times.Separately()
	}
	return times, err
}

func atLine(line int64, text string) string { return fmt.Sprintf("line %d: %s", line, text) }
