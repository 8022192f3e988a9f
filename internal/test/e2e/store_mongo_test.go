package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv/mongotest"
)

func TestStoreMongoTracks(t *testing.T) {
	t.Parallel()
	streamTracks(t, func(t *testing.T) trackStore {
		db := mongotest.New(t)
		db.Run(`{"createIndexes": "tracks", "indexes": [{"name": "genre", "key": {"genre": 1, "_id": 1}}]}`)
		return trackStore{
			source: settings{"url": db.URL, "collection": "tracks", "cursor": "genre", "lag": "0s"},
			add: func(tracks []track) {
				var docs []string
				for _, k := range tracks {
					text, err := json.Marshal(k)
					must(t, err)
					docs = append(docs, string(text))
				}
				db.Insert("tracks", docs...)
			},
		}
	})
}

func TestStoreMongoFromInitToMigration(t *testing.T) {
	t.Parallel()
	db := mongotest.New(t)
	db.Insert("orders", `{"_id":{"$oid":"608c9a000000000000000001"},"total":{"$numberDecimal":"19.90"},"big":9007199254740993}`)
	text := start(t, "init", db.User("secret", `["read"]`), "stdout:").exits(0).hides("secret").stdout.String()
	p := &pipeline{t: t, file: writeFile(t, "reel.yaml", strings.ReplaceAll(text, "${SOURCE_PASSWORD}", "secret"))}
	p.check(0, "orders", "inserts only", "5s")
	if got := p.run("run", "--until-empty"); got != `{"_id":"608c9a000000000000000001","total":19.90,"big":9007199254740993}`+"\n" {
		t.Errorf("the output is %s", got)
	}
	if steps := p.run("steps"); !strings.Contains(steps, "608c9a000000000000000001") {
		t.Errorf("the steps do not show the position:\n%s", steps)
	}
	db.Run(`{"drop": "orders"}`)
	db.Insert("orders", `{}`)
	p.start("run", "--until-empty").exits(1).says("UUID", "reel reset")

	db.Insert("people", `{}`)
	start(t, "init", db.URL, "stdout:").exits(2).says("--table", "orders, people")
}

func TestStoreMongoStartsOver(t *testing.T) {
	t.Parallel()
	db := mongotest.New(t)
	fill := func(last int, name string) {
		var docs []string
		for id := 1; id <= last; id++ {
			docs = append(docs, fmt.Sprintf(`{"_id":%d,"name":"%s %[1]d"}`, id, name))
		}
		db.Insert("docs", docs...)
	}
	fill(100, "old")
	p := newPipeline(t, settings{"source": settings{"url": db.URL, "collection": "docs", "lag": "1ms"}, "sink": settings{"url": "file:" + t.TempDir()}})
	p.run("run", "--until-empty")
	db.Run(`{"delete": "docs", "deletes": [{"q": {}, "limit": 0}]}`)
	p.run("run", "--until-empty")
	fill(120, "new")
	p.start("run", "--until-empty").exits(1).says("emptied", "reel reset --to-earliest")
	p.start("redo", "--step", "1", "--yes").exits(1).says("--accept-loss")
	p.run("reset", "--to-ledger", "--yes")
	if p.run("run", "--until-empty"); p.lastStep().Count != 20 {
		t.Errorf("the last step is %+v", p.lastStep())
	}
}

func TestStoreMongoBadInput(t *testing.T) {
	t.Parallel()
	db := mongotest.New(t)
	db.Insert("docs", `{"_id":1,"at":1}`, `{"_id":2,"at":2}`, `{"_id":"k","at":2}`, `{"_id":{"$oid":"608c9a000000000000000001"}}`)
	with := func(more settings) *pipeline {
		source := settings{"url": db.URL, "collection": "docs", "lag": "0s"}.with(more)
		return newPipeline(t, settings{"source": source, "sink": settings{"url": "stdout:"}, "step": settings{"records": 1}})
	}
	mixed := with(nil)
	mixed.start("run").exits(1).says("mixed types", "--until-empty")
	if got := mixed.run("run", "--until-empty"); strings.Count(got, "\n") != 4 {
		t.Errorf("the output is %s", got)
	}
	report := with(settings{"cursor": "at"}).check(0, `db.getCollection("docs").createIndex({"at":1,"_id":1})`, "missing, null or NaN")
	if report.Source.Unreachable != 1 {
		t.Errorf("the report is %+v", report)
	}
	with(settings{"collection": "doc"}).start("run").exits(1).says(`"doc"`, "it has docs")
	with(settings{"cursor": "ta"}).start("run").exits(1).says(`"ta"`, "_id, at")
	with(settings{"filter": "{at: 1}"}).start("run").exits(2).says("source.filter", "Extended JSON")
	with(settings{"filter": settings{"at": 1}}).start("run").exits(2).says("source.filter", "quotes")
	wrong := strings.Replace(db.User("right", `["read"]`), ":right@", ":secret@", 1)
	with(settings{"url": wrong}).start("run").exits(1).hides("secret").says("refused the login")
	with(settings{"url": db.URL + "&readPreference=secondary"}).start("run").exits(2).says("source.url", "primary")
}
