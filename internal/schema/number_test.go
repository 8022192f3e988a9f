package schema

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNearFloatAgreesWithPrinting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		text := fmt.Appendf(nil, "%de-%d", 1+random.Int64N(int64(math.Pow10(6+random.IntN(12)))), random.IntN(25))
		n, _ := parseNumber(text)
		for _, bits := range []int{32, 64} {
			if n.isNearFloat(bits) && !n.printsAs(text, bits, n.end-n.first) {
				t.Fatalf("no float of %d bits prints as %s", bits, text)
			}
		}
		text = strconv.AppendFloat(text[:0], random.Float64()*1000, 'g', -1, 64)
		if !SpellsFloat(text) {
			t.Fatalf("%s is not taken for a float", text)
		}
	}
}
