package input

import (
	"bytes"
	"slices"
)

var thousandsMarks = map[string][]string{
	"point": {"."}, "comma": {","}, "space": {" ", "\u00a0", "\u202f"}, "apostrophe": {"'", "’"},
}

var groupMarks = slices.Concat(thousandsMarks["point"], thousandsMarks["comma"], thousandsMarks["space"], thousandsMarks["apostrophe"])

// A notation is a way to write numbers.
type notation struct {
	decimal byte
	// thousands are the marks that a setting names, which need no other evidence.
	thousands []string
}

var commaNotation = notation{decimal: ','}

func notationOf(o Options) notation {
	n := notation{decimal: '.', thousands: thousandsMarks[o.Thousands]}
	if o.Decimal == "comma" || o.Thousands == "point" {
		n.decimal = ','
	}
	return n
}

// traits are what a number's spelling has besides digits.
type traits byte

const (
	hasFraction traits = 1 << iota
	hasMinus
	hasPlus
	// hasGroups is for groups parted by a point or a comma, and hasSpaces by any other mark.
	hasGroups
	hasSpaces

	// Without a fraction, these are also found in codes and phone numbers.
	unsure = hasPlus | hasGroups | hasSpaces
)

// respell appends text as JSON spells it, with all its digits, if it is a number.
// A leading zero makes it none.
func (n notation) respell(dst, text []byte) (_ []byte, has traits, ok bool) {
	start := len(dst)
	if rest, found := cutSign(text, "-", "−"); found {
		dst, text, has = append(dst, '-'), rest, hasMinus
	} else if rest, found := cutSign(text, "+"); found {
		text, has = rest, hasPlus
	}
	lead, rest := cutDigits(text)
	dst = append(dst, lead...)
	for _, mark := range groupMarks {
		if len(rest) == 0 || len(lead) == 0 || len(lead) > 3 || lead[0] == '0' {
			break
		}
		ungrouped := len(rest)
		for mark[0] != n.decimal && bytes.HasPrefix(rest, []byte(mark)) {
			group, after := cutDigits(rest[len(mark):])
			if len(group) != 3 {
				break
			}
			dst, rest = append(dst, group...), after
		}
		switch {
		case len(rest) == ungrouped:
			continue
		case slices.Contains(n.thousands, mark):
		case mark == "." || mark == ",":
			has |= hasGroups
		default:
			has |= hasSpaces
		}
		break
	}
	switch {
	case len(rest) > 0 && rest[0] == n.decimal:
		if len(lead) == 0 {
			dst = append(dst, '0')
		}
		dst, rest, has = append(dst, '.'), rest[1:], has|hasFraction
	case len(lead) == 0, len(rest) > 0 && rest[0] != 'e' && rest[0] != 'E':
		return dst, 0, false
	}
	dst = append(dst, rest...)
	return dst, has, isNumber(dst[start:])
}

func cutSign(text []byte, signs ...string) ([]byte, bool) {
	for _, sign := range signs {
		if rest, found := bytes.CutPrefix(text, []byte(sign)); found {
			return rest, true
		}
	}
	return text, false
}

// isNumber reports whether text is spelled as a JSON number.
func isNumber(text []byte) bool {
	if len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	whole, rest := cutDigits(text)
	if len(whole) == 0 || len(whole) > 1 && whole[0] == '0' {
		return false
	}
	digits := whole
	if len(rest) > 0 && rest[0] == '.' {
		digits, rest = cutDigits(rest[1:])
	}
	if len(digits) > 0 && len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		digits, rest = cutDigits(rest)
	}
	return len(digits) > 0 && len(rest) == 0
}

func cutDigits(text []byte) (digits, rest []byte) {
	for i, c := range text {
		if c-'0' > 9 {
			return text[:i], text[i:]
		}
	}
	return text, nil
}

var nullWords = []string{"n/a", "na", "#n/a", "<na>", "n.a.", "null", "(null)", `\N`, "nil", "none", "nan", "-", "--", "–", "—"}

// meansNull reports whether a cell says that there is no value, where text would be out of place.
func meansNull(text []byte) bool {
	return len(text) == 0 || slices.ContainsFunc(nullWords, func(word string) bool {
		return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
	})
}
