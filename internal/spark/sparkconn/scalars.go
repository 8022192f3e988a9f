package sparkconn

import (
	"encoding/base64"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/go-json-experiment/json/jsontext"
)

var errNotUTF8 = errors.New("the text is not valid UTF-8: cast it to binary, or mend it with make_valid_utf8")

func appendString[Text string | []byte](dst []byte, text Text) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return dst, errNotUTF8
	}
	return dst, nil
}

func appendBytes(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

func appendFloat(dst []byte, f float64, size int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	return jsontext.AppendFloat(dst, f, size)
}

// appendDecimal writes every digit of the scale, without the allocations of math/big.
func appendDecimal(dst []byte, n decimal128.Num, scale int, quoted bool) []byte {
	if quoted {
		return append(appendDecimal(append(dst, '"'), n, scale, false), '"')
	}
	if n.Sign() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	var room [40]byte
	digits := room[:0]
	const split, splitDigits = 1e19, 19 // the upper half of a magnitude is less, as Div64 needs
	high, low := bits.Div64(uint64(n.HighBits()), n.LowBits(), split)
	if high == 0 {
		digits = strconv.AppendUint(digits, low, 10)
	} else {
		digits = appendPadded(strconv.AppendUint(digits, high, 10), low, splitDigits)
	}
	whole := len(digits) - scale
	switch {
	case scale <= 0 && n.Sign() == 0:
		return append(dst, '0')
	case scale <= 0:
		return appendZeros(append(dst, digits...), -scale)
	case whole <= 0:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
	return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

func appendPadded(dst []byte, n uint64, width int) []byte {
	var room [20]byte
	digits := strconv.AppendUint(room[:0], n, 10)
	return append(appendZeros(dst, width-len(digits)), digits...)
}

func dayOf(days int32) time.Time { return time.Unix(int64(days)*24*60*60, 0).UTC() }

const timeOfDay = "15:04:05.999999999"

func appendTime(dst []byte, t time.Time, layout string) []byte {
	return append(t.AppendFormat(append(dst, '"'), layout), '"')
}

// appendTimestamp takes a time in UTC. It cuts the Z off RFC 3339, which package
// time writes much faster than any other layout.
func appendTimestamp(dst []byte, t time.Time, zoned bool) []byte {
	dst = appendTime(dst, t, time.RFC3339Nano)
	if !zoned {
		dst = append(dst[:len(dst)-len(`Z"`)], '"')
	}
	return dst
}

// appendInterval writes ISO 8601, with a sign on each part: "P1Y2M", "PT-36H-0.5S".
// A second has perSecond ticks.
func appendInterval(dst []byte, months, days, ticks, perSecond int64) []byte {
	part := func(dst []byte, n int64, unit byte) []byte {
		if n == 0 {
			return dst
		}
		return append(strconv.AppendInt(dst, n, 10), unit)
	}
	dst = part(part(part(append(dst, `"P`...), months/12, 'Y'), months%12, 'M'), days, 'D')
	if ticks == 0 && (months != 0 || days != 0) {
		return append(dst, '"')
	}
	minutes, rest := ticks/(60*perSecond), ticks%(60*perSecond)
	dst = part(part(append(dst, 'T'), minutes/60, 'H'), minutes%60, 'M')
	if rest != 0 || minutes == 0 {
		// At most eleven digits, which a float gives back exactly.
		dst = append(strconv.AppendFloat(dst, float64(rest)/float64(perSecond), 'f', -1, 64), 'S')
	}
	return append(dst, '"')
}
