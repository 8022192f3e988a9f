package file

import (
	"cmp"
	"fmt"
	"time"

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
	// HeaderLine is the line of a CSV's header, where it is not found by itself.
	HeaderLine int
}

// partition is a source's only one. It is not the file's name, which may change.
const partition = "file"

// A recipe is the options, checked.
type recipe struct {
	SourceOptions
	input input.Options
}

func newRecipe(o SourceOptions, format input.Format) (recipe, error) {
	r := recipe{o, input.Options{
		Format: cmp.Or(input.Format(o.Format), format), Encoding: o.Encoding, Delimiter: o.Delimiter,
		Decimal: o.Decimal, Thousands: o.Thousands, HeaderLine: int64(o.HeaderLine), Column: o.Time, Strict: true,
	}}
	if len(o.Key) > 0 {
		r.input.Column = o.Key[0]
	}
	if _, err := r.newLabels(); err != nil {
		return r, blame.Setting("time_format", "%w", err)
	} else if o.Time == "" && (o.TimeFormat != "" || o.Timezone != nil) {
		return r, blame.Setting("time", "name the field that time_format and timezone are for")
	}
	return r, r.input.Check()
}

func (r recipe) newLabels() (*input.Labels, error) {
	times, err := input.NewTimes(r.TimeFormat, cmp.Or(r.Timezone, time.UTC), time.Now())
	if err == nil {
		times.Separately()
	}
	return &input.Labels{Key: r.Key, Time: r.Time, Times: times}, err
}

func atLine(line int64, text string) string { return fmt.Sprintf("line %d: %s", line, text) }
