package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv/searchenv"
)

func TestStoreOpenSearchTracks(t *testing.T) {
	t.Parallel()
	streamTracks(t, func(t *testing.T) trackStore {
		x := searchenv.New(t, `"genre":{"type":"integer"}`, `"number_of_shards":3`)
		return trackStore{settings{"url": x.URL, "index": x.Name, "cursor": "genre", "lag": "0s"}, func(tracks []track) {
			var documents []string
			for _, k := range tracks {
				document, err := json.Marshal(k)
				must(t, err)
				documents = append(documents, string(document))
			}
			x.Add(documents...)
		}}
	})
}

func TestStoreOpenSearchFromInit(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, `"at":{"type":"date"}`, "")
	if strings.Contains(x.URL, "@") {
		t.Skip("init sends no password")
	}
	x.Add(`{"id":2,"at":"2020-05-02"}`, `{"id":1,"at":"2020-05-01"}`, `{"id":3}`)
	start(t, "init", x.URL, "stdout:").exits(2).says("--table")
	file := writeFile(t, "reel.yaml", run(t, "init", x.URL, "stdout:", "--table", x.Name+"*"))
	if report := run(t, "check", file); !strings.Contains(report, "1 record that no step can reach") || !strings.Contains(report, "does not refresh") {
		t.Errorf("check reported:\n%s", report)
	}
	if got := run(t, "run", file, "--until-empty"); got != `{"id":1,"at":"2020-05-01"}`+"\n"+`{"id":2,"at":"2020-05-02"}`+"\n" {
		t.Errorf("run printed:\n%s", got)
	}
}

func TestStoreOpenSearchReportsLaterStrays(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, "", "")
	x.Add(`{"id":1}`)
	p := newPipeline(t, settings{"source": settings{"url": x.URL, "index": x.Name, "cursor": "id", "lag": "0s"},
		"sink": settings{"url": "stdout:"}, "step": settings{"interval": "1s"}})
	worker := p.start("run")
	p.reaches(worker, 1)
	x.Add(`{"ID":2}`)
	worker.until("the warning", func() bool { return strings.Contains(worker.stderr.String(), "left out: 1 more") })
}

func TestStoreOpenSearchBadInput(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, "", "")
	x.Add(`{"id":1,"name":"a"}`)
	for _, c := range []struct {
		source settings
		status int
		words  string
	}{
		{settings{"lag": nil}, 1, "refresh interval"},
		{settings{"cursor": "name"}, 1, "name.keyword"},
		{settings{"index": x.Name + "-absent"}, 1, "there is no index"},
		{settings{"filter": "name:a"}, 2, "one query in JSON"},
		{settings{"api_key": "id:hunter2"}, 2, "api_key"},
	} {
		source := settings{"url": x.URL, "index": x.Name, "cursor": "id", "lag": "0s"}.with(c.source)
		newPipeline(t, settings{"source": source, "sink": settings{"url": "stdout:"}}).start("run").exits(c.status).says(c.words).hides("hunter2")
	}
}
