package sparkconn

import (
	"math/bits"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/reel/reel/internal/schema"
)

// appendDecimal writes every digit of the scale, without the allocations of math/big.
func appendDecimal(dst []byte, n decimal128.Num, scale int, quoted bool) []byte {
	if quoted {
		return append(appendDecimal(append(dst, '"'), n, scale, false), '"')
	}
	var room [40]byte
	digits := room[:0]
	if n.Sign() < 0 {
		digits, n = append(digits, '-'), n.Negate()
	}
	const split = 1e19 // the upper half of a magnitude is less, as Div64 needs
	high, low := bits.Div64(uint64(n.HighBits()), n.LowBits(), split)
	if high > 0 {
		digits = strconv.AppendUint(digits, high, 10)
		for place := uint64(split / 10); place > max(low, 1); place /= 10 {
			digits = append(digits, '0')
		}
	}
	return schema.AppendDecimal(dst, strconv.AppendUint(digits, low, 10), scale)
}

func dayOf(days int32) time.Time { return time.Unix(int64(days)*24*60*60, 0).UTC() }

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
