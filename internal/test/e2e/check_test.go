package e2e

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

type checkedPart struct {
	Found                   string
	Errors, Warnings, Setup []string
	Unreachable             int
}

type checked struct {
	OK                   bool
	Source, Sink, Ledger checkedPart
	Guarantee            string
	MayMiss              bool `json:"may_miss"`
}

// check expects an exit status, and that the report for people has the words.
func (p *pipeline) check(status int, words ...string) (report checked) {
	p.t.Helper()
	text := p.start("check").exits(status).hides("secret").stdout.String()
	for _, word := range words {
		if !mentions(text, word) {
			p.t.Errorf("the report does not say %q:\n%s", word, text)
		}
	}
	must(p.t, json.Unmarshal([]byte(p.start("check", "--json").exits(status).stdout.String()), &report))
	if report.OK != (status == 0) {
		p.t.Errorf("ok is %v with exit status %d", report.OK, status)
	}
	return report
}

func (d *database) tables() []string {
	d.t.Helper()
	return d.column(map[string]string{
		"postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
		"mysql":    "SHOW TABLES",
		"sqlite":   "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
	}[d.dialect])
}

func TestCheckChangesNothingAndItsSQLWorks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.exec("CREATE TABLE jobs (id INTEGER PRIMARY KEY, turn INTEGER); INSERT INTO jobs VALUES (1, 7), (2, NULL)")
		source := db.table("jobs").with(settings{"cursor": "turn", "lag": "0s"})
		p := newPipeline(t, settings{"ledger": db.url, "source": source, "sink": db.table("copied")})
		report := p.check(0, "CREATE INDEX", "CREATE TABLE", "exactly once", "1 record", "none yet", "Ready")
		for _, command := range []string{"status", "steps", "rejects"} {
			p.start(command).exits(1).says("has not run yet")
		}
		p.run("reset", "--to-earliest", "--dry-run")
		// The dry run of a reset looks for markers, and makes their table to do so.
		db.exec("DROP TABLE reel_commits")
		if tables := db.tables(); len(tables) != 1 {
			t.Fatalf("the database now has the tables %v", tables)
		}

		index := regexp.MustCompile(`CREATE INDEX .*\)`).FindString(strings.Join(report.Source.Warnings, "\n"))
		for _, statement := range append(report.Sink.Setup, index) {
			db.exec(statement)
		}
		p.drain()
		report = p.check(0, "with this source and sink")
		if len(report.Sink.Setup) > 0 || mentions(strings.Join(report.Source.Warnings, " "), "CREATE INDEX") || report.Source.Unreachable != 1 {
			t.Errorf("after running its SQL: %+v", report)
		}
		if status := p.run("status"); !strings.Contains(status, report.Guarantee+"\n") {
			t.Errorf("check promised %q, and the status is:\n%s", report.Guarantee, status)
		}
	})
}

func TestCheckCreatesNoFileOrTopic(t *testing.T) {
	t.Parallel()
	db, k := open(t, testenv.SQLite(t)), newTopic(t, 1)
	missing, sinkFile := k.name+"_missing", testenv.SQLite(t)
	source := db.events()
	for _, sink := range []settings{{"url": "kafka://" + k.broker + "/" + missing}, {"url": sinkFile, "table": "copied"}} {
		p := newPipeline(t, settings{"source": source, "sink": sink})
		p.check(0, "set-up")
		for _, url := range []string{p.ledgerURL, sinkFile} {
			if _, err := os.Stat(strings.TrimPrefix(url, "sqlite:")); err == nil {
				t.Errorf("check made %s", url)
			}
		}
	}
	k.with(func(ctx context.Context, client *kgo.Client) {
		topics, err := kadm.NewClient(client).ListTopics(ctx)
		if must(t, err); topics.Has(missing) {
			t.Error("check made the topic")
		}
	})
}

