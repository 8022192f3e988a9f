package input

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestSurveyFindsTheHeader(t *testing.T) {
	const unclear = -1
	for text, want := range map[string]int64{
		"":                                   0,
		"id,v\n":                             0,
		"Title\n\nid,v\n":                    0,
		"id,v\n1,a":                          1,
		"\n,\nid,v\n\nx,y":                   3,
		"a,b\n1,\"x\"y,\"\np,q,r\n1,2,3\n\"": 1,

		"a,b,c\n\"\n,x\",x,x": 1,

		// Titles.
		"Title\nid,v\n1,a":                                 2,
		"Title\nid,v\nx,\ny,2":                             2,
		"Title\nMore\n\nid,v\nx,y":                         4,
		"Title\nMore\nday,v\n2020-01-01,y":                 3,
		"sep=;\nid;v\nx;y":                                 2,
		"Title,,\nMore,,\n,,\nid,v,w\nx,y,z":               4,
		"Sales, March\nid;v\n1;a":                          2,
		"Sales, March\n\nid,v,w\n1,a,b":                    3,
		"Title\nDate:,2024-01-05\nBy:,me\n\nid,v,w\n1,a,b": 5,
		"Title\nland,2019,2020\nPeru,1,2":                  2,
		"\"Two\nlines\"\nid,v\n1,\"a\nb\"":                 3,

		// Rows that are wider or narrower than their header.
		"name,city,\nAnn,Ulm,vip\nBob,Kiel,new":      1,
		"name,city,,\nAnn,Ulm,vip,x\nBob,Kiel,new,y": 1,
		"id,v\nx,a,extra\ny,b":                       1,
		"id,v\n1,a,extra\n2,b,extra":                 1,
		"id,v\n1,a\n\n2,b,extra":                     1,
		"a,b\nc,d,e\nf,g,h":                          1,
		"a,b\n\nc,d,e\n\nf,g,h":                      1,
		"a,b,c\nx,y\np,q,r\ns,t,u":                   1,
		"name\nAnn\nBob":                             1,
		"name\nSmith, Jo\nAnn":                       1,
		"price\n1,5\n2,5":                            1,

		// A title, or a table's start.
		"Title\nid,v\n":                      unclear,
		"name\nSmith, Jo\nDoe, Jan":          unclear,
		"name,\nAnn,vip\nBob,new":            unclear,
		"a\nb\nc;d\ne;f":                     unclear,
		"name,age,\nAnn,?,vip\nBob,27,x":     unclear,
		"Date:,today\nBy:,me\nid,v,w\n1,2,3": unclear,
		"Date:,today\n\nid,v\n1,2":           unclear,
		"id,v\n1,a\n2,b\n\nx,y,z\n1,2,3":     unclear,

		// No header, and names that only look so.
		"2024-01-05,Bakery,-3.20\n2024-01-06,Salary,900": unclear,
		"Ann;12,50\nBob;3,00":                            unclear,
		"Ann,2019\nBob,2020":                             unclear,
		"5 Jan 2024,Bakery\n6 Jan 2024,Salary":           unclear,
		"land,2019,2020\nPeru,1,2":                       1,
		"land,1/22/20\nPeru,1":                           1,

		// Another delimiter.
		"id|name\n1|Doe, J\n2|Roe, K":        unclear,
		"id|name, first\n1|Doe, J\n2|Roe, K": unclear,
		"\"id\"|\"name\"\n1|\"Doe, J\"":      unclear,
		"id:name\nx:Doe, J\ny:Roe, K":        unclear,
		"id,tags\n1,a|b\n2,c|d":              1,
	} {
		o, err := Survey(strings.NewReader(text), Options{Format: CSV})
		if o.HeaderLine != max(want, 0) || (want == 0) != errors.Is(err, ErrNotYet) || (want == unclear) != errors.Is(err, ErrUnclearHeader) {
			t.Errorf("%q: line %d, %v; want %d", text, o.HeaderLine, err, want)
		}
	}
}

