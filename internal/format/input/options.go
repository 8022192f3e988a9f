package input

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
)

// A Format is the syntax of an input. The zero Format leaves it to the first line.
type Format string

// The formats.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
)

// FormatOf returns the format that a file's name promises, if it does.
func FormatOf(path string) Format {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")) {
	case ".csv", ".tsv":
		return CSV
	case ".jsonl", ".ndjson", ".json":
		return JSONLines
	}
	return ""
}

// NameOf returns a file's name without its folder and its extension, or two if the last is gzip's.
func NameOf(path string) string {
	name := filepath.Base(path)
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// NoHeader is the HeaderLine of a CSV whose columns are named by Columns alone.
const NoHeader = -1

// Options say how to read an input.
type Options struct {
	// These are the user's settings of the same names.
	Format                                  Format
	Encoding, Delimiter, Decimal, Thousands string
	HeaderLine                              int64
	Columns                                 reel.Columns
	// Flags makes messages name the settings as flags.
	Flags bool

	// Column, if set, is a name that a CSV header must have. It tells the header
	// from a title above it.
	Column string
	// Types are those that [Settle] gave, now or in an earlier run.
	Types Types
	// Strict makes faults of doubts, for a caller that can set rows aside: a short
	// row, a row of totals, and a cell that contradicts its column.
	Strict bool
	// OnlyJSON spares a CSV's rows their Fields.
	OnlyJSON bool
	// Warn, if set, hears of what was read but may not be what was meant: once
	// for each kind of doubt.
	Warn func(line int64, doubt string)
}

// Check returns a [*blame.Error] if a setting is wrong.
func (o *Options) Check() error {
	_, unknown := decoderOf(o.Encoding)
	switch {
	case unknown != nil:
		return unknown
	case !slices.Contains([]Format{"", CSV, JSONLines}, o.Format):
		return blame.Setting("format", "give csv or jsonl")
	case o.Delimiter != "" && (len(o.delimiters("")) != 1 || strings.ContainsAny(o.Delimiter, "\"\r\n\x00")):
		return blame.Setting("delimiter", "give tab, or one ASCII character that is not a quote or a line end, such as '|'")
	case !slices.Contains([]string{"", "point", "comma"}, o.Decimal):
		return blame.Setting("decimal", "give point or comma")
	case o.Thousands != "" && (thousandsMarks[o.Thousands] == nil || o.Thousands == o.Decimal):
		return blame.Setting("thousands", "give point, comma, space or apostrophe, and not the decimal mark")
	case o.HeaderLine < 0 && (o.HeaderLine != NoHeader || o.Flags):
		return blame.Setting("header_line", "lines count from 1")
	case o.HeaderLine == NoHeader && len(o.Columns) == 0:
		return blame.Setting("columns", "without a header, name each column in order, as in {day: date, payee: text, amount: decimal}")
	case slices.ContainsFunc(o.Columns, func(c reel.Column) bool { return c.Name == "" || c.Type == "" }):
		return blame.Setting("columns", "give each column a name and a type")
	}
	return nil
}

func (o *Options) namesMarks() bool { return o.Decimal != "" || o.Thousands != "" }

// delimiters returns the one that is set, or else the usual ones.
func (o *Options) delimiters(usual string) []byte {
	switch o.Delimiter {
	case "":
		return []byte(usual)
	case "tab", `\t`:
		return []byte{'\t'}
	}
	return []byte(o.Delimiter)
}

func decoderOf(name string) (transform.Transformer, error) {
	switch found, err := htmlindex.Get(name); {
	case name == "" || found == unicode.UTF8: // whose decoder would hide bad bytes
		return transform.Nop, nil
	case err != nil || found == encoding.Replacement:
		return nil, blame.Setting("encoding", "give a name that browsers know, such as windows-1252, iso-8859-2, macintosh, shift_jis, gbk or utf-16le")
	default:
		return found.NewDecoder(), nil
	}
}

// Flag returns the flag that stands for a setting.
func Flag(setting string) string { return "--" + strings.ReplaceAll(setting, "_", "-") }

// setting spells a setting as the user would type it.
func (o *Options) setting(name, value string) string {
	if o.Flags {
		return Flag(name) + " " + value
	}
	return "`" + name + ": " + value + "`"
}
