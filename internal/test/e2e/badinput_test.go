package e2e

import (
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// refuses checks that a run of the file ends at its start, with one line.
func refuses(t *testing.T, file string, status int, words ...string) *process {
	t.Helper()
	p := start(t, "run", file).exits(status).says(words...)
	if strings.Count(p.stderr.String(), "\n") != 1 || p.stdout.String() != "" {
		p.fatalf("want one line and no standard output, which is %q", &p.stdout)
	}
	return p
}

var stdout = settings{"url": "stdout:"}

func (s settings) with(more settings) settings {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

func editURL(t *testing.T, raw string, edit func(*url.URL)) string {
	t.Helper()
	u, err := url.Parse(raw)
	must(t, err)
	edit(u)
	return u.String()
}

// roles returns pipelines that use a server in each way that it can be used.
func roles(t *testing.T, server settings) map[string]settings {
	db := open(t, testenv.SQLite(t))
	db.fill("original", 1)
	all := map[string]settings{
		"source": {"source": server, "sink": stdout},
		"sink":   {"source": db.table("original"), "sink": server},
	}
	if server["table"] != nil {
		all["ledger"] = settings{"source": db.table("original"), "sink": stdout, "ledger": server["url"]}
	}
	return all
}

func TestUnknownSetting(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "reel.yaml", "name: typo\nsource:\n  url: sqlite:shop.db\n  tabel: invoice\nsink:\n  url: \"stdout:\"\n")
	refuses(t, file, 2, ":4", "tabel", "table")
}

func TestMissingTableOrColumn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 1)
		refuses(t, newPipeline(t, settings{"source": db.table("orignal"), "sink": stdout}).file, 1, "orignal")
		for _, setting := range []string{"cursor", "key", "time"} {
			source := db.table("original").with(settings{setting: "nope"})
			refuses(t, newPipeline(t, settings{"source": source, "sink": stdout}).file, 1, "nope", "note")
		}
	})
}

func TestRefusedPassword(t *testing.T) {
	t.Parallel()
	const password = "not-the-password"
	wrong := func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), password) }
	for name, server := range map[string]func(t *testing.T) settings{
		"postgres": func(t *testing.T) settings {
			return settings{"url": editURL(t, testenv.Postgres(t), wrong), "table": "t"}
		},
		"mysql": func(t *testing.T) settings {
			return settings{"url": editURL(t, testenv.MySQL(t), wrong), "table": "t"}
		},
		"kafka": func(t *testing.T) settings {
			return settings{
				"url": editURL(t, testenv.Require(t, "REEL_TEST_KAFKA_SASL"), wrong) + "/" + newTopic(t, 1).name, "sasl": "scram-sha-256",
				"tls": settings{"ca": filepath.Join(testenv.Require(t, "REEL_TEST_KAFKA_CERTS"), "ca.pem")},
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			for role, pipeline := range roles(t, server(t)) {
				t.Run(role, func(t *testing.T) {
					refuses(t, newPipeline(t, pipeline).file, 1, "password").hides(password)
				})
			}
		})
	}
}

// deafAddress returns a loopback address that refuses connections: the client's
// end of one, which also keeps anyone else from listening there.
func deafAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client.LocalAddr().String()
}

func TestUnreachableServer(t *testing.T) {
	t.Parallel()
	const password = "keep-this-quiet"
	address := deafAddress(t)
	at := "://app:" + password + "@" + address + "/shop"
	for name, server := range map[string]settings{
		"postgres": {"url": "postgres" + at, "table": "t"},
		"mysql":    {"url": "mysql" + at, "table": "t"},
		"kafka":    {"url": "kafka" + at, "sasl": "plain", "tls": false},
	} {
		for role, pipeline := range roles(t, server) {
			t.Run(name+" "+role, func(t *testing.T) {
				refuses(t, newPipeline(t, pipeline).file, 1, address).hides(password)
			})
		}
	}
}

func TestUnstorableRecord(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		k := newTopic(t, 2)
		p := newPipeline(t, settings{"source": k.settings(), "sink": db.heap("copied")})
		k.produceIDs(1, 1, 3)
		p.drain()
		k.produce(1, `{"id":4}`, `{"id":5,"shade":"blue"}`, `{"id":6}`)
		for range 2 {
			p.start("run").exits(1).says(k.name+"/1", "offset 4", "shade")
		}
		db.exec("ALTER TABLE copied ADD shade VARCHAR(10)")
		p.drain()
		expectIDs(t, "the mended table", db.ids("copied"), span(1, 6))

		k.produce(0, `{"id":"seven"}`)
		if db.dialect != "sqlite" { // which stores any value in any column
			p.start("run").exits(1).says(k.name+"/0", "offset 0", `"id"`)
		}
	})
}

func TestRecreatedTopic(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.SQLite(t))
	p := newPipeline(t, settings{"source": k.settings(), "sink": db.heap("copied")})
	k.produceIDs(0, 1, 6)
	worker := p.start("run")
	p.reaches(worker, 6)
	k.recreate()
	k.produceIDs(0, 7, 15)
	worker.exits(1).says(k.name, "recreated", "reel reset")
	p.start("run").exits(1).says(k.name, "recreated", "reel reset")
	expectIDs(t, "the table", db.ids("copied"), span(1, 6))
}

func TestOffsetsLostToRetention(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.SQLite(t))
	p := newPipeline(t, settings{"source": k.settings(), "sink": db.heap("copied")})
	k.produceIDs(0, 0, 3)
	p.drain()
	k.produceIDs(0, 4, 14)
	k.expire(10)
	p.start("run").exits(1).says(k.name+"/0", "4-9", "6 in all", "reel rewind")
	expectIDs(t, "the table", db.ids("copied"), span(0, 3))

	p.run("rewind", "--skip-lost", "--yes")
	p.drain()
	expectIDs(t, "after the loss was accepted", db.ids("copied"), span(0, 3), span(10, 14))
}
