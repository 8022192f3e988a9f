package sqlsource

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/reel/reel/internal/sql/sqlvars"
)

// A Syntax tells a server's code from its text. Each string is a regular expression.
type Syntax struct {
	// Comment and Literal match a whole comment, and a whole string or quoted name.
	Comment, Literal string
	// Parameter matches a placeholder.
	Parameter string
	// Nesting is true if comments nest and $tag$ quotes text, which no pattern can match.
	Nesting bool
	// Vars writes the values of variables.
	Vars *sqlvars.Dialect
}

// A token is a word, a literal, a sign, or a pair of parentheses with what they hold.
type token struct {
	text       string // in lower case; "(" for parentheses
	start, end int
	inner      []token
}

const deepestNesting = 200

var (
	word      = regexp.MustCompile(`^[\w\x{80}-\x{10ffff}][\w$\x{80}-\x{10ffff}]*`)
	dollarTag = regexp.MustCompile(`^\$(?:[\pL_][\pL\d_]*)?\$`)
)

// tokens splits SQL, leaving out white space and comments.
func (s Syntax) tokens(sql string) ([]token, error) {
	at := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?s:` + pattern + `)`) }
	blank, literal, parameter := at(`\s+|`+s.Comment), at(s.Literal), at(s.Parameter)
	open := []token{{}}
	for start, n := 0, 0; start < len(sql); start += n {
		rest := sql[start:]
		if n = s.nestedComment(rest); n == 0 {
			n = len(blank.FindString(rest))
		}
		if n > 0 {
			continue
		}
		if tag := dollarTag.FindString(rest); s.Nesting && tag != "" && strings.Contains(rest[len(tag):], tag) {
			n = strings.Index(rest[len(tag):], tag) + 2*len(tag)
		} else if n = len(literal.FindString(rest)); n == 0 {
			if found := parameter.FindString(rest); found != "" {
				return nil, fmt.Errorf("it has the parameter %s: write the value in its place, or :name for one of vars; reel adds the condition on the cursor itself", found)
			} else if strings.HasPrefix(rest, "/*") || strings.ContainsAny(rest[:1], `'"`) {
				return nil, fmt.Errorf("a quote or comment on its line %d is never closed", 1+strings.Count(sql[:start], "\n"))
			}
			n = max(1, len(word.FindString(rest)))
		}
		t := token{text: strings.ToLower(rest[:n]), start: start, end: start + n}
		switch {
		case t.text == "(" && len(open) > deepestNesting:
			return nil, fmt.Errorf("its parentheses are more than %d deep: put part of it in a view", deepestNesting)
		case t.text == "(":
			open = append(open, t)
			continue
		case t.text == ")" && len(open) == 1:
			return nil, errors.New("it has a ) without a (")
		case t.text == ")":
			t, open = open[len(open)-1], open[:len(open)-1]
			t.end = start + 1
		}
		open[len(open)-1].inner = append(open[len(open)-1].inner, t)
	}
	if len(open) > 1 {
		return nil, errors.New("it has a ( without a )")
	}
	return open[0].inner, nil
}

// nestedComment returns the length of the /* comment */ that text starts with, or 0.
func (s Syntax) nestedComment(text string) int {
	if !s.Nesting || !strings.HasPrefix(text, "/*") {
		return 0
	}
	for i, depth := 0, 0; i+2 <= len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			i, depth = i+1, depth+1
		case "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}
