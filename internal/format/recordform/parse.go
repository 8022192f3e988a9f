package recordform

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
)

// A Parser makes records of JSON objects in record form. The zero Parser is ready.
type Parser struct {
	fields, list, header jsonrow.Parser
	partition            string
	tables               map[string]*reel.Schema
	headers              []reel.Header
	decoded              []byte // what the record holds that is not in its line
}

// A Refusal is the text of a record's "error", by which a transform rejects its input.
type Refusal string

// longestRefusal is where one is cut, so that any ledger can store it.
const longestRefusal = 2 << 10

func (r Refusal) Error() string { return string(r) }

const shape = `a record looks like {"key":…,"value":…}`

// Parse returns the record of one line. Its bytes last until the next call, and may
// point into the line. Its Schema is nil, or a shared one that only names the table.
//
// If the line has an "error", the record comes with that as a [Refusal]. It then
// serves only to tell which input is meant, so it may be incomplete.
func (p *Parser) Parse(line []byte) (record reel.Record, err error) {
	fields, err := p.fields.Object(line)
	if err != nil {
		return record, err
	}
	if p.decoded == nil {
		p.decoded = []byte{} // or an empty key would be an absent one
	}
	p.decoded, record.Offset = p.decoded[:0], reel.NoOffset
	var content pair
	var valueIsJSON bool
	var refusal Refusal
	for i := range fields {
		f := &fields[i]
		if isContent, err := content.take(f); err != nil {
			return record, err
		} else if isContent {
			continue
		}
		switch given := f.Kind != jsonrow.Null; string(f.Name) {
		case "partition":
			if given && p.partition != string(f.Text) {
				p.partition = string(f.Text)
			}
			if given {
				record.Partition = p.partition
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
		case "table":
			if err = wantText(f); given && err == nil {
				record.Schema = p.table(f.Text)
			}
		case "op":
			if err = wantText(f); given && err == nil {
				record.Op, err = reel.ParseOp(string(f.Text))
			}
		case "error":
			if err = wantText(f); given && err == nil {
				refusal = Refusal(bytes.ToValidUTF8(f.Text[:min(len(f.Text), longestRefusal)], nil))
			}
		case "before":
			if f.Kind == jsonrow.Object {
				record.Before = f.Raw
			} else if given {
				err = errors.New(`"before" must be the old row, which is a JSON object, or null`)
			}
		case "headers":
			if given {
				record.Headers, err = p.parseHeaders(f.Raw)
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
	if content.value == nil && refusal == "" && record.Op != reel.OpDelete && record.Op != reel.OpTruncate {
		return record, errors.New(`"value" is missing: ` + shape)
	}
	if record.Key, err = p.bytesOf(content.key); err != nil {
		return record, err
	}
	if v := content.value; v != nil && !isBase64(v) && (valueIsJSON || v.Kind != jsonrow.Null && v.Kind != jsonrow.String) {
		record.Value = v.Raw
	} else {
		record.Value, err = p.bytesOf(v)
	}
	switch {
	case err != nil:
		return record, err
	case refusal != "":
		return record, refusal
	}
	return record, record.Validate()
}

func wantText(f *jsonrow.Field) error {
	if f.Kind != jsonrow.String && f.Kind != jsonrow.Null {
		return fmt.Errorf("%q must be a string or null", f.Name)
	}
	return nil
}

func (p *Parser) table(name []byte) *reel.Schema {
	s, known := p.tables[string(name)]
	if !known && len(name) > 0 {
		if p.tables == nil || len(p.tables) >= limit.Tables {
			p.tables = map[string]*reel.Schema{}
		}
		s = reel.Schema{Table: string(name)}.Shared()
		p.tables[s.Table] = s
	}
	return s
}

// A pair is the key and the value of a record or a header, in either spelling.
type pair struct{ key, value *jsonrow.Field }

// take reports whether f is one of the pair.
func (c *pair) take(f *jsonrow.Field) (bool, error) {
	slot := &c.key
	switch string(f.Name) {
	case "key", "key_base64":
	case "value", "value_base64":
		slot = &c.value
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
func (p *Parser) bytesOf(f *jsonrow.Field) (data []byte, err error) {
	start := len(p.decoded)
	switch {
	case f == nil || f.Kind == jsonrow.Null:
		return nil, nil
	case isBase64(f):
		if p.decoded, err = base64.StdEncoding.AppendDecode(p.decoded, f.Text); err != nil || f.Kind != jsonrow.String {
			return nil, fmt.Errorf("%q must be a string in padded, standard base64", f.Name)
		}
	case f.Kind == jsonrow.String:
		p.decoded = append(p.decoded, f.Text...)
	default:
		p.decoded, err = jsontext.AppendFormat(p.decoded, f.Raw, jsontext.AllowDuplicateNames(true))
	}
	return p.decoded[start:], err
}

func (p *Parser) parseHeaders(list []byte) ([]reel.Header, error) {
	errShape := errors.New(`"headers" must be a list of {"key":…,"value":…}`)
	elements, err := p.list.Array(list)
	if err != nil {
		return nil, errShape
	}
	p.headers = p.headers[:0]
	for _, element := range elements {
		fields, err := p.header.Object(element.Raw)
		if err != nil {
			return nil, errShape
		}
		var content pair
		for i := range fields {
			if known, err := content.take(&fields[i]); err != nil || !known {
				return nil, errShape
			}
		}
		key, keyErr := p.bytesOf(content.key)
		value, valueErr := p.bytesOf(content.value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, fmt.Errorf("in a header, %w", err)
		}
		if key == nil {
			return nil, errShape
		}
		p.headers = append(p.headers, reel.Header{Key: string(key), Value: value})
	}
	return p.headers, nil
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
