package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/cqltest"
)

// cassandraTracks spreads tracks over two partitions, with ties in reverse order.
func cassandraTracks(t *testing.T) (cqltest.Table, func([]track)) {
	table := cqltest.New(t, `(shelf int, genre int, id int, name text, composer text, price double, PRIMARY KEY (shelf, genre, id))
		WITH CLUSTERING ORDER BY (genre ASC, id DESC)`)
	return table, func(tracks []track) {
		for some := range slices.Chunk(tracks, 500) {
			batch := table.Session.Batch(gocql.UnloggedBatch)
			for _, k := range some {
				batch.Query(table.Fill("INSERT INTO {} (shelf, genre, id, name, composer, price) VALUES (?, ?, ?, ?, ?, ?)"),
					k.ID%2, k.Genre, k.ID, k.Name, k.Composer, k.Price)
			}
			must(t, batch.Exec())
		}
	}
}

func TestStoreCassandraTracks(t *testing.T) {
	t.Parallel()
	streamTracks(t, func(t *testing.T) trackStore {
		table, add := cassandraTracks(t)
		return trackStore{add: add, source: settings{
			"url": table.URL, "query": "SELECT * FROM " + table.Name + " WHERE shelf IN (0, 1)", "cursor": "genre", "lag": "0s"}}
	})
}

func TestStoreCassandraWholeTable(t *testing.T) {
	t.Parallel()
	table, add := cassandraTracks(t)
	tracks := chinookTracks(t)
	add(tracks)
	db := open(t, testenv.Postgres(t))
	p := newPipeline(t, settings{"source": settings{"url": table.URL, "table": table.Name}, "sink": db.table("track"),
		"step": settings{"records": 50, "rate": 1000}})
	p.start("run").exits(1).says("--until-empty", "shelf")
	worker := p.start("run", "--until-empty")
	testenv.Eventually(t, "a step inside a partition", func() bool { return p.recordsIn("done") > 0 })
	worker.kill()
	p.run("run", "--until-empty", "--takeover")
	const delivered = "SELECT row_to_json(track) FROM track"
	expectTracks(t, db.column(delivered), tracks, 0)

	p.run("rewind", "--to-step", fmt.Sprint(p.lastStep().Number-5), "--undo", "--yes")
	if left := len(db.column(delivered)); left >= len(tracks) {
		t.Fatalf("%d rows are left after the rewind", left)
	}
	p.drain()
	p.start("run", "--until-empty").exits(1).says("has copied before")
	expectTracks(t, db.column(delivered), tracks, 0)
}

func TestStoreCassandraInit(t *testing.T) {
	table := cqltest.New(t, "(p int, id int, price decimal, tags set<text>, PRIMARY KEY (p, id))")
	table.Exec(t, "INSERT INTO {} (p, id, price, tags) VALUES (1, 2, 19.90, {'a'})")
	u, err := url.Parse(table.URL)
	must(t, err)
	password, _ := u.User.Password()
	t.Setenv("SOURCE_PASSWORD", password)

	file := writeFile(t, "reel.yaml", run(t, "init", table.URL, "stdout:", "--table", table.Name))
	if report := start(t, "check", file).exits(1).stdout.String(); !strings.Contains(report, "`reel run --until-empty` can copy it") {
		t.Errorf("check says:\n%s", report)
	}
	if got := run(t, "run", file, "--until-empty"); got != `{"p":1,"id":2,"price":19.90,"tags":["a"]}`+"\n" {
		t.Errorf("the run printed %q", got)
	}
	start(t, "init", table.URL, "stdout:").exits(2).says("--table")
	start(t, "init", table.URL, "stdout:", "--table", "absent").exits(1).says("absent", "include")
	u.User = url.UserPassword(u.User.Username(), "wrong-s3cret")
	start(t, "init", u.String(), "stdout:", "--table", table.Name).exits(1).says("password").hides("s3cret")

	for setting, source := range map[string]settings{
		"cursor": {"table": table.Name, "cursor": "id"},
		"query":  {"query": "SELECT * FROM " + table.Name + " WHERE id > 1"},
	} {
		p := newPipeline(t, settings{"source": source.with(settings{"url": table.URL}), "sink": settings{"url": "stdout:"}})
		p.start("run").exits(2).says("source." + setting)
	}
}

func TestStoreCassandraOtherPartitions(t *testing.T) {
	t.Parallel()
	table := cqltest.New(t, "(p int, id int, PRIMARY KEY (p, id))")
	given := settings{"name": testenv.Name(t), "ledger": testenv.SQLite(t), "sink": settings{"url": "stdout:"}}
	for _, round := range []struct {
		p, id            int
		partitions, want string
	}{
		{1, 5, "1", `{"p":1,"id":5}`},
		{2, 1, "1, 2", `{"p":2,"id":1}`},
		{2, 2, "2", `{"p":2,"id":2}`},
	} {
		table.Exec(t, "INSERT INTO {} (p, id) VALUES (?, ?)", round.p, round.id)
		given["source"] = settings{"url": table.URL, "lag": "0s", "query": "SELECT * FROM " + table.Name + " WHERE p IN (" + round.partitions + ")"}
		if got := newPipeline(t, given).run("run", "--until-empty"); got != round.want+"\n" {
			t.Errorf("with the partitions %s the run printed %q, want %s", round.partitions, got, round.want)
		}
	}
}

func TestStoreCassandraSchemaChanges(t *testing.T) {
	t.Parallel()
	const definition = "(p int, id int, PRIMARY KEY (p, id))"
	table, db := cqltest.New(t, definition), open(t, testenv.SQLite(t))
	p := newPipeline(t, settings{"sink": db.table("copy").with(settings{"new_fields": "add"}), "source": settings{
		"url": table.URL, "query": "SELECT * FROM " + table.Name + " WHERE p = 1", "lag": "0s",
		"tls": settings{"ca": testenv.Require(t, "REEL_TEST_CASSANDRA_CA")}}})
	p.run("check")
	worker := p.start("run")
	table.Exec(t, "INSERT INTO {} (p, id) VALUES (1, 1)")
	p.reaches(worker, 1)
	table.Exec(t, "ALTER TABLE {} ADD note text")
	table.Exec(t, "INSERT INTO {} (p, id, note) VALUES (1, 2, 'new')")
	p.reaches(worker, 2)
	if got := db.column("SELECT id || COALESCE(note, '') FROM copy ORDER BY id"); !slices.Equal(got, []string{"1", "2new"}) {
		t.Errorf("the sink has %q", got)
	}
	table.Exec(t, "DROP TABLE {}")
	worker.exits(1).says(table.Name)
	table.Exec(t, "CREATE TABLE {} "+definition)
	p.start("run", "--takeover").exits(1).says("reel reset")
}
