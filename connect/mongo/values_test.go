package mongo

import (
	"encoding/json"
	"errors"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// forms has a value of every BSON type, in Extended JSON and as a record has it.
var forms = [][2]string{
	{`"a\"é\n\u0000"`, `"a\"é\n\u0000"`},
	{`-7`, `-7`},
	{`{"$numberLong":"9007199254740993"}`, `9007199254740993`},
	{`0.1`, `0.1`},
	{`1e300`, `1e+300`},
	{`[{"$numberDouble":"NaN"},{"$numberDouble":"Infinity"},{"$numberDouble":"-Infinity"}]`, `["NaN","Infinity","-Infinity"]`},
	{`{"$numberDecimal":"1234567890123456789012345678901.230"}`, `1234567890123456789012345678901.230`},
	{`[{"$numberDecimal":"1E+3"},{"$numberDecimal":"NaN"},{"$numberDecimal":"-Infinity"}]`, `[1E+3,"NaN","-Infinity"]`},
	{`[true,null,{"$undefined":true},[],{}]`, `[true,null,null,[],{}]`},
	{`{"b":{"a.b":1},"":2}`, `{"b":{"a.b":1},"":2}`},
	{`{"$date":"2021-01-01T10:30:00.120+01:00"}`, `"2021-01-01T09:30:00.12Z"`},
	{`{"$date":{"$numberLong":"-1"}}`, `"1969-12-31T23:59:59.999Z"`},
	{`{"$date":{"$numberLong":"253402300800000"}}`, `"10000-01-01T00:00:00Z"`},
	{`{"$oid":"5f0000000102030405060708"}`, `"5f0000000102030405060708"`},
	{`{"$binary":{"base64":"AP8=","subType":"00"}}`, `"AP8="`},
	{`{"$binary":{"base64":"AP8=","subType":"02"}}`, `"AP8="`},
	{`{"$uuid":"00112233-4455-6677-8899-aabbccddeeff"}`, `"00112233-4455-6677-8899-aabbccddeeff"`},
	{`{"$timestamp":{"t":4000000000,"i":2}}`, `{"t":4000000000,"i":2}`},
	{`{"$regularExpression":{"pattern":"^a","options":"i"}}`, `"/^a/i"`},
	{`[{"$code":"f()"},{"$symbol":"s"}]`, `["f()","s"]`},
	{`{"$code":"f(x)","$scope":{"x":1}}`, `{"code":"f(x)","scope":{"x":1}}`},
	{`{"$dbPointer":{"$ref":"a.b","$id":{"$oid":"5f0000000102030405060708"}}}`, `{"$ref":"a.b","$id":"5f0000000102030405060708"}`},
	{`[{"$minKey":1},{"$maxKey":1}]`, `["MinKey","MaxKey"]`},
}

func TestEveryTypeHasItsForm(t *testing.T) {
	for _, form := range forms {
		v, err := parseValue(form[0])
		must(t, err)
		if got, err := (encoder{}).value(nil, v); err != nil || string(got) != form[1] {
			t.Errorf("%s became %s, %v; want %s", form[0], got, err, form[1])
		}
	}
	if _, err := (encoder{}).value(nil, valueOf("\xff")); !errors.Is(err, schema.ErrNotUTF8) {
		t.Errorf("text that is not UTF-8 gave %v", err)
	}
}

// FuzzDocument holds the encoder to the driver's reading of the same bytes.
func FuzzDocument(f *testing.F) {
	for _, form := range forms {
		v, _ := parseValue(`{"v":` + form[0] + `}`)
		f.Add(v.Data)
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		text, err := encoder{}.document(nil, doc, true)
		if err != nil {
			return
		}
		var got map[string]json.RawMessage
		if err := json.Unmarshal(text, &got); err != nil {
			t.Fatalf("%s is not JSON: %v", text, err)
		}
		var want map[string]any
		if bson.Unmarshal(doc, &want) != nil {
			return
		}
		for name, v := range want {
			switch v.(type) {
			case int32, int64, bool, nil:
				if spelt, _ := json.Marshal(v); string(got[name]) != string(spelt) {
					t.Fatalf("%q is %s in %s, want %v", name, got[name], text, v)
				}
			}
		}
		if len(got) != len(want) {
			t.Fatalf("%s has other fields than %v", text, want)
		}
	})
}

// Ledgers hold these spellings: none may change.
func TestPositionsKeepTheirSpellingAndType(t *testing.T) {
	one, two := order{fields: []string{"_id"}}, order{fields: []string{"at", "_id"}}
	for spelt, want := range map[reel.Position]bson.Type{
		`7`: bson.TypeInt32, `9007199254740993`: bson.TypeInt64, `"<é>"`: bson.TypeString, `true`: bson.TypeBoolean,
		`{"$numberDouble":"7.0"}`:                        bson.TypeDouble,
		`{"$numberDecimal":"7.50"}`:                      bson.TypeDecimal128,
		`{"$oid":"5f0000000102030405060708"}`:            bson.TypeObjectID,
		`{"$date":"2021-05-01T00:00:00.25Z"}`:            bson.TypeDateTime,
		`{"$date":{"$numberLong":"-1"}}`:                 bson.TypeDateTime,
		`{"$timestamp":{"t":5,"i":1}}`:                   bson.TypeTimestamp,
		`{"$binary":{"base64":"AP8=","subType":"00"}}`:   bson.TypeBinary,
		`{"b":{"$numberLong":"1"},"a":"x"}`:              bson.TypeEmbeddedDocument,
		`{"$before":7}`:                                  bson.TypeInt32,
		`{"$before":[{"$date":"2021-05-01T00:00:00Z"}]}`: bson.TypeDateTime,
		`[{"$date":"2021-05-01T00:00:00Z"},null]`:        bson.TypeDateTime,
		`["k",{"$numberDouble":"NaN"}]`:                  bson.TypeString,
	} {
		p, err := two.place(spelt)
		must(t, err)
		o := one
		if spelt[0] == '[' || p.before && spelt[len(`{"$before":`)] == '[' {
			o = two
		}
		if again, err := o.position(p); err != nil || again != spelt || bson.Type(p.values[0].Type) != want {
			t.Errorf("%s was read as %v and spelt as %s, %v", spelt, p.values, again, err)
		}
	}
	for _, foreign := range []reel.Position{`[1,2]`, `[]`, `{"$minKey":1}`, `{"$oid":"x"}`} {
		if _, err := one.place(foreign); !errors.Is(err, reel.ErrChanged) {
			t.Errorf("%s gave %v", foreign, err)
		}
	}
}
