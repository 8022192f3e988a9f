package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func (*sinkDialect) Room() schema.Room {
	return schema.Room{Digits: 1000, Places: 1000, Unsized: true, SecondPlaces: microsecondPlaces, Arrays: true, WidensFloats: true}
}

func (*sinkDialect) KeepsCase() bool { return true }

// bracket matches a string only to pass over it.
var bracket = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[\[\]]`)

// Default writes a literal that reads the same whatever the session's settings.
func (*sinkDialect) Default(c *reel.Column, typeName string, text []byte) string {
	constant := string(text)
	switch {
	case strings.HasSuffix(typeName, "[]"):
		constant = bracket.ReplaceAllStringFunc(constant, func(part string) string {
			if len(part) > 1 {
				return part
			}
			return map[string]string{"[": "{", "]": "}"}[part]
		})
	case c.Type == reel.TypeBytes:
		constant = `\x` + constant
	case c.Type == reel.TypeTimestampTZ:
		constant += "+00"
	}
	literal := string(appendSinkLiteral(nil, nil, []byte(constant)))
	if strings.Contains(literal, `\`) {
		return "E" + strings.ReplaceAll(literal, `\`, `\\`)
	}
	return literal
}

func (*sinkDialect) Alter(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, a sqlsink.Alteration) (ddl []string, _ error) {
	var actions []string
	if a.DropKey {
		var constraint string
		err := conn.QueryRowContext(ctx, "SELECT conname FROM pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'p'", t.Quoted).Scan(&constraint)
		if err != nil {
			return nil, err
		}
		ddl = append(ddl, "ALTER TABLE "+t.Quoted+" DROP CONSTRAINT "+server.Quote(constraint), "CREATE INDEX ON "+t.Quoted+" ("+t.PrimaryNames()+")")
	}
	for _, c := range a.Changes {
		if c.Type != "" {
			actions = append(actions, "ALTER COLUMN "+c.Column.Quoted+" TYPE "+c.Type+using(c))
		}
		if c.Nullable {
			actions = append(actions, "ALTER COLUMN "+c.Column.Quoted+" DROP NOT NULL")
		}
	}
	for _, definition := range a.Adds {
		actions = append(actions, "ADD COLUMN "+definition)
	}
	if actions != nil {
		ddl = append(ddl, "ALTER TABLE "+t.Quoted+" "+strings.Join(actions, ", "))
	}
	return ddl, nil
}

// using returns the clause that converts a column's values, where the server's own cast would
// not do. Text gets them as reel spells them.
func using(c sqlsink.Change) string {
	name, from := c.Column.Quoted, c.Column.Type
	trimmed := func(text string) string { return "rtrim(rtrim(" + text + ", '0'), '.')" }
	const stamp = `'YYYY-MM-DD"T"HH24:MI:SS.US'`
	var value string
	switch {
	case from == reel.TypeTimestamp && c.To.Type == reel.TypeTimestampTZ, from == reel.TypeTimestampTZ && c.To.Type == reel.TypeTimestamp:
		value = name + " AT TIME ZONE 'UTC'"
	case from == reel.TypeDate && c.To.Type == reel.TypeTimestampTZ:
		value = name + "::timestamp AT TIME ZONE 'UTC'"
	case c.To.Type != reel.TypeText && from != reel.TypeFloat && c.Column.Element == "" && schema.Kindred(from, c.To.Type), c.Column.Base == "varchar" && c.To.Type == from:
		return ""
	case c.To.Type != reel.TypeText:
		value = name + "::text::" + c.Type // by which the float 0.1 stays 0.1
	case from == reel.TypeDecimal && c.Column.Scale > 0 && !c.From.Padded:
		value = trimmed(name + "::text")
	case from == reel.TypeBoolean:
		value = name + "::text"
	case from == reel.TypeBytes:
		value = "translate(encode(" + name + ", 'base64'), chr(10), '')"
	case from == reel.TypeArray:
		value = "to_json(" + name + ")::text"
	case from == reel.TypeDate, from == reel.TypeTimestamp: // to_json has ISO 8601 under any DateStyle
		value = "to_json(" + name + ") #>> '{}'"
	case from == reel.TypeTimestampTZ:
		value = fmt.Sprintf("CASE WHEN isfinite(%[1]s) AND %[1]s >= '0001-01-01Z' THEN %[2]s || 'Z' ELSE %[1]s::text END",
			name, trimmed("to_char("+name+" AT TIME ZONE 'UTC', "+stamp+")"))
	default: // a cast would trim a char, and add a mask to an inet
		value = fmt.Sprintf("CASE WHEN %[1]s IS NOT NULL THEN concat(%[1]s) END", name)
	}
	return " USING " + value
}

func (*sinkDialect) Respell(*sqlsink.Target, []sqlsink.Change) []string { return nil }

func (*sinkDialect) Alone(_ context.Context, _ *sql.Conn, _ string, work func() error) error {
	return work()
}

func (*sinkDialect) Mark(create string) string { return create }

// Birthmark is the OIDs of the markers' table and of this one. If the first has changed,
// the database has been restored from a dump, and the second tells nothing.
func (*sinkDialect) Birthmark(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, markers, noted string) (birthmark string, same bool, err error) {
	var ofMarkers, ofTable string
	err = conn.QueryRowContext(ctx, "SELECT $1::text::regclass::oid::text, $2::text::regclass::oid::text", markers, t.Quoted).Scan(&ofMarkers, &ofTable)
	birthmark = ofMarkers + " " + ofTable
	return birthmark, noted == birthmark || !strings.HasPrefix(noted, ofMarkers+" "), err
}
