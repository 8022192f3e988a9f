package sqlvars

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/reel/reel/internal/format/quoting"
)

// A Dialect is the language of one kind of server.
type Dialect struct {
	language *quoting.Language
	// text spells a string so that no setting of a session, and no encoding, changes its meaning.
	text func(string) string
	// hasSlices is true if a[1:n] is part of an array, and valuesOnly if there are no expressions.
	hasSlices, valuesOnly bool
}

// The dialects.
var (
	Postgres = &Dialect{language: quoting.Postgres, text: postgresText, hasSlices: true}
	MySQL    = &Dialect{language: quoting.MySQL, text: mysqlText}
	SQLite   = &Dialect{language: quoting.SQLite, text: quoted}
	Spark    = &Dialect{language: quoting.Spark, text: SparkText}
	CQL      = &Dialect{language: quoting.CQL, text: quoted, valuesOnly: true}
)

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// special matches what might not stand for itself between quotes.
var special = regexp.MustCompile(`[^\w .,:/@+-]`)

// postgresText gives a literal with no type, which takes that of what it is compared with.
func postgresText(text string) string {
	return "E'" + special.ReplaceAllStringFunc(text, func(c string) string { return fmt.Sprintf(`\U%08x`, []rune(c)[0]) }) + "'"
}

// mysqlText gives a literal that takes the collation of what it is compared with. One
// sql_mode takes empty quotes for NULL.
func mysqlText(text string) string {
	if text != "" && !special.MatchString(text) {
		return quoted(text)
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", text)
}

// SparkText spells a string with no escapes, as a session's settings change their
// meaning, and with no ${name} for Spark to replace.
func SparkText(text string) string {
	if !special.MatchString(text) {
		return quoted(text)
	}
	return fmt.Sprintf("CAST(X'%x' AS STRING)", text)
}
