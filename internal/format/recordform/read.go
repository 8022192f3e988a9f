package recordform

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

// A Reader reads records, one a line. It passes over blank lines, carriage
// returns and a byte-order mark.
type Reader struct {
	lines *bufio.Scanner
	line  int

	fields, list, header jsonrow.Parser
	partition            string
	headers              []reel.Header
	decoded              []byte // what the record holds that is not in its line
}

// NewReader returns a reader of in.
func NewReader(in io.Reader) *Reader {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), limit.CommandLine+len("\n"))
	// The scanner offers a long line anew after each read; only the new bytes are searched.
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return &Reader{lines: lines, decoded: []byte{}}
}

// Read returns the next record, whose bytes last until the next call, or io.EOF.
// An error about a line names it and shows its start.
func (r *Reader) Read() (reel.Record, error) {
	for r.lines.Scan() {
		r.line++
		line := bytes.TrimSpace(r.lines.Bytes())
		if len(line) == 0 {
			continue
		}
		record, err := r.parse(line)
		if err != nil {
			return record, fmt.Errorf("line %d: %w; the line starts %#.80q", r.line, err, line)
		}
		return record, nil
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return reel.Record{}, fmt.Errorf("line %d is longer than the limit of %s: print one record a line", r.line+1, limit.Size(limit.CommandLine))
	case err != nil:
		return reel.Record{}, err
	}
	return reel.Record{}, io.EOF
}

const shape = `a record looks like {"key":…,"value":…}`

func (r *Reader) parse(line []byte) (record reel.Record, err error) {
	fields, err := r.fields.Object(line)
	if err != nil {
		return record, err
	}
	r.decoded, record.Offset = r.decoded[:0], reel.NoOffset
	var content pair
	var valueIsJSON bool
	for i := range fields {
		f := &fields[i]
		if isContent, err := content.take(f); err != nil {
			return record, err
		} else if isContent {
			continue
		}
		switch given := f.Kind != jsonrow.Null; string(f.Name) {
		case "partition":
			if given && r.partition != string(f.Text) {
				r.partition = string(f.Text)
			}
			if given {
				record.Partition = r.partition
			}
		case "offset":
			if given {
				if record.Offset, err = strconv.ParseInt(string(f.Raw), 10, 64); err != nil {
					err = errors.New(`"offset" must be an integer or null`)
				}
			}
		case "time":
			if given {
				record.Time, err = parseTime(f.Text)
			}
		case "headers":
			if given {
				record.Headers, err = r.parseHeaders(f.Raw)
			}
		case "value_is_json":
			if valueIsJSON = f.Kind == jsonrow.True; given && !valueIsJSON && f.Kind != jsonrow.False {
				err = errors.New(`"value_is_json" must be true or false`)
			}
		default:
			err = fmt.Errorf("a record has no field %.40q: %s, with your data in the value", f.Name, shape)
		}
		if err != nil {
			return record, err
		}
	}
	if content.value == nil {
		return record, errors.New(`"value" is missing: ` + shape)
	}
	if record.Key, err = r.bytesOf(content.key); err != nil {
		return record, err
	}
	if v := content.value; !isBase64(v) && (valueIsJSON || v.Kind != jsonrow.Null && v.Kind != jsonrow.String) {
		record.Value = v.Raw
	} else {
		record.Value, err = r.bytesOf(v)
	}
	return record, err
}

// A pair is the key and the value of a record or a header, in either spelling.
type pair struct{ key, value *jsonrow.Field }

// take reports whether f is one of the pair.
func (p *pair) take(f *jsonrow.Field) (bool, error) {
	slot := &p.key
	switch string(f.Name) {
	case "key", "key_base64":
	case "value", "value_base64":
		slot = &p.value
	default:
		return false, nil
	}
	if *slot != nil {
		return true, fmt.Errorf("it has both %q and %q: keep one", (*slot).Name, f.Name)
	}
	*slot = f
	return true, nil
}

func isBase64(f *jsonrow.Field) bool { return bytes.HasSuffix(f.Name, []byte("_base64")) }

// bytesOf returns what a field stands for, in memory that lasts as long as the
// record. JSON is made compact, so that a key is the same whoever printed it.
func (r *Reader) bytesOf(f *jsonrow.Field) (data []byte, err error) {
	start := len(r.decoded)
	switch {
	case f == nil || f.Kind == jsonrow.Null:
		return nil, nil
	case isBase64(f):
		if r.decoded, err = base64.StdEncoding.AppendDecode(r.decoded, f.Text); err != nil || f.Kind != jsonrow.String {
			return nil, fmt.Errorf("%q must be a string in padded, standard base64", f.Name)
		}
	case f.Kind == jsonrow.String:
		r.decoded = append(r.decoded, f.Text...)
	default:
		r.decoded, err = jsontext.AppendFormat(r.decoded, f.Raw, jsontext.AllowDuplicateNames(true))
	}
	return r.decoded[start:], err
}

func (r *Reader) parseHeaders(list []byte) ([]reel.Header, error) {
	errShape := errors.New(`"headers" must be a list of {"key":…,"value":…}`)
	elements, err := r.list.Array(list)
	if err != nil {
		return nil, errShape
	}
	r.headers = r.headers[:0]
	for _, element := range elements {
		fields, err := r.header.Object(element.Raw)
		if err != nil {
			return nil, errShape
		}
		var content pair
		for i := range fields {
			if known, err := content.take(&fields[i]); err != nil || !known {
				return nil, errShape
			}
		}
		key, keyErr := r.bytesOf(content.key)
		value, valueErr := r.bytesOf(content.value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, fmt.Errorf("in a header, %w", err)
		}
		if key == nil {
			return nil, errShape
		}
		r.headers = append(r.headers, reel.Header{Key: string(key), Value: value})
	}
	return r.headers, nil
}

var errTime = errors.New(`"time" must be null or a date and time with its zone, such as "2026-01-09T14:05:00.123Z"`)

// parseTime reads RFC 3339 with any year: a producer that stamps Kafka records in
// the wrong unit gives years of five digits and more.
func parseTime(text []byte) (t time.Time, err error) {
	if t.UnmarshalText(text) == nil {
		return t.UTC(), nil
	}
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("-"))
	if len(digits) < len("2006") {
		return t, errTime
	}
	end := bytes.Index(text, digits) + len(digits)
	year, err := strconv.ParseInt(string(text[:end]), 10, 32)
	// The calendar repeats every 400 years.
	standIn := 2000 + year%400
	if err != nil || t.UnmarshalText(fmt.Appendf(nil, "%d%s", standIn, text[end:])) != nil {
		return t, errTime
	}
	return t.UTC().AddDate(int(year-standIn), 0, 0), nil
}
