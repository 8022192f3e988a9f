package quoting

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	endOfLine = `[\n\r]`
	escaped   = `\\.?`
	// word keeps the end of a name from being taken for the prefix of a literal.
	word = `[\w\x{80}-\x{10ffff}][\w$\x{80}-\x{10ffff}]*`
)

// The languages that a pipeline file can hold.
var (
	JSON = &Language{inner: []*span{jsonString()}}
	JQ   = jq()

	Postgres = &Language{skip: word, inner: []*span{
		// After a line break a literal goes on, with the rules of its first part.
		{open: `[eE]'|[uU]&'`, skip: `''|'[ \t]*[\n\r]\s*'|` + escaped, close: `'`, escape: replacing(`'`, `''`, `\`, `\\`)},
		{open: `[uU]&"`, skip: `""|` + escaped, close: `"`, escape: replacing(`"`, `""`, `\`, `\\`)},
		doubling(`'`), doubling(`"`), dollars(`\$(?:[\pL_][\pL\d_]*)?\$`), lineComment(`--`), nestingComment(),
	}}
	// MySQL runs what stands between /*! and */.
	MySQL  = &Language{inner: append([]*span{{open: `/\*M?!`, close: `\*/`, inner: mysqlQuotes}, untilLineFeed(`#|--[ \t]`), blockComment()}, mysqlQuotes...)}
	SQLite = &Language{inner: []*span{
		doubling(`'`), doubling(`"`), doubling("`"), {open: `\[`, close: `\]`, escape: without("]")}, untilLineFeed(`--`), blockComment(),
	}}
	CQL = &Language{inner: []*span{doubling(`'`), doubling(`"`), dollars(`\$\$`), lineComment(`--|//`), blockComment()}}
	// Spark has variables of its own, which it looks for even between quotes.
	Spark = &Language{skip: word, inner: []*span{
		{open: `[rR]'`, close: `'`, escape: without(`'$`)}, {open: `[rR]"`, close: `"`, escape: without(`"$`)},
		{open: `'`, skip: escaped, close: `'`, escape: replacing(`'`, `\'`, `\`, `\\`, `${`, `$\{`)},
		{open: `"`, skip: escaped, close: `"`, escape: replacing(`"`, `\"`, `\`, `\\`, `${`, `$\{`)},
		doubling("`"), lineComment(`--`), nestingComment(),
	}}
	Shell = shell()
)

// mysqlQuotes are doubled, which ends no literal whatever the sql_mode.
var mysqlQuotes = []*span{
	{open: `'`, skip: `''|` + escaped, close: `'`, escape: replacing(`'`, `''`, `\`, `\\`)},
	{open: `"`, skip: `""|` + escaped, close: `"`, escape: replacing(`"`, `""`, `\`, `\\`)},
	doubling("`"),
}

func replacing(pairs ...string) func(name, value string) (string, error) {
	replacer := strings.NewReplacer(pairs...)
	return func(_, value string) (string, error) { return replacer.Replace(value), nil }
}

// without is for quotes that have no escapes.
func without(characters string) func(name, value string) (string, error) {
	return func(_, value string) (string, error) {
		if strings.ContainsAny(value, characters) {
			return "", fmt.Errorf("holds one of %s, which nothing can escape between these quotes: put it between plain ones", characters)
		}
		return value, nil
	}
}

func doubling(quote string) *span {
	return &span{open: quote, skip: quote + quote, close: quote, escape: replacing(quote, quote+quote)}
}

// dollars may quote a routine, whose own literals a quote would end.
func dollars(tag string) *span {
	return &span{open: tag, close: tag, tagged: true, escape: without(`$'"`)}
}

var (
	plainWord    = regexp.MustCompile(`^[\w.]+$`)
	commentMarks = strings.NewReplacer("\n", " ", "\r", " ", "*", " * ")
)

// commented keeps a value from making a comment's mark, alone or with the text beside it.
func commented(_, value string) (string, error) {
	if plainWord.MatchString(value) {
		return value, nil
	}
	return " " + commentMarks.Replace(value) + " ", nil
}

func lineComment(open string) *span { return &span{open: open, close: endOfLine, escape: commented} }

// untilLineFeed is a line comment that a carriage return does not end.
func untilLineFeed(open string) *span {
	comment := lineComment(open)
	comment.skip = `\r`
	return comment
}

func blockComment() *span { return &span{open: `/\*`, close: `\*/`, escape: commented} }

func nestingComment() *span {
	comment := blockComment()
	comment.inner = []*span{comment}
	return comment
}

func jsonString() *span {
	pairs := []string{`"`, `\"`, `\`, `\\`}
	for control := range ' ' {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return &span{open: `"`, skip: escaped, close: `"`, escape: replacing(pairs...)}
}

// jq's strings hold code again, between \( and ).
func jq() *Language {
	text, comment := jsonString(), lineComment(`#`)
	comment.skip = `\\(?:\\|\r\n?|\n)` // a backslash continues it on the next line
	parentheses := &span{open: `\(`, close: `\)`}
	parentheses.inner = []*span{text, comment, parentheses}
	text.inner = []*span{{open: `\\\(`, close: `\)`, inner: parentheses.inner}}
	return &Language{inner: []*span{text, comment}}
}

var shellWord = regexp.MustCompile(`^[\w./:@%+=,-]*$`)

// shell leaves a value that has special characters for the shell to take from its
// environment, since a shell never reads what it has expanded as code.
func shell() *Language {
	reference := func(form string) func(name, value string) (string, error) {
		return func(name, value string) (string, error) {
			if shellWord.MatchString(value) {
				return value, nil
			}
			return fmt.Sprintf(form, name), nil
		}
	}
	const skip = escaped + `|[\w$]#`
	bare := reference(`${%s}`)
	substitution := &span{open: `\$?\(`, skip: skip, close: `\)`, escape: bare}
	substitution.inner = []*span{
		{open: `\$'`, skip: escaped, close: `'`, escape: reference(`'"${%s}"$'`)}, {open: `'`, close: `'`, escape: reference(`'"${%s}"'`)},
		{open: `"`, skip: escaped, close: `"`, escape: bare}, {open: `#`, close: endOfLine, escape: bare}, substitution,
	}
	substitution.inner[2].inner = []*span{{open: `\$\(`, skip: skip, close: `\)`, escape: bare, inner: substitution.inner}}
	return &Language{skip: skip, escape: bare, inner: substitution.inner}
}
