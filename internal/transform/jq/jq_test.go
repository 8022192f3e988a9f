package jq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
)

func apply(ctx context.Context, t *testing.T, program string, records ...reel.Record) ([]reel.Record, error) {
	t.Helper()
	p, err := Compile(program, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var out reel.Batch
	err = p.Apply(ctx, &reel.Batch{Records: records}, &out)
	return out.Records, err
}

func TestOutputs(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, c := range []struct{ program, in, want string }{
		{`select(.z > 0)`, `{"z": 19.90, "a": "\u00e9"}`, `{"z": 19.90, "a": "\u00e9"}`},
		{`select(.z < 0)`, `{"z":1}`, ``},
		{`.n = 1 | .b = 2`, `{"z":19.90,"a":18446744073709551615}`, `{"z":19.90,"a":18446744073709551615,"b":2,"n":1}`},
		{`., del(.a), .`, `{"z":1,"a":2}`, `{"z":1,"a":2} {"z":1} {"z":1,"a":2}`},
		{`.a |= . + 1`, `{"a":1,"a":99999999999999999999}`, `{"a":100000000000000000000}`},
		{`.[]`, ` [null,true,false,"a\n\"",{"b":[],"a":{}},-1e-7] `, `null true false "a\n\"" {"a":{},"b":[]} -1e-7`},
		{`. / 2`, `5`, `2.5`},
		{`[floor, ceil, round, trunc, rint, nearbyint, (-. | fabs)] | unique[]`, `9007199254740993`, `9007199254740993`},
		{`fmin(.; . + 1), fmax(.; . - 1), fdim(.; 0), fmod(.; 10), fmod(.; 0)`, `9007199254740993`, `9007199254740993 9007199254740993 9007199254740993 3 null`},
		{`pow(3; 40), pow(10; 18) + 1, pow(2; -1), pow(4; 0.5), pow(2; 5000) == infinite`, `0`, `12157665459056928801 1000000000000000001 0.5 2 true`},
		{`floor * 1000000007, ceil, (-. | round), (1e300 | floor)`, `123456789012.5`, `123456789876197523084 123456789013 -123456789013 1e+300`},
		{`1, halt, 2`, `{}`, `1`},
		{`[$ENV.SECRET, env.SECRET]`, `{}`, `[null,null]`},
	} {
		out, err := apply(t.Context(), t, c.program, reel.Record{Value: []byte(c.in)})
		var got []string
		for _, r := range out {
			got = append(got, string(r.Value))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s over %s = %q, %v; want %s", c.program, c.in, got, err, c.want)
		}
	}
}

func TestAllButTheValueCarriesOver(t *testing.T) {
	record := reel.Record{Key: []byte("k"), Value: []byte(`{"a":1}`), Time: time.Unix(5, 0),
		Headers: []reel.Header{{Key: "h", Value: []byte("v")}}, Partition: "p/1", Offset: 7}
	tombstone, want := record, record
	tombstone.Value, want.Value = nil, []byte("1")
	got, err := apply(t.Context(), t, ".a", record, tombstone)
	if err != nil || !reflect.DeepEqual(got, []reel.Record{want, tombstone}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRejects(t *testing.T) {
	for _, c := range []struct{ program, in, want string }{
		{`.`, `{"a":`, "not JSON"},
		{`.`, `{"a":1,}`, "not JSON"},
		{`.`, `[1,]`, "not JSON"},
		{`.`, `{1:2}`, "not JSON"},
		{`.`, "\"\xff\"", "not JSON"},
		{`.`, ``, "empty"},
		{`.`, `1 2`, "more text"},
		{`.`, strings.Repeat("[", 20_000), "limit of 10000 levels"},
		{`1, error(.)`, `{"a":"first"}`, "first"},
		{`repeat(1)`, `1`, "for each output"},
		{`reduce range(60) as $i ("x" * 1000; [., .])`, `1`, "64 MiB"},
		{`reduce range(10000) as $i ([]; [.])`, `1`, "nested"},
		{`.[3e8] = 1`, `[]`, "an array would grow"},
		{`.a[.n] |= 1`, `{"n":300000000}`, "an array would grow"},
		{`def set(p): p += 1; set(.a[.n])`, `{"n":300000000}`, "an array would grow"},
		{`setpath(.path; 1)`, `{"path":["a",1e7,1e7,1e7]}`, "an array would grow"},
		{`pick(.[3e8])`, `[]`, "an array would grow"},
		{`fromstream([[3e8], 1])`, `1`, "an array would grow"},
		{`[[range(1e4)], (range(1e4) | [])] | transpose`, `1`, "an array would grow"},
		{`[range(1e4)] | join("x" * 1e6)`, `1`, "spelled out"},
		{`("x" * 1e6) as $x | [range(1e4) | $x] | add`, `1`, "spelled out"},
		{`reduce range(60) as $i ("x" * 1000; [., .]) | "\(.)"`, `1`, "spelled out"},
		{`"x" * 1e9`, `1`, "repeat a string"},
		{`"\([1e9 * .a])"`, `{"a":"x"}`, "repeat a string"},
		{`.a *= .n`, `{"a":"x","n":1000000000}`, "repeat a string"},
	} {
		out, err := apply(t.Context(), t, `if . == {ok: 1} then . else (`+c.program+`) end`,
			reel.Record{Value: []byte(c.in)}, reel.Record{Value: []byte(`{"ok":1}`)})
		var rejects reel.Rejects
		if !errors.As(err, &rejects) || len(rejects) != 1 || rejects[0].Index != 0 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s over %.20q: %v; want a reject with %q", c.program, c.in, err, c.want)
		}
		if len(out) != 1 || string(out[0].Value) != `{"ok":1}` {
			t.Errorf("%s over %.20q: %d outputs, want just the good record", c.program, c.in, len(out))
		}
	}
}

func TestOrderAcrossWorkers(t *testing.T) {
	records := make([]reel.Record, 5000)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, `{"n":%d}`, i)
	}
	out, err := apply(t.Context(), t, `if .n == 4999 then error else .n * 2, .n * 2 + 1 end`, records...)
	var rejects reel.Rejects
	if !errors.As(err, &rejects) || rejects[0].Index != 4999 || len(out) != 9998 {
		t.Fatalf("%d outputs, %v", len(out), err)
	}
	for i, r := range out {
		if string(r.Value) != strconv.Itoa(i) {
			t.Fatalf("output %d is %s", i, r.Value)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := apply(ctx, t, `until(false; .)`, reel.Record{Value: []byte("1")}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestProgramThatNeverEndsStopsTheRun(t *testing.T) {
	defer func(usual time.Duration) { recordTime = usual }(recordTime)
	recordTime = 500 * time.Millisecond
	_, err := apply(t.Context(), t, `try until(. == 0; . - 1)`, reel.Record{Value: []byte("3")}, reel.Record{Value: []byte("-1")})
	if !reel.IsPermanent(err) || errors.As(err, new(reel.Rejects)) || !strings.Contains(err.Error(), "has not ended after the limit of 500ms on record 2") {
		t.Errorf("got %v", err)
	}
}

// Within the limits, a guard or an override changes nothing of what gojq gives.
func TestOverridesAgreeWithTheBuiltins(t *testing.T) {
	const input = `{"a":[5,1.5],"b":[[6,7],[8]],"k":"n","n":2,"s":["x","y'<"]}`
	for _, program := range []string{
		`.a[3] = 1`, `.a[.n] = (1, 2)`, `(.a[-1], .b[1:]) |= [0]`, `.[.k] += 1`, `.a[1:] = [3, 4]`, `.x[1].y //= 1`,
		`(.a[] | select(. > 2)) |= empty`, `(.. | numbers) *= 2`, `first(.a[]) -= 1`, `.a[0][0]? = 1`, `try (.a.b[0] = 1) catch "no"`,
		`setpath(["x"], ["y", 1]; 1, 2)`, `pick(.a[1], .k)`, `fromstream(tostream)`, `.s | join(",", ";")`, `.b | transpose, flatten, flatten(0), add`,
		`.s | @csv, @tsv, @sh, @html, @uri, @base64, @json "a\(.)", "\(.)", format("csv"), tojson, tostring`, `path(.a | tostring)?`,
		`pow(2, 3; 2, 0.5)`, `fmin(1, 2.5; 2), fmax(-1; 0), fdim(1; 2), fmod(-7; 2)`, `.a[] | floor, ceil, fabs`, `try (.k | floor) catch .`,
		`def floor: 7; def tostring: "own"; floor, "\(1)"`,
	} {
		query, err := gojq.Parse(program)
		if err != nil {
			t.Fatal(err)
		}
		var value any
		if err := json.Unmarshal([]byte(input), &value); err != nil {
			t.Fatal(err)
		}
		var want, got []string
		for results := query.Run(value); ; {
			result, more := results.Next()
			if !more {
				break
			}
			text, _ := gojq.Marshal(result)
			want = append(want, string(text))
		}
		out, err := apply(t.Context(), t, program, reel.Record{Value: []byte(input)})
		for _, r := range out {
			got = append(got, string(r.Value))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s = %q, %v; want %q", program, got, err, want)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for program, want := range map[string]string{".a |\n  .b )": "line 2, column 6", "selct(.a)": "selct/1", "input": "input"} {
		if _, err := Compile(program, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", program, err, want)
		}
	}
}
