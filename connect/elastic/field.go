package elastic

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
)

// A field is one that documents are sorted by. Its kind is its type in the mapping.
type field struct{ name, kind string }

var seqNo = field{"_seq_no", "long"}

// cursorKinds are the types whose sort values name a place exactly. Those that
// round, such as scaled_float, do so otherwise in a query than in a sort.
var cursorKinds = []string{"date", "date_nanos", "long", "unsigned_long", "integer", "short", "byte", "double", "float", "keyword"}

// A value is a field's sort value, in a form that orders as the server does: the
// text of a keyword, or else a number. That of a time counts the field's units.
type value struct {
	number int64
	text   string
}

func (v value) compare(w value) int {
	return cmp.Or(cmp.Compare(v.number, w.number), strings.Compare(v.text, w.text))
}

func (f field) isTime() bool { return f.kind == "date" || f.kind == "date_nanos" }

func (f field) floatBits() int {
	switch f.kind {
	case "float":
		return 32
	case "double":
		return 64
	}
	return 0
}

// flip turns a float's bits into a number of the same order, and back.
func flip(bits int64) int64 { return bits ^ bits>>63&math.MaxInt64 }

// parse reads a value as the server gives it in a hit's sort.
func (f field) parse(text []byte) (value, error) {
	switch bits := f.floatBits(); {
	case f.kind == "keyword":
		return value{text: string(text)}, nil
	case f.kind == "unsigned_long":
		n, err := strconv.ParseUint(string(text), 10, 64)
		return value{number: int64(n) ^ math.MinInt64}, err
	case bits > 0:
		x, err := strconv.ParseFloat(string(text), bits)
		if math.IsNaN(x) || math.IsInf(x, 0) {
			err = strconv.ErrRange
		}
		return value{number: flip(int64(math.Float64bits(x)))}, err
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	return value{number: n}, err
}

// raw is the inverse of parse, as JSON. It is what search_after takes.
func (f field) raw(v value) jsontext.Value {
	switch bits := f.floatBits(); {
	case f.kind == "keyword":
		return quote(v.text)
	case f.kind == "unsigned_long":
		return strconv.AppendUint(nil, uint64(v.number^math.MinInt64), 10)
	case bits > 0:
		text := strconv.FormatFloat(math.Float64frombits(uint64(flip(v.number))), 'g', -1, bits)
		if !strings.ContainsAny(text, ".e") {
			text += ".0" // or -0 would be read as the integer 0
		}
		return jsontext.Value(text)
	}
	return strconv.AppendInt(nil, v.number, 10)
}

// dateFormats read the times that spell writes, whatever format the mapping has.
// Elasticsearch 6 knows only the first.
var dateFormats = map[string]string{"date": "strict_date_optional_time||epoch_millis", "date_nanos": "strict_date_optional_time_nanos||epoch_millis"}

// spell writes a value for a position or a query. It is raw, but for a time that
// RFC 3339 can hold. That has all its digits, as a query rounds up those left out.
func (f field) spell(v value) jsontext.Value {
	switch at := f.time(v); {
	case f.kind == "date_nanos":
		return quote(at.Format("2006-01-02T15:04:05.000000000Z"))
	case f.kind == "date" && at.Year() >= 1 && at.Year() <= 9999:
		return quote(at.Format("2006-01-02T15:04:05.000Z"))
	}
	return f.raw(v)
}

// read is the inverse of spell.
func (f field) read(spelt []byte) (value, error) {
	switch quoted := spelt[0] == '"'; {
	case quoted && f.isTime():
		return f.given(string(keyset.Unquoted(spelt)), time.UTC)
	case quoted != (f.kind == "keyword"):
		return value{}, errors.New("it is of another type")
	}
	return f.parse(keyset.Unquoted(spelt))
}

// given reads a value as a person types it.
func (f field) given(text string, zone *time.Location) (value, error) {
	if !f.isTime() {
		v, err := f.parse([]byte(text))
		if err != nil {
			return v, errors.New("it is no number of that type")
		}
		return v, nil
	}
	at, ok := units.ParseInstant([]byte(text), zone)
	if !ok {
		return value{}, errors.New("write a time such as 2026-01-09 or 2026-01-09T14:05:00Z")
	}
	if v := f.at(at); f.time(v).Equal(at) && (f.kind == "date" || v.number >= 0) {
		return v, nil
	}
	return value{}, errors.New("date keeps milliseconds, and date_nanos the years from 1970 to 2262")
}

func (f field) time(v value) time.Time {
	if f.kind == "date_nanos" {
		return time.Unix(0, v.number).UTC()
	}
	return time.UnixMilli(v.number).UTC()
}

func (f field) at(t time.Time) value {
	if f.kind == "date_nanos" {
		return value{number: t.UnixNano()}
	}
	return value{number: t.UnixMilli()}
}

// is returns the query for documents with a value that stands in a relation, such as "gt", to v.
func (f field) is(relation string, v value) object { return f.within(map[string]value{relation: v}) }

func (f field) within(limits map[string]value) object {
	terms := object{}
	for relation, v := range limits {
		terms[relation] = f.spell(v)
	}
	if f.isTime() {
		terms["format"] = dateFormats[f.kind]
	}
	return object{"range": object{f.name: terms}}
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // the server's text is UTF-8
	return quoted
}
