package jq

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// gojq's operators are exact on integers, but its mathematical functions turn them
// into floats, which have 53 bits. These overrides keep an integer's digits wherever
// the result is an integer too.
var exactBuiltins = slices.Concat(
	alike("", "if _is_integer then . else BUILTIN | _as_integer end", "floor", "ceil", "round", "trunc", "rint", "nearbyint"),
	[]override{
		{"fabs", "", "if _is_integer then abs else BUILTIN end"},
		{"fmin", "(a; b)", onIntegers("[$a, $b] | min")},
		{"fmax", "(a; b)", onIntegers("[$a, $b] | max")},
		{"fdim", "(a; b)", onIntegers("[$a - $b, 0] | max")},
		{"fmod", "(a; b)", onIntegers("select($b != 0) | $a % $b")},
		{"pow", "(a; b)", onIntegers("_power($a; $b)")},
	},
)

// onIntegers is the body of a function of two numbers that is exact if both are
// integers and exact gives a result.
func onIntegers(exact string) string {
	return "b as $b | a as $a | (select(($a | _is_integer) and ($b | _is_integer)) | " + exact + ") // BUILTIN($a; $b)"
}

var exactFunctions = []gojq.CompilerOption{
	gojq.WithFunction("_is_integer", 0, 0, func(v any, _ []any) any { return isInteger(v) }),
	gojq.WithFunction("_as_integer", 0, 0, asInteger),
	gojq.WithFunction("_power", 2, 2, power),
}

// isInteger reports whether gojq computes with v as an integer.
func isInteger(v any) bool {
	switch v := v.(type) {
	case int, *big.Int:
		return true
	case json.Number:
		return !strings.ContainsAny(string(v), ".eE")
	}
	return false
}

// asInteger turns a whole float into an integer, so that what is computed from it
// is exact. One past 53 bits stays a float, as its last digits mean nothing.
func asInteger(v any, _ []any) any {
	if f, ok := v.(float64); ok && math.Abs(f) <= 1<<53 {
		return int(f)
	}
	return v
}

// power raises an integer to another, or gives null if the result is a fraction or
// has more bits than any float.
func power(_ any, operands []any) any {
	const mostBits = 1024
	base, _ := new(big.Int).SetString(fmt.Sprint(operands[0]), 10)
	exponent, _ := gojq.ToInt(operands[1])
	if base == nil || exponent < 0 || exponent > mostBits/max(base.BitLen()-1, 1) {
		return nil
	}
	if base.Exp(base, big.NewInt(int64(exponent)), nil); base.IsInt64() {
		return int(base.Int64())
	}
	return base
}
