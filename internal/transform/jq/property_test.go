package jq

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/itchyny/gojq"
	"pgregory.net/rapid"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

func unmarshal(t *rapid.T, data []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return v
}

// alone gives one value a run of its own, between encoding/json and gojq's encoder.
func alone(t *rapid.T, query *gojq.Query, value []byte) (outputs []any, ok bool) {
	for results := query.Run(unmarshal(t, value)); ; {
		result, more := results.Next()
		if err, failed := result.(error); failed && !errors.As(err, new(*gojq.HaltError)) {
			return nil, false
		} else if failed || !more {
			return outputs, true
		}
		text, err := gojq.Marshal(result)
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, unmarshal(t, text))
	}
}

func TestEachRecordGivesWhatItWouldAlone(t *testing.T) {
	values := rapid.SliceOfN(jsongen.Value(2), 1, 8)
	for _, source := range []string{
		`.`, `[.]`, `..`, `1, .[], 2`, `select(.a) | {b: .a, c}`, `.a = 1`, `del(.[]?)`, `tojson, length`, `(.[]? | halt), 1`,
		`first(.[]?), limit(2; ..)`, `def f: [.[]? | f]; f`, `try error catch .`, `.[]? // "none"`, `reduce .. as $x ([]; . + [$x])`,
		`[(1, 2) * (3, "ab")]`, `. * {c: 1}`, `. * 2`, `{a: 2, b: "x"} | .[] *= (2, 3)`, `def f: 2 * 3; f * (def g: 5; g * 7)`,
		`. as [$a] ?// {$b} ?// $c | [$a, $b, $c]`,
	} {
		t.Run(source, func(t *testing.T) {
			program, err := Compile(source, Options{})
			query, _ := gojq.Parse(source)
			if err != nil {
				t.Fatal(err)
			}
			rapid.Check(t, func(t *rapid.T) {
				var in, out reel.Batch
				got, want := map[int64][]any{}, map[int64][]any{}
				var gotRejects, wantRejects []int
				for i, value := range values.Draw(t, "values") {
					in.Records = append(in.Records, reel.Record{Value: []byte(value), Offset: int64(i)})
					if outputs, ok := alone(t, query, []byte(value)); !ok {
						wantRejects = append(wantRejects, i)
					} else if outputs != nil {
						want[int64(i)] = outputs
					}
				}
				var rejects reel.Rejects
				if err := program.Apply(t.Context(), &in, &out); err != nil && !errors.As(err, &rejects) {
					t.Fatal(err)
				}
				for _, r := range rejects {
					gotRejects = append(gotRejects, r.Index)
				}
				for _, r := range out.Records {
					got[r.Offset] = append(got[r.Offset], unmarshal(t, r.Value))
				}
				if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotRejects, wantRejects) {
					t.Fatalf("got %v and rejects %v, want %v and %v", got, gotRejects, want, wantRejects)
				}
			})
		})
	}
}
