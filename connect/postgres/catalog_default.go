package postgres

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// constant matches a default that is one literal, with at most a cast that has no size.
var constant = regexp.MustCompile(`^(?:'((?:[^']|'')*)'::([\w .]+|"[^"]+")(?:\[\])?|([\d.]+|true|false)|\((\d+)\)::[a-z ]+)$`)

// constantDefault returns the JSON of a column's default, or "" if it has no constant
// one. The server doubles backslashes unless its strings conform to the standard.
func constantDefault(c *sqldb.Column, conforming bool) string {
	parts := constant.FindStringSubmatch(c.DefaultSQL)
	if parts == nil || c.Generated {
		return ""
	}
	text, cast := strings.ReplaceAll(parts[1], "''", "'")+parts[3]+parts[4], parts[2]
	if !conforming {
		text = strings.ReplaceAll(text, `\\`, `\`)
	}
	switch {
	case c.Type == reel.TypeTimestampTZ && cast != "timestamp with time zone": // it depends on the writer's zone
		return ""
	case c.Type == reel.TypeText && cast == "" && c.Base != "text" && c.Base != "varchar": // money prints a number in its own way
		return ""
	case c.Type == reel.TypeArray:
		json, err := arrayEncoder(c.Element, sqlsource.Options{})(nil, []byte(text))
		if err != nil {
			return ""
		}
		text = string(json)
	case c.Type == reel.TypeBytes:
		digits, inHex := strings.CutPrefix(text, `\x`)
		if text = digits; !inHex {
			return ""
		}
	case c.Base == "bpchar":
		text += strings.Repeat(" ", max(0, c.Width-utf8.RuneCountInString(text)))
	}
	return schema.Constant(&c.Column, text)
}
