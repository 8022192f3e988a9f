package sqlvars

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
)

func TestBind(t *testing.T) {
	vars := map[string]any{"n": json.Number("-1.50"), "s": `a'\`, "w": "word", "city": "Köln", "none": nil, "yes": true, "ids": []int{1, 2},
		"doc": map[string]any{"a": "<"}, "empty": []any{}, "nul": "a\x00", "nan": math.NaN(), "at": time.Unix(0, 0).UTC()}
	for _, c := range []struct {
		dialect     *Dialect
		query, want string
	}{
		{Postgres, `1-:n, :s::text, :none, :yes, :at`, `1- (-1.50) , E'a\x27\x5c' ::text, null , true , E'1970-01-01T00:00:00Z'`},
		{Postgres, `x::n, ':n', E'\':n', ":n", $q$ :n $q$, /* /* */ :n */ a[1:n], a[:n], a[i :n], a[f(1) :n], f(a := 1) -- :n`, ""},
		{Postgres, `a[(:n)], a[1: :n], ARRAY[[:n], [:ids]]`, `a[( (-1.50) )], a[1: (-1.50) ], ARRAY[[ (-1.50) ], [ 1, 2 ]]`},
		{Postgres, `x IN /**/ (0, :ids) AND x IN (a[1:n])`, `x IN /**/ (0, 1, 2 ) AND x IN (a[1:n])`},
		{MySQL, `:s, :w, @a := '\':n', ":n", ` + "`:n` # :n", `_utf8mb4 X'61275c' , _utf8mb4 X'776f7264' , @a := '\':n', ":n", ` + "`:n` # :n"},
		{MySQL, ":w -- \r:s\n, :w", `'word' -- :s , 'word'`},
		{SQLite, ":w -- \r:s\n, :w", `'word' -- :s , 'word'`},
		{Postgres, `:city`, `E'Köln'`},
		{Postgres, `'\', :city`, `'\', E'\x4bö\x6c\x6e'`},
		{SQLite, `:s, [:n], :doc, x IN (SELECT :ids)`, `'a''\' , [:n], '{"a":"<"}' , x IN (SELECT '[1,2]' )`},
		{Spark, `:s, a[:n], CAST(x AS struct<a:n>), r'\', :w`, `CAST(X'61275c' AS STRING) , a[ (-1.50) ], CAST(x AS struct<a:n>), r'\', 'word'`},
		{CQL, `a = :n AND b = :s AND c IN (:ids) // :n`, `a = -1.50 AND b = 'a''\' AND c IN ( 1, 2 ) // :n`},
		{SQLite, `:other`, `query: :other is not among the vars, which are at, city, doc, empty, ids, n, nan, none, nul, s, w, yes`},
		{SQLite, `x IN (:empty)`, `query: :empty is an empty list, which a query cannot hold: give it a value`},
		{SQLite, `:nul`, `query: :nul must be UTF-8 text without a NUL character`},
		{SQLite, `:nan`, `query: :nan is no value that JSON has: json: unsupported value: NaN`},
	} {
		got, _, err := c.dialect.BindAll("query", c.query, nil, vars)
		if err != nil {
			got = err.Error()
		}
		if c.want == "" {
			c.want = c.query
		}
		if got = strings.Join(strings.Fields(got), " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.query, got, c.want)
		}
		if got, _, err := c.dialect.BindAll("query", c.query, nil, nil); got != c.query || err != nil {
			t.Errorf("without vars, %s became %s, %v", c.query, got, err)
		}
	}
}
