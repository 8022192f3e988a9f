package sqlsink_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// These say whether what a server reads back is the value that was given. They
// share no code with the sink.

// textOf returns a string's text, and any other JSON as it is.
func textOf(value string) string {
	text := value
	_ = json.Unmarshal([]byte(value), &text) // fails for what is not a string
	return text
}

// byMeaning compares the given value's stated meaning, or else its text, with what was read.
func byMeaning(meaning func(text string) string) func(edge, string, columnType) bool {
	return func(v edge, got string, _ columnType) bool {
		return got == textOf(v.json) && v.json[0] == '"' || meaning(v.means) == meaning(got)
	}
}

var decimalNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?$`)

func asNumber(text string) string {
	if text = strings.TrimSpace(text); !decimalNumber.MatchString(text) {
		return strings.NewReplacer("+Inf", "Infinity", "Infinity", "Infinity", "Inf", "Infinity", "true", "1", "false", "0").Replace(text)
	}
	n, _ := new(big.Rat).SetString(text)
	return n.RatString()
}

// sameFloat allows for binary: the float must agree with every digit that was given.
func sameFloat(v edge, got string, _ columnType) bool {
	f, err := strconv.ParseFloat(got, 64)
	stored := new(big.Rat).SetFloat64(f)
	if !decimalNumber.MatchString(v.means) || err != nil || stored == nil || asNumber(v.means) == "0" {
		return asNumber(v.means) == asNumber(got)
	}
	given, _ := new(big.Rat).SetString(v.means)
	lastDigit, _ := new(big.Rat).SetString("1e400")
	for !new(big.Rat).Quo(given, lastDigit).IsInt() {
		lastDigit.Quo(lastDigit, big.NewRat(1e10, 1))
	}
	for next := new(big.Rat); new(big.Rat).Quo(given, next.Mul(lastDigit, big.NewRat(10, 1))).IsInt(); {
		lastDigit.Set(next)
	}
	return stored.Abs(stored.Sub(stored, given)).Cmp(lastDigit) < 0
}

func sameText(v edge, got string, c columnType) bool {
	switch {
	case c.width > 0: // a CHAR is its text filled up with spaces, and no more than that can be told
		return fmt.Sprintf("%-*s", c.width, got) == v.means || strings.TrimRight(got, " ") == v.means
	case v.json[0] != '"' && c.numbers:
		return asNumber(v.means) == asNumber(got)
	}
	return v.means == got
}

func sameBytes(v edge, got string, _ columnType) bool {
	given, err := base64.StdEncoding.DecodeString(v.means)
	return err == nil && v.json[0] == '"' && strings.EqualFold(hex.EncodeToString(given), got)
}

var instant = regexp.MustCompile(`^(?:(\d{4,})-(\d\d)-(\d\d))?(?:[T ]?(-?)(\d+):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?(?:Z|([-+])(\d\d):?(\d\d)?)?( BC)?$`)

// asInstant reads a date, a time of day, or both, as seconds in UTC.
func asInstant(text string) string {
	parts := instant.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return asNumber(text)
	}
	n := func(i int) int { n, _ := strconv.Atoi(parts[i]); return n }
	year := n(1)
	if parts[12] != "" {
		year = 1 - year
	}
	day := time.Date(year, time.Month(n(2)), n(3), 0, 0, 0, 0, time.UTC)
	if parts[1] != "" && (int(day.Month()) != n(2) || day.Day() != n(3) || n(5) > 23) || n(6) > 59 || n(7) > 59 {
		return text
	}
	offset := 3600*n(10) + 60*n(11)
	if parts[9] == "-" {
		offset = -offset
	}
	return fmt.Sprint(parts[4], day.Unix()+int64(3600*n(5)+60*n(6)+n(7)-offset), ".", strings.TrimRight(parts[8], "0"))
}

// asDocument sorts an object's fields, and keeps those that repeat a name.
func asDocument(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var read func() string
	read = func() string {
		token, err := decoder.Token()
		if number, ok := token.(json.Number); ok {
			return asNumber(string(number))
		}
		opening, ok := token.(json.Delim)
		if !ok {
			return fmt.Sprintf("%#v %v", token, err)
		}
		var parts []string
		for decoder.More() {
			if parts = append(parts, read()); opening == '{' {
				parts[len(parts)-1] += ":" + read()
			}
		}
		if _, _ = decoder.Token(); opening == '{' {
			slices.Sort(parts)
		}
		return fmt.Sprint(opening, parts)
	}
	return read()
}

func sameDocument(v edge, got string, _ columnType) bool {
	return asDocument(v.json) == asDocument(got)
}

func verbatim(text string) string { return text }

func asNumbers(text string) string {
	numbers := strings.Fields(text)
	for i := range numbers {
		numbers[i] = asNumber(numbers[i])
	}
	return strings.Join(numbers, " ")
}
