package input

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

// Options say how to read an input.
type Options struct {
	// These are the user's settings of the same names.
	Format                                  Format
	Encoding, Delimiter, Decimal, Thousands string
	HeaderLine                              int64
	// Flags makes messages name the settings as flags.
	Flags bool

	// Column, if set, is a name that a CSV header must have. It tells the header
	// from a title above it.
	Column string
	// Strict makes faults of two doubts, for a caller that can set rows aside: a
	// short row, and what is probably a decimal comma.
	Strict bool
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
	case o.Delimiter != "" && (len(o.delimiters()) != 1 || strings.ContainsAny(o.Delimiter, "\"\r\n\x00")):
		return blame.Setting("delimiter", "give tab, or one ASCII character that is not a quote or a line end, such as '|'")
	case !slices.Contains([]string{"", "point", "comma"}, o.Decimal):
		return blame.Setting("decimal", "give point or comma")
	case o.Thousands != "" && (thousandsMarks[o.Thousands] == nil || o.Thousands == o.Decimal):
		return blame.Setting("thousands", "give point, comma, space or apostrophe, and not the decimal mark")
	case o.HeaderLine < 0:
		return blame.Setting("header_line", "lines count from 1")
	}
	return nil
}

// delimiters returns those that the input may have.
func (o *Options) delimiters() []byte {
	switch o.Delimiter {
	case "":
		return []byte(delimiters)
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