func TestSearchForAColumnEndsInATable(t *testing.T) {
	for text, want := range map[string]string{
		"Title\n":                           ErrNotYet.Error(),
		"id;b;c\nx\t;\"\nx\t\";\"\nx\t\t\"": "1 <nil>",
		"id,400,410\n1,2,3":                 "1 <nil>",
		"Title\nMore\nid,v\nx,y":            "3 <nil>",
		"Sales, March\nid;v\nx;y":           "2 <nil>",
		"Date:,today\nBy:,me\nid,v,w\n":     "3 <nil>",
		"Date:,today,\nBy:,me,\nid,v,w\n":   "3 <nil>",
		"Date:,today\nBy:,me\nid,v\n1,2":    "`header_line: 3` or `header_line: 1`",
		"name,kind\nid,int\nage,int":        "`header_line: 2` or `header_line: 1`",
		"a,b,\n1,x,\n2,id,\n3,y,":           "`header_line: 3` or `header_line: 1`",
		"tags\nred\nid\nblue":               "`header_line: 3` or `header_line: 1`",
		"Title\na,b\n1,x\n3,y":              `line 2: there is no field "ID"`,
		"1,Ann\n2,Bob":                      "`header_line: 0`",
		"id|v\n1|Doe, J":                    "`delimiter: '|'`",
	} {
		if o, err := Survey(strings.NewReader(text), Options{Column: "ID"}); !strings.Contains(fmt.Sprint(o.HeaderLine, err), want) {
			t.Errorf("%q: line %d, %v; want %s", text, o.HeaderLine, err, want)
		}
	}
}

// readStrictly goes on past the faults of single rows, and spells them by their lines and texts.
func readStrictly(text string, o Options) string {
	var out []string
	o.Strict = true
	r, err := open(strings.NewReader(text), o)
	for fault, _ := errors.AsType[*LineError](err); err == nil || fault != nil && fault.Text != nil; {
		var row *Row
		if row, err = r.Next(); err == nil {
			out = append(out, string(row.JSON))
		} else if fault, _ = errors.AsType[*LineError](err); fault != nil && fault.Text != nil {
			out = append(out, fmt.Sprintf("%d%q", fault.Line, fault.Text))
		}
	}
	if !errors.Is(err, io.EOF) {
		out = append(out, err.Error())
	}
	return strings.Join(out, " ")
}

