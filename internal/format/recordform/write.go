// Package recordform writes and reads records as lines of JSON, the form in
// which other programs see them. docs/guides/own-code.md defines it, and a field never changes its meaning.
//
// Reading a line gives back the record that was written, except for white space
// around a JSON value and line breaks inside it, and for all of its schema but the table's name.
package recordform

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/schema"
)

// Append appends r as one line, with its line feed.
func Append(dst []byte, r *reel.Record) []byte {
	dst = appendQuoted(append(dst, `{"partition":`...), r.Partition)
	dst = append(dst, `,"offset":`...)
	if r.Offset == reel.NoOffset {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, r.Offset, 10)
	}
	dst = append(dst, `,"time":`...)
	if r.Time.IsZero() {
		dst = append(dst, "null"...)
	} else {
		dst = schema.AppendTimestamp(dst, r.Time, true)
	}
	if table := r.Table(); table != "" {
		dst = appendQuoted(append(dst, `,"table":`...), table)
	}
	if r.Op != 0 {
		dst = appendQuoted(append(dst, `,"op":`...), r.Op.String())
	}
	dst = append(appendField(append(dst, ','), "key", r.Key), ',')
	if embeds(r.Value) {
		dst = append(dst, `"value":`...)
		start := len(dst)
		// Unmarked, these two stand for a tombstone and for text.
		if dst = appendOnOneLine(dst, r.Value); dst[start] == 'n' || dst[start] == '"' {
			dst = append(dst, `,"value_is_json":true`...)
		}
	} else {
		dst = appendField(dst, "value", r.Value)
	}
	if r.Before != nil {
		if embeds(r.Before) {
			dst = appendOnOneLine(append(dst, `,"before":`...), r.Before)
		} else { // the line stays JSON, though no reader will take it
			dst = appendField(append(dst, ','), "before", r.Before)
		}
	}
	if len(r.Headers) > 0 {
		dst = append(dst, `,"headers":[`...)
		for _, h := range r.Headers {
			dst = append(dst, '{')
			if utf8.ValidString(h.Key) {
				dst = appendQuoted(append(dst, `"key":`...), h.Key)
			} else {
				dst = appendBase64(dst, "key", []byte(h.Key))
			}
			dst = append(appendField(append(dst, ','), "value", h.Value), "},"...)
		}
		dst[len(dst)-1] = ']'
	}
	return append(dst, "}\n"...)
}

// embeds reports whether value is JSON that can still be read one level down, in its line.
func embeds(value []byte) bool {
	if !jsonrow.Valid(value) {
		return false
	}
	shallow := len(value) < 2*limit.Depth || bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) < limit.Depth
	return shallow || jsonrow.Valid(slices.Concat([]byte("["), value, []byte("]")))
}

// AppendValue appends a record's value alone as one line of JSON, with its line
// feed: a tombstone as null, text as a string, other bytes as {"value_base64":…}.
func AppendValue(dst, value []byte) []byte {
	switch {
	case value == nil:
		dst = append(dst, "null"...)
	case jsonrow.Valid(value):
		dst = appendOnOneLine(dst, value)
	case utf8.Valid(value):
		dst = appendQuoted(dst, value)
	default:
		dst = append(appendBase64(append(dst, '{'), "value", value), '}')
	}
	return append(dst, '\n')
}

// AppendValueOrChange is [AppendValue] for a plain record, and [Append] for a change,
// whose value alone would not say what happened.
func AppendValueOrChange(dst []byte, r *reel.Record) []byte {
	if r.Op != 0 {
		return Append(dst, r)
	}
	return AppendValue(dst, r.Value)
}

// appendOnOneLine takes valid JSON, where a raw line break can only be white space.
func appendOnOneLine(dst, value []byte) []byte {
	value = bytes.TrimSpace(value)
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return append(dst, value...)
	}
	for _, c := range value {
		if c != '\n' && c != '\r' {
			dst = append(dst, c)
		}
	}
	return dst
}

// appendField appends bytes that are absent, text or neither.
func appendField(dst []byte, name string, data []byte) []byte {
	if !utf8.Valid(data) {
		return appendBase64(dst, name, data)
	}
	dst = append(append(append(dst, '"'), name...), `":`...)
	if data == nil {
		return append(dst, "null"...)
	}
	return appendQuoted(dst, data)
}

func appendBase64(dst []byte, name string, data []byte) []byte {
	dst, _ = schema.AppendBytes(append(append(append(dst, '"'), name...), `_base64":`...), data)
	return dst
}

func appendQuoted[Text []byte | string](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only on invalid UTF-8
	return dst
}
