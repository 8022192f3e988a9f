package schema

import (
	"encoding/hex"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/format/units"
)

// Constant returns the JSON of the value that a column makes of a literal in SQL,
// given without its quotes, and bytes in hexadecimal. It returns "" unless the column
// plainly keeps that very value.
func Constant(c *reel.Column, literal string) string {
	text := []byte(literal)
	var json []byte
	var err error
	switch c.Type {
	case reel.TypeInteger, reel.TypeDecimal, reel.TypeFloat:
		n, ok := parseNumber(text)
		if json = n.appendPlain(nil); IsNonFinite(text) {
			json, err = AppendText(nil, text)
		} else if !ok {
			return ""
		}
	case reel.TypeBoolean:
		bit, _ := convertBoolean(nil, &jsonrow.Value{Text: text})
		return map[string]string{"1": "true", "0": "false"}[string(bit)]
	case reel.TypeBytes:
		if text, err = hex.AppendDecode(nil, text); err == nil {
			json, err = AppendBytes(nil, text)
		}
	case reel.TypeDate, reel.TypeTimestamp, reel.TypeTimestampTZ:
		t, zoned, ok := units.ParseStamp(text)
		if !ok || zoned && c.Type != reel.TypeTimestampTZ || c.Type == reel.TypeDate && len(text) != len(time.DateOnly) {
			return ""
		} else if json = AppendTimestamp(nil, t, c.Type == reel.TypeTimestampTZ); c.Type == reel.TypeDate {
			json = AppendTime(nil, t, time.DateOnly)
		}
	case reel.TypeJSON, reel.TypeArray, reel.TypeRecord:
		json, err = AppendJSON(nil, text)
	default:
		json, err = AppendText(nil, text)
	}
	if err != nil || !fits(c, string(json)) {
		return ""
	}
	return string(json)
}
