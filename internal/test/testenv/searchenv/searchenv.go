// Package searchenv gives tests their own indices on the server that
// REEL_TEST_OPENSEARCH names, which may be an Elasticsearch too.
package searchenv

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// An Index lasts until its test ends.
type Index struct {
	t testing.TB
	// URL is the server's.
	URL, Name string
}

// New creates an index with the given members of "properties" and of "settings".
// Unless those say otherwise it has one shard, and only Add refreshes it.
func New(t testing.TB, properties, settings string) *Index {
	t.Helper()
	return (&Index{t, testenv.Require(t, "REEL_TEST_OPENSEARCH"), testenv.Name(t)}).create(properties, settings)
}

// Sibling creates an index whose name starts with this one's.
func (x *Index) Sibling(suffix, properties, settings string) *Index {
	x.t.Helper()
	return (&Index{x.t, x.URL, x.Name + suffix}).create(properties, settings)
}

func (x *Index) create(properties, settings string) *Index {
	x.t.Helper()
	settings = cmp.Or(settings, `"number_of_shards":1`)
	if !strings.Contains(settings, "refresh_interval") {
		settings += `,"refresh_interval":-1`
	}
	x.Do("PUT", "", `{"mappings":{"properties":{`+properties+`}},"settings":{"number_of_replicas":0,"translog.durability":"async",`+settings+`}}`)
	x.t.Cleanup(func() { x.Do("DELETE", "", "") })
	return x
}

// Add indexes documents of one line each, and makes them searchable.
func (x *Index) Add(documents ...string) {
	x.t.Helper()
	const action = `{"index":{}}` + "\n"
	if reply := x.Do("POST", "/_bulk?refresh=true", action+strings.Join(documents, "\n"+action)+"\n"); !strings.Contains(reply, `"errors":false`) {
		x.t.Fatalf("indexing failed: %.1000s", reply)
	}
}

// Do makes a request to a path below the index, and returns the reply.
func (x *Index) Do(method, path, body string) string {
	x.t.Helper()
	_, server, _ := strings.Cut(x.URL, "://")
	request, err := http.NewRequest(method, "http://"+server+"/"+x.Name+path, strings.NewReader(body)) //nolint:noctx // a test's context ends before its cleanup
	if err != nil {
		x.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		x.t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= 300 {
		x.t.Fatalf("%s %s: %s: %s (%v)", method, path, response.Status, reply, err)
	}
	return string(reply)
}
