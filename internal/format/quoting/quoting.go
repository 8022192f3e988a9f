// Package quoting puts the values of variables into programs and queries, so that
// one which stands between quotes, or in a comment, cannot get out of them.
package quoting

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Language is the outermost span of a program.
type Language = span

// A span is a stretch of a program that has its own rules: code, a literal or a comment.
type span struct {
	// open and close are patterns without groups. skip matches what is passed over
	// whole, such as an escaped quote.
	open, skip, close string
	// tagged is true if only the very text that opened the span closes it.
	tagged bool
	inner  []*span
	// escape spells a value for the span. It is nil in code, where a value is code too.
	escape func(name, value string) (string, error)

	compile sync.Once
	marks   *regexp.Regexp
}

// next finds the first mark in text: which is an index of inner, or else skip or close.
func (s *span) next(text string) (which, from, until int, found bool) {
	s.compile.Do(func() {
		var groups []string
		for _, inner := range s.inner {
			groups = append(groups, inner.open)
		}
		for _, pattern := range []string{s.skip, s.close} {
			if pattern == "" {
				pattern = `[^\s\S]` // nothing
			}
			groups = append(groups, pattern)
		}
		s.marks = regexp.MustCompile("(?s)(" + strings.Join(groups, ")|(") + ")")
	})
	match := s.marks.FindStringSubmatchIndex(text)
	if match == nil {
		return 0, 0, 0, false
	}
	return slices.IndexFunc(match[2:], func(at int) bool { return at >= 0 }) / 2, match[0], match[1], true
}

// Code returns text with a quote in the place of each byte of its literals and quoted
// names, and a space in the place of each byte of its comments.
func Code(l *Language, text string) string {
	code, p := []byte(text), Start(l)
	for at := 0; at < len(text); {
		before := p.open
		n := p.pass(text[at:])
		if len(before) > 1 {
			hide(code[at:at+n], before[1])
		} else if len(p.open) > 1 {
			hide(code[at+n-len(p.open[1].opening):at+n], p.open[1])
		}
		at += n
	}
	return string(code)
}

func hide(text []byte, within openSpan) {
	filler := byte('\'')
	if within.close == endOfLine || within.close == `\*/` {
		filler = ' '
	}
	for i := range text {
		text[i] = filler
	}
}

// A Program is being put together from its text and the values of its variables.
type Program struct {
	text strings.Builder
	open []openSpan // outermost first
	// escaping is true if the text ends in a backslash that waits for its character.
	escaping bool
}

type openSpan struct {
	*span
	opening string
}

// Start returns an empty program. With no language it is plain text, which takes values as they are.
func Start(l *Language) *Program {
	if l == nil {
		l = plainText
	}
	return &Program{open: []openSpan{{span: l}}}
}

var plainText = &Language{escape: replacing()}

func (p *Program) String() string { return p.text.String() }

func (p *Program) top() openSpan { return p.open[len(p.open)-1] }

// Add appends text as it was written.
func (p *Program) Add(text string) {
	p.text.WriteString(text)
	for p.escaping = false; text != ""; {
		text = text[p.pass(text):]
	}
}

// pass follows text to the end of its first mark, and returns how far that is.
func (p *Program) pass(text string) int {
	top := p.top()
	which, from, until, found := top.next(text)
	switch mark := text[from:until]; {
	case !found:
		return len(text)
	case which < len(top.inner):
		p.open = append(p.open, openSpan{top.inner[which], mark})
	case which == len(top.inner):
		p.escaping = mark == `\`
	case top.tagged && mark != top.opening:
		return from + 1
	default:
		p.open = p.open[:len(p.open)-1]
	}
	return until
}

// Insert appends a variable's value. Its errors name the variable, and never the value.
func (p *Program) Insert(name, value string) (err error) {
	switch escape := p.top().escape; {
	case p.escaping:
		err = errors.New(`follows a backslash, which would escape its first character: write \\ for a backslash`)
	case escape == nil:
		err = p.addCode(value)
	default:
		value, err = escape(name, value)
		p.text.WriteString(value)
	}
	if err != nil {
		return fmt.Errorf("${%s} %w", name, err)
	}
	return nil
}

// addCode adds code that leaves the meaning of the text around it alone.
func (p *Program) addCode(code string) error {
	if text := p.String(); text != "" && code != "" && slices.Contains([]string{"--", "/*"}, text[len(text)-1:]+code[:1]) {
		p.Add(" ") // or 1-${N} would become a comment
	}
	depth, around := len(p.open), p.top()
	if p.Add(code); len(p.open) > depth && p.top().close == endOfLine {
		p.Add("\n")
	}
	if len(p.open) != depth || p.top() != around {
		return errors.New("stands outside quotes, where it is code, and its quotes or comments do not pair up: put it between quotes if it is text")
	}
	return nil
}
