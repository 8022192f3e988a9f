package mysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func (*sinkDialect) Room() schema.Room { return schema.Room{Digits: 65, Places: 30, SecondPlaces: 6} }

func (*sinkDialect) KeepsCase() bool { return false }

// outOfRow matches the types whose default must be written as an expression.
var outOfRow = regexp.MustCompile(`(?i)^(?:\w*text|\w*blob|json)\b`)

func (*sinkDialect) Default(c *reel.Column, typeName string, text []byte) string {
	if schema.IsNonFinite(text) { // without quotes it would name a column
		c = &reel.Column{Type: reel.TypeText}
	}
	literal := string(appendSinkLiteral(nil, &sqlsink.Column{Column: &sqldb.Column{Column: *c}}, text))
	if outOfRow.MatchString(typeName) {
		return "(" + literal + ")"
	}
	return literal
}

func (d *sinkDialect) Alter(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, a sqlsink.Alteration) ([]string, error) {
	var actions []string
	var name, created string
	if a.Changes != nil {
		if err := conn.QueryRowContext(ctx, "SHOW CREATE TABLE "+t.Quoted).Scan(&name, &created); err != nil {
			return nil, err
		}
	}
	for _, c := range a.Changes {
		definition, err := redefine(created, c)
		if err != nil {
			return nil, err
		}
		actions = append(actions, "MODIFY COLUMN "+definition)
	}
	adds := a.Adds
	const index = "`_reel_key`"
	switch outgrown := slices.ContainsFunc(a.Changes, func(c sqlsink.Change) bool { return c.From.Key > 0 && c.To.Key == 0 }); {
	case a.DropKey && outgrown:
		actions = append(actions, "DROP PRIMARY KEY")
	case a.DropKey:
		actions = append(actions, "DROP PRIMARY KEY", "ADD KEY "+index+" ("+t.PrimaryNames()+")")
	case outgrown && strings.Contains(created, "\n  KEY "+index):
		actions = append(actions, "DROP KEY "+index)
	}
	if a.DropKey && d.requiresKey {
		var taken []string
		for _, c := range t.Columns {
			taken = append(taken, server.Quote(c.Name))
		}
		adds = withKey(append(taken, adds...))[len(taken):]
	}
	for _, definition := range adds {
		actions = append(actions, "ADD COLUMN "+definition)
	}
	return []string{"ALTER TABLE " + t.Quoted + " " + strings.Join(actions, ", ")}, nil
}

var (
	// definitionParts takes apart what follows a column's name: its type, its collation, and the rest.
	definitionParts = regexp.MustCompile(`^(\w+(?:\((?:'(?:[^']|'')*'|[^')])*\))?(?: unsigned)?(?: zerofill)?(?: /\*[^*]*\*/)?)` +
		`((?: CHARACTER SET \w+)?(?: COLLATE \w+)?)(.*?),?$`)
	plainDefault = regexp.MustCompile(`^((?: NOT NULL| NULL)? DEFAULT )('(?:[^']|'')*')`)
)

// redefine returns a column's whole definition after a change, since MODIFY drops
// whatever it is not told again.
func redefine(created string, c sqlsink.Change) (string, error) {
	start := "\n  " + c.Column.Quoted + " "
	if strings.Index(created, start) != strings.LastIndex(created, start) { // what follows a false one is data
		return "", reel.Permanentf("another column's name has a line break, and hides the definition of %q: rename that column, or change this one yourself", c.Column.Name)
	}
	_, line, _ := strings.Cut(created, start)
	line, _, _ = strings.Cut(line, "\n")
	parts := definitionParts.FindStringSubmatch(line)
	if parts == nil {
		return "", reel.Permanentf("SHOW CREATE TABLE does not show the column %s as expected: turn on sql_quote_show_create, or change the column yourself", c.Column.Quoted)
	}
	typeName, collation, rest := parts[1], parts[2], parts[3]
	if c.Nullable {
		if after, ok := strings.CutPrefix(rest, " NOT NULL"); ok {
			rest = " NULL" + after
		}
	}
	switch {
	case c.Type == "":
	case c.From.Type == reel.TypeText && c.To.Type == reel.TypeText:
		typeName, _, _ = strings.Cut(c.Type, " COLLATE ")
	default:
		typeName, collation = c.Type, ""
	}
	if outOfRow.MatchString(c.Type) {
		rest = plainDefault.ReplaceAllString(rest, "$1($2)")
	}
	return c.Column.Quoted + " " + typeName + collation + rest, nil
}

// Respell follows a MODIFY, which writes values as the server prints them.
func (*sinkDialect) Respell(t *sqlsink.Target, changes []sqlsink.Change) []string {
	var assignments []string
	for _, c := range changes {
		const trimmed = "IF(%[1]s LIKE '%%.%%', TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM %[1]s)), %[1]s)"
		const stamp = "REPLACE(" + trimmed + ", ' ', 'T')"
		var value string
		switch from := c.From.Type; {
		case c.Type == "" || c.To.Type != reel.TypeText:
			continue
		case from == reel.TypeBoolean:
			value = "CASE %[1]s WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE %[1]s END"
		case from == reel.TypeDecimal && !c.From.Padded:
			value = trimmed
		case from == reel.TypeTimestamp:
			value = stamp
		case from == reel.TypeTimestampTZ:
			value = "IF(%[1]s LIKE '%% %%', CONCAT(" + stamp + ", 'Z'), %[1]s)"
		default:
			continue
		}
		assignments = append(assignments, fmt.Sprintf("%[1]s = "+value, c.Column.Quoted))
	}
	if assignments == nil {
		return nil
	}
	return []string{"UPDATE " + t.Quoted + " SET " + strings.Join(assignments, ", ")}
}

// Alone takes a lock that lasts as long as the session, and so until the server has
// finished the DDL of a worker that died.
func (*sinkDialect) Alone(ctx context.Context, conn *sql.Conn, name string, work func() error) error {
	const longestWait = 3600 // seconds
	lock := fmt.Sprintf("'reel %.16x'", sha256.Sum256([]byte(name)))
	var taken sql.NullBool
	if err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT GET_LOCK(%s, %d)", lock, longestWait)).Scan(&taken); err != nil {
		sqlerr.Discard(conn)
		return err
	}
	if !taken.Bool {
		return sqlerr.Passing(errors.New("another worker is still changing the table"))
	}
	defer func() {
		if sqldb.Exec(ctx, conn, "DO RELEASE_LOCK("+lock+")") != nil {
			sqlerr.Discard(conn)
		}
	}()
	return work()
}

func (*sinkDialect) Mark(create string) string {
	return create + " COMMENT='" + sqlsink.MadeByReel + "'"
}

func (*sinkDialect) Birthmark(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, _, noted string) (birthmark string, same bool, err error) {
	var comment string
	err = conn.QueryRowContext(ctx, "SELECT table_comment FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", t.Schema, t.Name).Scan(&comment)
	if strings.Contains(comment, sqlsink.MadeByReel) {
		birthmark = sqlsink.MadeByReel
	}
	return birthmark, birthmark == noted, err
}
