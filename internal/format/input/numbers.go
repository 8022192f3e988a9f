package input

import "bytes"

var thousandsMarks = map[string][]string{
	"point": {"."}, "comma": {","}, "space": {" ", "\u00a0", "\u202f"}, "apostrophe": {"'", "’"},
}

// marks are those within an input's numbers. With the zero marks, no option names any.
type marks struct {
	decimal   byte
	thousands []string
}

func marksOf(o Options) marks {
	m := marks{thousands: thousandsMarks[o.Thousands]}
	if o.Decimal == "comma" || o.Thousands == "point" {
		m.decimal = ','
	} else if o.Decimal != "" || o.Thousands != "" {
		m.decimal = '.'
	}
	return m
}

// respell appends text as JSON would spell it. What it appends for other text is no number.
func (m marks) respell(dst, text []byte) []byte {
	lead, rest := cutDigits(bytes.TrimPrefix(text, []byte("-")))
	if len(lead) == 0 {
		return dst
	}
	dst = append(dst, text[:len(text)-len(rest)]...)
	for _, mark := range m.thousands {
		for len(lead) <= 3 && bytes.HasPrefix(rest, []byte(mark)) {
			group, after := cutDigits(rest[len(mark):])
			if len(group) != 3 {
				break
			}
			dst, rest = append(dst, group...), after
		}
	}
	switch {
	case len(rest) > 0 && rest[0] == m.decimal:
		dst, rest = append(dst, '.'), rest[1:]
	case len(rest) > 0 && rest[0] == '.':
		return append(dst, '?')
	}
	return append(dst, rest...)
}

// isNumber reports whether text is spelled as a JSON number.
func isNumber(text []byte) bool {
	whole, rest := cutDigits(bytes.TrimPrefix(text, []byte("-")))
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
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

// hasNumberComma recognises 1,5 and 1,500.25.
func hasNumberComma(text []byte) bool {
	return len(text) > 1 && text[0] <= '9' && bytes.IndexByte(text, ',') > 0 && len(bytes.Trim(text, "-0123456789,.")) == 0
}
