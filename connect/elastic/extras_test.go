package elastic

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reel/reel/internal/test/testenv/errclass"
)

func TestVectorsAndFrozenIndicesAreRead(t *testing.T) {
	t.Parallel()
	const indexed = `{"id":1,"x":0.10,"v":[0.5,1.0]}`
	for version, answer := range map[string]func(frozen, vectors bool) (source, refusal string){
		"7, frozen": func(frozen, vectors bool) (string, string) {
			if vectors {
				return "", "Unknown key for a VALUE_BOOLEAN in [exclude_vectors]."
			}
			return map[bool]string{true: indexed}[frozen], ""
		},
		"9.2": func(_, vectors bool) (string, string) {
			return map[bool]string{false: `{"id":1,"x":0.10}`, true: `{"id":1,"x":0.10,"v":[0.5,1.0],"_inference_fields":{"note":{}}}`}[vectors], ""
		},
		"one that knows no frozen indices": func(frozen, _ bool) (string, string) {
			return indexed, map[bool]string{true: "request [/i/_search] contains unrecognized parameter: [ignore_throttled]"}[frozen]
		},
	} {
		var refusals atomic.Int32
		r := open(t, serve(t, mock(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch source, refusal := answer(r.FormValue("ignore_throttled") == "false", strings.Contains(string(body), `"_source":{"exclude_vectors":false}`)); {
			case refusal != "":
				refusals.Add(1)
				http.Error(w, fmt.Sprintf(`{"error":{"root_cause":[{"type":"x","reason":%q}],"type":"x"}}`, refusal), http.StatusBadRequest)
			case source == "":
				fmt.Fprint(w, `{"_shards":{"total":0,"successful":0},`+noHits+`}`)
			default:
				fmt.Fprint(w, `{`+whole+`,`+strings.Replace(oneHit, `{"id":1}`, source, 1)+`}`)
			}
		})), by("i", "id"))
		if records, err := r.read(t.Context(), end); err != nil || len(records) != 1 || string(records[0].Value) != indexed || refusals.Load() > 1 {
			t.Errorf("%s: got %+v, %v after %d refusals", version, records, err, refusals.Load())
		}
	}
}

func TestElasticsearch6CountsWithABareNumber(t *testing.T) {
	t.Parallel()
	r := open(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{`+whole+`,"hits":{"total":7}}`) })), by("i", "id"))
	if n, err := r.index.Unreachable(t.Context()); n != 7 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestErrorClasses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{403, `403 Request throttled due to too many requests /i/_search`, errclass.Outage},
		{403, `{"Message":"User: anonymous is not authorized to perform: es:ESHttpPost"}`, errclass.Permanent},
		{403, `{"error":{"type":"security_exception","reason":"no permissions for the user throttler"}}`, errclass.Permanent},
		{403, `{"error":{"type":"cluster_block_exception","reason":"index read (api)"}}`, errclass.Unknown},
		{500, `{"error":{"type":"null_pointer_exception"}}`, errclass.Unknown},
		{500, `{"error":{"type":"x","caused_by":{"type":"node_disconnected_exception"}}}`, errclass.Outage},
		{502, `<html>`, errclass.Outage},
	} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			t.Parallel()
			r := open(t, serve(t, mock(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })), by("i", "id"))
			if _, err := r.read(t.Context(), end); errclass.Of(err) != c.want {
				t.Errorf("%v is %s, want %s", err, errclass.Of(err), c.want)
			}
		})
	}
}