func TestSettingsAndRejects(t *testing.T) {
	for _, c := range []struct {
		options    Options
		text, want string
	}{
		{Options{}, "a,b\n1\n1,\"x\r\ny\",3\n\"p\"q,r\n4,5", `2"1" 3"1,\"x\ny\",3" 5"\"p\"q,r" {"a":4,"b":5}`},
		{Options{}, "{}\n[1]\n{\"a\":\"\xe9\"}\n{} x\n{}", `{} 2"[1]" 3"{\"a\":\"\xe9\"}" 4"{} x" {}`},
		{Options{}, "a,b\n1,2\na,b\n3,4", `{"a":1,"b":2} {"a":3,"b":4}`},
		{Options{}, "a,b\n1,\"x\"y,\"line1\n7,8\nline3\"\n4,5", `2"1,\"x\"y,\"line1\n7,8\nline3\"" {"a":4,"b":5}`},
		{Options{}, "a,b\n\"p\nq\"r,\"\n7,8\n\"\n4,5", `2"\"p\nq\"r,\"\n7,8\n\"" {"a":4,"b":5}`},
		{Options{}, "a\na", `{"a":"a"}`},
		{Options{}, "a;b;c\n1,5;3;0.125\n2;1.500;1", `{"a":1.5,"b":3,"c":0.125} 3"2;1.500;1"`},
		{Options{}, "a;b\n1,500;2", `2"1,500;2"`},
		{Options{}, "name,city,\nAnn,Ulm,vip\nBob,Kiel,\nCy,Jena\nDoe, J,Bonn,", `{"name":"Ann","city":"Ulm","column_3":"vip"} {"name":"Bob","city":"Kiel"} {"name":"Cy","city":"Jena"} 5"Doe, J,Bonn,"`},
		{Options{}, "Buy,Cur.,Sell,Cur.\n1,BTC,2,EUR\nBuy,Cur.,Sell,Cur.", `{"Buy":1,"Cur.":"BTC","Sell":2,"Cur._2":"EUR"}`},
		{Options{Delimiter: "|"}, "id|name\n1|Doe, J\n2|Roe, K", `{"id":1,"name":"Doe, J"} {"id":2,"name":"Roe, K"}`},
		{Options{}, "a,b\n\"1,5\",2", `{"a":"1,5","b":2}`},
		{Options{Decimal: "point"}, "a;b\n1,5;1.5", `{"a":"1,5","b":1.5}`},
		{Options{Decimal: "comma"}, "a;b;c;d;e\n-1,50;1.234;1,5E+3;007,1;1,", `{"a":-1.50,"b":"1.234","c":1.5E+3,"d":"007,1","e":"1,"}`},
		{Options{Thousands: "point"}, "a;b;c;d\n1.234.567,5;1.234;13.04.2020;1234.567", `{"a":1234567.5,"b":1234,"c":"13.04.2020","d":"1234.567"}`},
		{Options{Thousands: "comma"}, "a;b;c\n1,234.5;1,5;0,123", `{"a":1234.5,"b":"1,5","c":"0,123"}`},
		{Options{Thousands: "space", Decimal: "comma"}, "a;b\n1\u202f234,5;1 234", `{"a":1234.5,"b":1234}`},
		{Options{Encoding: "latin1"}, "a\n\x80\xe9", `{"a":"€é"}`},
		{Options{Encoding: "latin1"}, "\ufeffa\né", `{"a":"é"}`},
		{Options{Encoding: "utf-16le"}, "a\x00\n\x001\x00", `{"a":1}`},
		{Options{Encoding: "UTF-8"}, "a\n\xe9", "line 2: this is not UTF-8 text: save the file as UTF-8 (in a spreadsheet, as \"CSV UTF-8\"), or name its encoding, as in `encoding: windows-1252`"},
		{Options{Flags: true}, "a|b\n1|2", "line 1: the header is unclear: a | may part its cells, or be text; say which with --delimiter '|' or --delimiter ','"},
		{Options{Delimiter: "|"}, "a,x|b\n1|2", `{"a,x":1,"b":2}`},
		{Options{Delimiter: "tab"}, "a\n1,5 x", `{"a":"1,5 x"}`},
		{Options{HeaderLine: 3}, "x,\"y\nz,w\na,b\n1,2", `{"a":1,"b":2}`},
	} {
		if got := readStrictly(c.text, c.options); got != c.want || c.options.Check() != nil {
			t.Errorf("%q:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

// FuzzPlaces holds that reading on from the place after any row gives the rest.
func FuzzPlaces(f *testing.F) {
	for _, seed := range []string{"Title\r\n\r\nt;v\r\n1;\"a\n\nb\"\r\n2\n;\n3;c", "{}\n\nx\r{\"a\":1}", "\ufeffa\n1\n\ufeffa\n \n2\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := Survey(strings.NewReader(text), Options{Strict: true})
		if err != nil {
			return
		}
		next := func(r *Reader) (string, bool) {
			row, err := r.Next()
			if err == nil {
				return fmt.Sprint(row.Line, string(row.JSON), r.Place()), true
			}
			fault, ok := errors.AsType[*LineError](err)
			if !ok {
				return err.Error(), false
			}
			return fmt.Sprint(fault.Line, string(fault.Text)), fault.Text != nil
		}
		whole := NewReader(strings.NewReader(text), o)
		for more := true; more; {
			o.Types = whole.Types()
			resumed := NewReader(strings.NewReader(text), o)
			if err := resumed.SkipTo(whole.Place()); err != nil {
				t.Fatal(err)
			}
			var want string
			want, more = next(whole)
			if got, _ := next(resumed); got != want {
				t.Fatalf("resumed with %s, want %s", got, want)
			}
		}
	})
}
