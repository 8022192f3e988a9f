package sqlvars

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel/internal/format/quoting"
)

// A Dialect is the language of one kind of server.
type Dialect struct {
	language *quoting.Language
	// text spells a string so that no setting of a session, and no encoding, changes its meaning.
	text func(string) string
	// inert, if set, takes its place in a statement with a backslash before a quote. A session's
	// settings decide where that literal ends, so the variable may turn out to stand within
	// one. The string must then be no code either.
	inert func(string) string
	// hasSlices is true if a[1:n] is part of an array, and valuesOnly if there are no expressions.
	hasSlices, valuesOnly bool
}

// The dialects.
var (
	Postgres = &Dialect{language: quoting.Postgres, text: postgresText, inert: postgresEscaped, hasSlices: true}
	MySQL    = &Dialect{language: quoting.MySQL, text: mysqlText, inert: mysqlHex}
	SQLite   = &Dialect{language: quoting.SQLite, text: quoted}
	Spark    = &Dialect{language: quoting.Spark, text: SparkText}
	CQL      = &Dialect{language: quoting.CQL, text: quoted, valuesOnly: true}
)

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// special matches what might not stand for itself between quotes.
var special = regexp.MustCompile(`[^\w .,:/@+-]`)

// postgresText gives a literal with no type, which takes that of what it is compared with.
func postgresText(text string) string { return postgresLiteral(text, special.MatchString) }

func postgresEscaped(text string) string {
	return postgresLiteral(text, func(string) bool { return true })
}

// postgresLiteral escapes only ASCII, since a database in SQL_ASCII takes no other escape.
// The rest is in the client's encoding, which is UTF-8.
func postgresLiteral(text string, escapes func(character string) bool) string {
	literal := []byte("E'")
	for _, c := range []byte(text) {
		if c < utf8.RuneSelf && escapes(string(c)) {
			literal = fmt.Appendf(literal, `\x%02x`, c)
		} else {
			literal = append(literal, c)
		}
	}
	return string(literal) + "'"
}

// mysqlText gives a literal that takes the collation of what it is compared with. One
// sql_mode takes empty quotes for NULL.
func mysqlText(text string) string {
	if text != "" && !special.MatchString(text) {
		return quoted(text)
	}
	return mysqlHex(text)
}

func mysqlHex(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

// SparkText spells a string with no escapes, as a session's settings change their
// meaning, and with no ${name} for Spark to replace.
func SparkText(text string) string {
	if !special.MatchString(text) {
		return quoted(text)
	}
	return fmt.Sprintf("CAST(X'%x' AS STRING)", text)
}
