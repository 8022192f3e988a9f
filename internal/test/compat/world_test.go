package compat

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/tools/txtar"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv"
)

// A world is everywhere that reel stores something: a database, a folder and a
// broker. A fixture is a world as text, in these parts.
type world struct {
	t *testing.T
	system
	url     string
	admin   *sql.DB // the test's own connection
	pool    *sql.DB // reel's
	dir     string
	broker  string
	cluster *kfake.Cluster
}

const (
	databasePart = "database.sql"
	folderPart   = "folder/"
	topicPart    = "topic/"
	// seenPart is what the release that wrote the rest reported of it.
	seenPart = "seen.json"
)

type system struct {
	open      func(url string) (*sql.DB, error)
	newSource func(*sql.DB, sqlsource.Options) (reel.Source, error)
	newSink   func(*sql.DB, sqlsink.Options) (reel.Sink, error)
	dump      func(*world) string
}

var systems = map[string]system{
	"sqlite":   {sqlite.Open, sqliteSource, sqliteSink, (*world).dumpSQLite},
	"postgres": {postgres.Open, postgresSource, postgresSink, (*world).dumpPostgres},
	"mysql":    {mysql.Open, mysqlSource, mysqlSink, (*world).dumpMySQL},
	"mariadb":  {mysql.Open, mysqlSource, mysqlSink, (*world).dumpMySQL},
}

func sqliteSource(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
	return sqlite.NewSource(db, sqlite.SourceOptions(o))
}

func sqliteSink(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
	return sqlite.NewSink(db, sqlite.SinkOptions(o))
}

func postgresSource(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
	return postgres.NewSource(db, postgres.SourceOptions(o))
}

func postgresSink(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
	return postgres.NewSink(db, postgres.SinkOptions(o))
}

func mysqlSource(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
	return mysql.NewSource(db, mysql.SourceOptions(o))
}

func mysqlSink(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
	return mysql.NewSink(db, mysql.SinkOptions(o))
}

var sqliteDatabase = testenv.Database{Name: "sqlite", URL: testenv.SQLite}

func newWorld(t *testing.T, d testenv.Database) *world {
	w := &world{t: t, system: systems[d.Name], url: d.URL(t), dir: t.TempDir()}
	w.admin, w.pool = testenv.Open(t, w.url), w.connect(w.url)
	w.broker, w.cluster = testenv.FakeKafka(t)
	return w
}

func (w *world) connect(url string) *sql.DB {
	db, err := w.open(url)
	must(w.t, err)
	w.t.Cleanup(func() { db.Close() })
	return db
}

func (w *world) exec(format string, args ...any) {
	w.t.Helper()
	_, err := w.admin.Exec(fmt.Sprintf(format, args...))
	must(w.t, err)
}

// names pairs a placeholder with each name that differs from world to world.
func (w *world) names(topics []string) (pairs []string) {
	if !strings.HasPrefix(w.url, "sqlite:") {
		pairs = append(pairs, "[database]", path.Base(w.url))
	}
	for _, topic := range topics {
		pairs = append(pairs, w.topicIDs(topic)...)
	}
	return pairs
}

// lastSeen finds the year of a worker's heartbeat and of a series writer's. Set
// back, it makes them long dead whatever the clock of a later test says.
var lastSeen = regexp.MustCompile(`(?m)(^INSERT INTO \S*reel_workers .*?'|"seen\\?":\\?")20\d\d-`)

// oids finds a table's birthmark on PostgreSQL. Set to OIDs that no table gets, it
// always reads as that of a restored backup, whatever a later server hands out.
var oids = regexp.MustCompile(`"birthmark":"\d+ \d+"`)

// save returns the world as a fixture, with no trace of this machine.
func (w *world) save(seen []byte) *txtar.Archive {
	topics := w.topics()
	parts := []txtar.File{{Name: seenPart, Data: seen}, {Name: databasePart, Data: []byte(w.dump(w))}}
	must(w.t, fs.WalkDir(os.DirFS(w.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(w.dir, name))
		parts = append(parts, txtar.File{Name: folderPart + name, Data: data})
		return err
	}))
	for _, topic := range topics {
		parts = append(parts, txtar.File{Name: topicPart + topic, Data: w.dumpTopic(topic)})
	}
	host, err := os.Hostname()
	must(w.t, err)
	pairs := append(w.names(topics), "host-1", fmt.Sprintf("%s-%d", host, os.Getpid()), "host:1", fmt.Sprintf("%s:%d", host, os.Getpid()))
	slices.Reverse(pairs)
	text := strings.NewReplacer(pairs...).Replace(string(txtar.Format(&txtar.Archive{Files: parts})))
	text = oids.ReplaceAllString(text, `"birthmark":"1 2"`)
	return txtar.Parse([]byte(lastSeen.ReplaceAllString(text, "${1}2020-")))
}

// load fills an empty world from a fixture, using none of reel's code.
func (w *world) load(fixture *txtar.Archive) (seen []byte) {
	var topics []string
	for _, part := range fixture.Files {
		if topic, ok := strings.CutPrefix(part.Name, topicPart); ok {
			w.createTopic(topic, string(part.Data))
			topics = append(topics, topic)
		}
	}
	names := strings.NewReplacer(w.names(topics)...)
	for _, part := range fixture.Files {
		text := names.Replace(string(part.Data))
		if topic, ok := strings.CutPrefix(part.Name, topicPart); ok {
			w.loadTopic(topic, text)
		} else if name, ok := strings.CutPrefix(part.Name, folderPart); ok {
			must(w.t, os.MkdirAll(filepath.Join(w.dir, path.Dir(name)), 0o777))
			must(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o666))
		} else if part.Name == databasePart {
			w.exec("BEGIN; %s COMMIT", text)
		} else {
			seen = []byte(text)
		}
	}
	return seen
}