func TestCheckReportsEveryMissingGrant(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		if db.dialect == "sqlite" {
			t.Skip("it has no users")
		}
		source := db.events()
		db.fill("other", 1)
		user := settings{"url": db.asUser("SELECT ON other")}
		p := newPipeline(t, settings{"ledger": user["url"], "source": source.with(user), "sink": db.table("other").with(user)})
		report := p.check(1, "GRANT INSERT", "may not CREATE", "3 errors")
		if len(report.Source.Errors) != 1 || len(report.Sink.Errors) != 1 || len(report.Ledger.Errors) != 1 {
			t.Errorf("want an error for each part: %+v", report)
		}

		// Once the tables are there, rights on them are enough.
		source["cursor"] = "id"
		sink := db.table("copied").with(settings{"mode": "upsert", "key": "id"})
		db.exec(addEvent)
		newPipeline(t, settings{"source": source, "sink": sink}).drain()
		as := func(grants ...string) *pipeline {
			url := db.asUser(append(grants, "SELECT, INSERT ON reel_commits")...)
			return newPipeline(t, settings{"source": source, "sink": sink.with(settings{"url": url})})
		}
		p = as("SELECT, INSERT ON copied")
		p.check(1, "GRANT UPDATE")
		refuses(t, p.file, 1, "GRANT UPDATE")
		p = as("SELECT, INSERT, UPDATE ON copied")
		p.check(0)
		p.drain()
	})
}

func TestCheckFindsALedgerThatRefusesWrites(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		if db.dialect == "sqlite" {
			t.Skip("it has no users")
		}
		file := settings{"name": "events", "ledger": db.url, "source": db.events(), "sink": stdout}
		db.exec(addEvent)
		newPipeline(t, file).drain()
		all := map[string]string{"postgres": "ALL TABLES IN SCHEMA public", "mysql": "*"}[db.dialect]
		as := func(rights string) *pipeline {
			return newPipeline(t, file.with(settings{"ledger": db.asUser(rights + " ON " + all)}))
		}
		for rights, lacking := range map[string]string{"SELECT": "UPDATE", "SELECT, UPDATE": "INSERT", "SELECT, UPDATE, INSERT": "DELETE"} {
			p := as(rights)
			p.check(1, lacking+" on reel_")
			p.start("run", "--until-empty").exits(1)
		}
		p := as("SELECT, INSERT, UPDATE, DELETE")
		p.check(0)
		p.drain()
	})
}

func TestCheckAgreesWithRunOnChanges(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	file := settings{"name": "events", "ledger": testenv.SQLite(t), "source": db.events(), "sink": db.table("copied")}
	db.fill("other", 1)
	db.exec(addEvent)
	p := newPipeline(t, file)
	if report := p.check(0); report.MayMiss {
		t.Errorf("a serial key may miss rows: %s", report.Guarantee)
	}
	p.drain()
	refused := func(change settings, words ...string) {
		t.Helper()
		p := newPipeline(t, file.with(change))
		p.check(1, words...)
		p.start("run").exits(1)
	}
	refused(settings{"source": db.table("other")}, "the source was", "reel reset")
	refused(settings{"sink": stdout}, "the sink was", "reel reset")
	refused(settings{"ledger": testenv.SQLite(t)}, "so the ledger was deleted", "--to-sink")
	db.exec("ALTER TABLE reel_commits RENAME TO kept")
	refused(nil, "so the sink was deleted")
	db.exec("DROP TABLE reel_commits; ALTER TABLE kept RENAME TO reel_commits")

	db.exec("ALTER SEQUENCE events_id_seq CACHE 20")
	refused(nil, "cache", "lag")
	refused(settings{"source": db.table("events").with(settings{"lag": "1s"})}, "the guarantee was", "reel reset")
}

func TestCheckFindsLostRecords(t *testing.T) {
	t.Parallel()
	k := newTopic(t, 1)
	p := newPipeline(t, settings{"source": k.settings(), "sink": stdout})
	k.produceIDs(0, 1, 2)
	p.drain()
	k.produceIDs(0, 3, 9)
	k.expire(5)
	p.check(1, "gone")
}
