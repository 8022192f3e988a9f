package schema

import (
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
)

func TestAGlancePassesOnlyWhatAColumnHolds(t *testing.T) {
	values := strings.Fields(`0 -0 7 -7 99 127 128 -129 2147483648 123456789012345 9007199254740993 9223372036854775808 1e3 1.5e3 7.0 7.00 1.5 1.50 -1.25
		0.5 -0.5 0.0 0.00 -0.00 0.125 0.0001 0.00001 999999.99 1000000.25 1234567890123.25 0.12345678901234567 true false {} [1]
		"" "-" "7" "007" "-7" "+7" "1.50" "1." "1,50" "abc" "abcd" "true" "NaN" "AP8=" "2021-01-31" "123E4567-E89B-12D3-A456-426614174000"`)
	for _, moment := range strings.Fields(`2021-01-31T09:30:00 2021-01-31T09:30:00. 2021-01-31T09:30:00.5 2021-01-31T09:30:00.50 2021-01-31T09:30:00,5
		2021-01-31T09:30:00.123456 2021-01-31T09:30:00.1234567 2021-01-31t09:30:00 2021-02-30T09:30:00 2021-31-01T09:30:00 0000-01-01T00:00:00
		2021-01-31T24:00:00 2016-12-31T23:59:60 2021-01-31T09:60:00 2021/01/31T09:30:00 +021-01-31T09:30:00`) {
		values = append(values, `"`+moment+`"`, `"`+moment+`Z"`, `"`+moment+`z"`, `"`+moment+`+01:00"`)
	}
	var parsed []*jsonrow.Value
	for _, text := range values {
		parsed = append(parsed, valueOf(t, text))
	}
	passed := map[string]int{}
	for _, room := range []Room{roomy, cramped, {Unsized: true, Numeric: "NUMERIC", SecondPlaces: 9}} {
		for _, typeName := range strings.Fields(`integer integer(8) integer(32) decimal decimal(8,2) decimal(5,0) decimal(30,4) numeric float boolean
			text text(3) bytes json array(integer) time timestamp timestamp(0) timestamptz timestamptz(9) uuid`) {
			column := room.numeric()
			if typeName != "numeric" {
				column = *columnOf(t, typeName)
			}
			convert := Exact(&column)
			for flags := range 1 << 5 {
				c := Evolving{Column: column, Respelled: flags&1 != 0, Padded: flags&2 != 0 && column.Precision > 0, Long: flags&4 != 0, Peculiar: flags&8 != 0}
				c.Key = flags >> 4
				for _, given := range []*reel.Column{nil, &column, {Type: reel.TypeInteger}, {Type: reel.TypeText}} {
					glance := room.Glance(&c, given)
					for _, v := range parsed {
						if !glance.Passes(v) {
							continue
						}
						passed[typeName]++
						if _, err := convert(nil, v); !room.Holds(&c, v, given) && (!glance.times || !Fails(err)) {
							t.Fatalf("%s passes %s %+v where decimals have %d digits, given %v", v.Raw, typeName, c, room.Digits, given)
						}
					}
				}
			}
			if passed[typeName] == 0 {
				t.Errorf("nothing passes %s", typeName)
			}
		}
	}
}
