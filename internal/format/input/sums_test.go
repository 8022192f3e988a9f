package input

import (
	"strings"
	"testing"
)

func TestTotalsByTheirShape(t *testing.T) {
	const sales = "Nr;Kunde;Betrag;Menge\n1;Ann;1.234,50;1.000\n2;Bob;19,90;2\n"
	for text, isTotal := range map[string]bool{
		sales + "Gesamtergebnis;;1.254,40;1.002":                 true,
		sales + ";;1.254,40;1.002\n;;;\n":                        true,
		sales + ";Yhteensä;1.254,40;":                            true,
		"id,v\n1,0.1\n2,0.2\nRazem,0.3":                          true,
		"name,city,v\nAnn,Ulm,12.25\nBob,Kiel,-3\nRazem,,9.25":   true,
		"day,v\n2024-01-05,1\n2024-01-06,2\n,3":                  true,
		"id,a,v\n1,x,1\n2,x,2\nSubtotal,,3\n3,x,4\nOverall,,7\n": true,

		sales + "4;;1.254,40;1.002":                false,
		sales + ";;1.254,40;7":                     false,
		sales + ";;1.254,40;1.002\n3;Cy;1,00;1":    false,
		"id,name\n1,a\n2,b\n3,":                    false,
		"name,city,v\nAnn,Ulm,1\nBob,Ulm,2\nCy,,3": false,
		"id,v\n1,0\n2,125\n,125":                   false,
		"id,v\n1,125\n,250\n,375":                  false,
	} {
		got := readStrictly(text, Options{})
		if strings.HasSuffix(got, `"`) != isTotal {
			t.Errorf("%q: got %s", text, got)
		}
		if isTotal && strings.HasPrefix(text, sales) && !strings.HasPrefix(got, `{"Nr":1,"Kunde":"Ann","Betrag":1234.50,"Menge":1000}`) {
			t.Errorf("%q: the totals changed the types: %s", text, got)
		}
	}
}

func TestRowThatTakesTheLineOfTotalsIsData(t *testing.T) {
	const rows = "id,v\n1,1\n2,2\n"
	o, _, err := SurveyStream(strings.NewReader(rows+",3"), Options{Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	for last, isTotal := range map[string]bool{",3": true, "3,3": false} {
		r := NewReader(strings.NewReader(rows+last), o)
		for range 3 {
			_, err = r.Next()
		}
		if (err != nil) != isTotal {
			t.Errorf("%s: got %v", last, err)
		}
	}
}
