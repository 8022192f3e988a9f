package jsonrow

import "testing"

func TestValuesAreComparedByMeaning(t *testing.T) {
	t.Parallel()
	groups := [][]string{
		{`19.90`, `19.9`, `1.99e1`, `1990E-2`, `0.199e+2`}, {`-19.9`}, {`199`}, {`1.99`}, {`"19.9"`}, {`"19.90"`},
		{`0`, `-0.0`, `0e5`}, {`100`, `1e2`, `100.00`}, {`0.0000001`, `1e-07`}, {`1e99999999999`}, {`1e99999999998`},
		{`9007199254740993`}, {`9007199254740992`, `9007199254740992.0`},
		{`"é/"`, `"\u00e9\/"`}, {`true`}, {`false`}, {`null`}, {`""`}, {`[]`, `[ ]`}, {`{}`}, {`[[]]`},
		{`[1,2]`, `[1.0, 2]`}, {`[2,1]`}, {`{"a":1,"b":["é"]}`, `{"b": ["\u00e9"], "a": 1.0}`}, {`{"b":1,"a":["é"]}`},
	}
	var c Comparer
	for i, group := range groups {
		for j, others := range groups {
			for _, a := range group {
				for _, b := range others {
					pair, err := new(Parser).Array([]byte("[" + a + "," + b + "]"))
					if err != nil || c.Equal(&pair[0].Value, &pair[1].Value) != (i == j) || (c.Digest([]byte(a)) == c.Digest([]byte(b))) != (i == j) {
						t.Errorf("%s and %s: want equal to be %t (%v)", a, b, i == j, err)
					}
				}
			}
		}
	}
}
