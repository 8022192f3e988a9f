package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

var engineRecords = flag.Int("engine-records", 20_000, "how many records TestStoreSparkEngineCrashes moves")

const idsAndNotes = "SELECT r.* FROM (SELECT from_json(CAST(value AS STRING), 'id INT, note STRING') AS r FROM step)"

func onSpark(t *testing.T, sql string) settings {
	return settings{"url": testenv.Spark(t), "sql": sql, "tasks": 4}
}

func (d *database) expectRows(query string, want ...string) {
	d.t.Helper()
	var got []string
	_, rows := d.query(query)
	for _, row := range rows {
		got = append(got, strings.Join(row, ","))
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("%s gives %q, want %q", query, got, want)
	}
}

func (d *database) stages() []string {
	return slices.DeleteFunc(d.tables(), func(name string) bool { return !strings.HasPrefix(name, "reel_stage_") })
}

func (p *pipeline) edit(old, replacement string) {
	p.t.Helper()
	text, err := os.ReadFile(p.file)
	must(p.t, err)
	must(p.t, os.WriteFile(p.file, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
}

func TestStoreSparkEngineExample(t *testing.T) {
	t.Parallel()
	spark := testenv.Spark(t)
	k, db := newTopic(t, 2), open(t, testenv.Postgres(t))
	page, err := os.ReadFile("../../../docs/guides/spark-engine.md")
	must(t, err)
	text := strings.NewReplacer("kafka://localhost:9092/orders", k.settings()["url"].(string), "spark://localhost:15002", spark, "postgres://app@localhost/shop", db.url).
		Replace(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(page))[1])
	p := &pipeline{t: t, file: writeFile(t, "reel.yaml", text)}
	p.check(0, "total decimal(12,2)", `"total" numeric(12,2)`, "exactly once")
	if tables := db.tables(); len(tables) > 0 {
		t.Fatalf("check made %v", tables)
	}

	k.produce(0, `{"id":1,"total":19.90}`, `{"id":2,"total":0}`)
	k.produce(1, `{"id":3,"total":5}`)
	p.drain()
	k.produce(1, `{"id":4,"total":1}`)
	p.drain()
	const all = "SELECT id, total, _reel_step FROM orders WHERE seen_at > now() - interval '1 hour' ORDER BY id"
	db.expectRows(all, "1,19.90,1", "3,5.00,1", "4,1.00,2")
	if step := p.steps()[1]; step.Count != 3 || step.Written != 2 {
		t.Errorf("step 1 is %+v", step)
	}
	if rows, raw := p.run("replay", "--step", "2"), p.run("replay", "--step", "2", "--raw"); !strings.Contains(rows, `"value":{"id":4,"total":1.00,`) ||
		!strings.Contains(raw, `"value":{"id":4,"total":1}`) || strings.Count(rows+raw, "\n") != 2 {
		t.Errorf("replay prints %s and with --raw %s", rows, raw)
	}

	p.edit("o.total > 0", "o.total < 10")
	p.run("redo", "--step", "1", "--yes")
	db.expectRows(all, "2,0.00,1", "3,5.00,1", "4,1.00,2")
	p.run("rewind", "--to-step", "1", "--undo", "--yes")
	db.expectRows(all, "2,0.00,1", "3,5.00,1")
	p.drain()
	db.expectRows(all, "2,0.00,1", "3,5.00,1", "4,1.00,5")
	if left := db.stages(); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestStoreSparkEngineCopiesValues(t *testing.T) {
	testenv.Spark(t)
	onEachDatabase(t, func(t *testing.T, db *database) {
		if db.dialect == "sqlite" {
			t.Skip("Spark cannot reach it")
		}
		var columns, literals []string
		for i, v := range slices.Concat(dialectValues[db.dialect], sharedValues) {
			// Spark's own types cannot hold these: 20 digits before the point, 838 hours, a dimension that is not declared.
			if !slices.Contains([]string{"numeric", "TIME", "int[]"}, v.sqlType) {
				columns, literals = append(columns, fmt.Sprintf("c%d %s", i, v.sqlType)), append(literals, v.literal)
			}
		}
		columns, literals = append(columns, "clock TIME(3)", "flag BIT(1)"), append(literals, "'09:30:00.5'", "b'1'")
		db.exec("CREATE TABLE original (id INTEGER PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
		db.exec("INSERT INTO original VALUES (1, " + strings.Join(literals, ", ") + "); INSERT INTO original (id) VALUES (2)")
		createLike(db, "original", "existing")
		newPipeline(t, settings{"source": db.table("original"), "engine": onSpark(t, ""), "sink": db.table("existing")}).drain()
		db.expectCopy("original", "existing", nil)
	})
}

func TestStoreSparkEngineCreatesTypedColumns(t *testing.T) {
	t.Parallel()
	const sql = `SELECT 1 AS n, 0.1F AS f, array('a,b', NULL) AS tags, array(1.50) AS fees, array(X'00FF') AS blobs,
		array(TIMESTAMP'2021-01-01 09:30:00Z') AS times, array(array(1), array(2, 3)) AS ragged, named_struct('a', 1) AS nested FROM step`
	engine, k, db := onSpark(t, sql), newTopic(t, 1), open(t, testenv.Postgres(t))
	k.produce(0, "{}")
	newPipeline(t, settings{"source": k.settings(), "engine": engine, "sink": db.table("t")}).drain()
	db.expectShape("t", "integer real text[] numeric(3,2)[] bytea[] timestamp with time zone[] jsonb jsonb key()")
	db.expectRows("SELECT n, f::text, tags[1], tags[2], fees[1], encode(blobs[1], 'hex'), extract(epoch FROM times[1])::int, ragged::text, nested::text FROM t",
		`1,0.1,a,b,<null>,1.50,00ff,1609493400,[[1], [2, 3]],{"a": 1}`)
}

func TestStoreSparkEngineUpsertsInOrder(t *testing.T) {
	t.Parallel()
	engine := onSpark(t, "SELECT CAST(CAST(key AS STRING) AS INT) AS id, value AS note, value IS NULL AS _reel_delete FROM step")
	k, db := newTopic(t, 1), open(t, testenv.MySQL(t))
	var records []*kgo.Record
	for i := range 1000 {
		records = append(records, &kgo.Record{Topic: k.name, Key: fmt.Append(nil, i%3), Value: fmt.Append(nil, "é", i)})
	}
	k.with(func(ctx context.Context, client *kgo.Client) {
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			must(t, client.BeginTransaction())
			must(t, client.ProduceSync(ctx, append(records, &kgo.Record{Topic: k.name, Key: []byte("1")})...).FirstErr())
			must(t, client.EndTransaction(ctx, end))
			records = []*kgo.Record{{Topic: k.name, Key: []byte("0"), Value: []byte("aborted")}}
		}
	}, kgo.TransactionalID(k.name))
	newPipeline(t, settings{"source": k.settings(), "engine": engine, "sink": db.table("latest").with(settings{"mode": "upsert", "key": "id"})}).drain()
	db.expectRows("SELECT id, CONVERT(note USING utf8mb4) FROM latest ORDER BY id", "0,é999", "2,é998")
}

func TestStoreSparkEngineUpsertsNeedAnOrder(t *testing.T) {
	testenv.Spark(t)
	onEachDatabase(t, func(t *testing.T, db *database) {
		if db.dialect == "sqlite" {
			t.Skip("Spark cannot reach it")
		}
		db.exec("CREATE TABLE changes (id INTEGER PRIMARY KEY, item INTEGER); INSERT INTO changes VALUES (1, 7), (2, 8)")
		p := newPipeline(t, settings{"source": db.table("changes").with(settings{"cursor": "id", "lag": "0s"}),
			"engine": onSpark(t, "SELECT item, id FROM step"), "sink": db.table("latest").with(settings{"mode": "upsert", "key": "item"})})
		p.start("run", "--until-empty").exits(0).hides("ORDER BY")
		db.exec("INSERT INTO changes VALUES (3, 7), (4, 9), (5, 7)")
		p.start("run", "--until-empty").exits(1).says(`key "item"`, "ORDER BY")
		const all = "SELECT item, id FROM latest ORDER BY item"
		db.expectRows(all, "7,1", "8,2")
		p.edit("FROM step", "FROM step ORDER BY id")
		p.drain()
		db.expectRows(all, "7,5", "8,2", "9,4")
	})
}

func TestStoreSparkEngineTellsWhatKeepsAnOrder(t *testing.T) {
	t.Parallel()
	testenv.Spark(t)
	k, db := newTopic(t, 1), open(t, testenv.Postgres(t))
	k.produceIDs(0, 1, 3)
	for i, c := range []struct {
		sql     string
		ordered bool
	}{
		{"WITH s AS (SELECT * FROM step WHERE offset >= (SELECT 0)) SELECT 1 AS id, explode(array(offset)) AS n FROM s", true},
		{"/* sorted */ SELECT 1 AS id, offset AS n FROM step, range(2) ORDER BY offset LIMIT 100;", true},
		{"SELECT 1 AS id, offset AS n FROM step, range(2) -- ORDER BY offset", false},
		{"SELECT 1 AS id, max(offset) OVER (PARTITION BY value ORDER BY offset) AS n FROM step", false},
		{"SELECT 1 AS id, offset AS n FROM step DISTRIBUTE BY value SORT BY offset", false},
	} {
		table := fmt.Sprint("latest", i)
		run := newPipeline(t, settings{"source": k.settings(), "engine": onSpark(t, c.sql),
			"sink": db.table(table).with(settings{"mode": "upsert", "key": "id"})}).start("run", "--until-empty")
		if c.ordered {
			run.exits(0)
			db.expectRows("SELECT n FROM "+table, "2")
		} else {
			run.exits(1).says("no known order")
			db.expectRows("SELECT n FROM " + table)
		}
	}
}

func TestStoreSparkEngineWritesFilesAndTopics(t *testing.T) {
	t.Parallel()
	source := settings{"url": testenv.Spark(t), "setup": "CREATE TEMPORARY VIEW numbers AS SELECT id FROM range(1, 1001)",
		"query": "SELECT id FROM numbers", "cursor": "id", "lag": "0s"}
	k, dir := newTopic(t, 2), filepath.Join(t.TempDir(), "with space")
	keyed := newPipeline(t, settings{"source": source, "sink": k.settings(), "engine": onSpark(t, "SELECT id AS key, named_struct('id', id) AS value FROM step")})
	if log := keyed.start("run", "--until-empty").exits(0).stderr.String(); !mentions(log, "at least once") {
		t.Errorf("the log is %s", log)
	}
	expectIDs(t, "the topic", k.ids(), span(1, 1000))

	// The second step has no rows.
	newPipeline(t, settings{"source": source, "sink": settings{"url": "file:" + dir}, "step": settings{"records": 600},
		"engine": onSpark(t, "SELECT id, CAST(NULL AS STRING) AS note, timestamp_micros(id) AS at FROM step WHERE id <= 500 ORDER BY id")}).drain()
	files, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if left, _ := os.ReadDir(filepath.Join(dir, ".reel", "staging")); len(files) != 1 || len(left) > 0 {
		t.Fatalf("the folder has %v and the stages %v", files, left)
	}
	var want []byte
	for _, id := range span(1, 500) {
		want = fmt.Appendf(want, `{"id":%d,"note":null,"at":"1970-01-01T00:00:00.%06[1]dZ"}`+"\n", id)
	}
	if got, err := os.ReadFile(files[0]); string(got) != string(want) {
		t.Errorf("the file starts with %.300s (%v)", got, err)
	}
}

func TestStoreSparkEngineUsesKafkasCredentials(t *testing.T) {
	t.Parallel()
	engine, from, to := onSpark(t, ""), newTopic(t, 1), newTopic(t, 1)
	from.produceIDs(0, 1, 3)
	file := func(name string) string { return filepath.Join(testenv.Require(t, "REEL_TEST_KAFKA_CERTS"), name) }
	newPipeline(t, settings{
		"engine": engine,
		"source": settings{"url": testenv.Require(t, "REEL_TEST_KAFKA_SASL") + "/" + from.name, "sasl": "scram-sha-512", "tls": settings{"ca": file("ca.pem")}},
		"sink": settings{"url": testenv.Require(t, "REEL_TEST_KAFKA_MTLS") + "/" + to.name,
			"tls": settings{"ca": file("ca.pem"), "cert": file("client.pem"), "key": file("client.key")}},
	}).start("run", "--until-empty").exits(0).hides("loopback-only").hides("PRIVATE KEY")
	expectIDs(t, "the topic", to.ids(), span(1, 3))
}

func TestStoreSparkEngineOutlivesItsServer(t *testing.T) {
	t.Parallel()
	proxy, db, dir := testenv.Proxy(t, testenv.Spark(t)), open(t, testenv.Postgres(t)), t.TempDir()
	db.fill("original", 1000)
	p := newPipeline(t, settings{"source": db.table("original"), "sink": settings{"url": "file:" + dir, "format": "csv"},
		"engine": onSpark(t, "SELECT id, spark_partition_id() AS task, word FROM step, words").
			with(settings{"url": proxy.URL, "setup": "CREATE TEMPORARY VIEW words AS SELECT 'a,b' AS word"})})
	worker := p.start("run")
	p.reaches(worker, 1000)
	proxy.Cut()
	db.exec("INSERT INTO original (note) VALUES ('more')")
	worker.until("a warning", func() bool { return mentions(worker.stderr.String(), "trying again") })
	proxy.Restore()
	p.reaches(worker, 1001)
	worker.stop()

	want := []string{"id,task,word\n", "id,task,word\n", `1001,0,"a,b"` + "\n"}
	for _, id := range span(1, 1000) {
		want = append(want, fmt.Sprintf(`%d,%d,"a,b"`+"\n", id, (id-1)/250))
	}
	var got []string
	files, _ := filepath.Glob(filepath.Join(dir, "*.csv"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		got = slices.AppendSeq(got, strings.Lines(string(text)))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("%v hold %d lines, of %d: %.300s", files, len(got), len(want), strings.Join(got, ""))
	}
}

func TestStoreSparkEngineBadInput(t *testing.T) {
	t.Parallel()
	testenv.Spark(t)
	k, db := newTopic(t, 1), open(t, testenv.Postgres(t))
	k.produceIDs(0, 1, 3)
	sink := db.heap("copied")
	with := func(sql string) *pipeline {
		return newPipeline(t, settings{"source": k.settings(), "engine": onSpark(t, sql), "sink": sink})
	}
	with("SELECT valu FROM step").check(1, "Engine", "`value`", "line 1", "table")
	for sql, words := range map[string][]string{
		"SELECT 1 AS id, 2 AS ID FROM step":                 {"two columns"},
		"SELECT offset AS other FROM step":                  {`"other"`, "new_fields"},
		"SELECT timestamp AS id FROM step":                  {"timestamp", "integer"},
		"SELECT offset / 2 AS id FROM step":                 {`"id"`, "unchanged", "0.5"},
		"SELECT repeat('x', 39 + offset) AS note FROM step": {"too long"},
		"SELECT char(0) AS note FROM step":                  {"0x00"},
	} {
		with(sql).start("run", "--until-empty").exits(1).says(words...).hides("loopback-only").hides("\tat ")
	}
	with("SELECT 1 AS id FROM step WHERE false").drain()
	if rows, left := db.ids("copied"), db.stages(); len(rows)+len(left) > 0 {
		t.Errorf("the table has %v, and the stages are %v", rows, left)
	}
}

// holdCommits makes each task that fills a stage wait inside its COMMIT for as long
// as somebody has the advisory lock with its step's number. The server then
// commits, whatever has become of the task.
const holdCommits = `
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	PERFORM pg_advisory_xact_lock_shared(split_part(TG_TABLE_NAME, '_', 5)::bigint);
	RETURN NULL;
END $$;
CREATE FUNCTION hold_stage() RETURNS event_trigger LANGUAGE plpgsql AS $$ DECLARE stage text; BEGIN
	FOR stage IN SELECT object_identity FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table' AND object_identity LIKE '%reel_stage_%' LOOP
		EXECUTE 'CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON ' || stage || ' INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW._reel_row % (1::bigint << 33) = 0) EXECUTE FUNCTION hold()'; -- a task's first row
	END LOOP;
END $$;
CREATE EVENT TRIGGER hold_stage ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION hold_stage()`

// TestStoreSparkEngineCrashes is not parallel, as it takes a worker from the cluster.
func TestStoreSparkEngineCrashes(t *testing.T) {
	const partitions, mostMiB, orphaned, doubled = 4, 60, 2, 4
	engine, n := onSpark(t, idsAndNotes).with(settings{"tasks": 8}), *engineRecords
	k, db := newTopic(t, partitions), open(t, testenv.Postgres(t))
	chunk := min(n/partitions, 50_000)
	for i := 0; i*chunk < n; i++ {
		k.produceIDs(int32(i%partitions), i*chunk+1, min(n, (i+1)*chunk))
	}
	p := newPipeline(t, settings{"source": k.settings(), "engine": engine, "sink": db.heap("copied"),
		"step": settings{"records": min((n+2)/3, 500_000), "interval": "50ms"}})
	db.exec(holdCommits)
	holder, err := db.Conn(t.Context())
	must(t, err)
	defer holder.Close()
	advise := func(verb string, step int) {
		_, err := holder.ExecContext(t.Context(), fmt.Sprintf("SELECT pg_advisory_%s(%d)", verb, step))
		must(t, err)
	}
	advise("lock", orphaned)
	advise("lock", doubled)
	// Each worker runs two tasks at a time, so three are on both.
	awaitCommits := func(worker *process, step int) {
		worker.until("three tasks to commit", func() bool {
			return len(db.column(fmt.Sprintf(`SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database
				WHERE datname = current_database() AND locktype = 'advisory' AND objid = %d AND NOT granted`, step))) >= 3
		})
	}
	testenv.Eventually(t, "an executor on each worker", func() bool { return len(sparkTasks(t)) == 2 })
	before := sparkTasks(t)

	first := p.start("run")
	p.reaches(first, 1)
	awaitCommits(first, orphaned)
	peak := peakMiB(first)
	first.kill()

	second := p.start("run", "--takeover")
	second.until("the step to be aborted", func() bool { return p.recordsIn(reel.StateAborted) > 0 })
	done := p.recordsIn(reel.StateDone)
	advise("unlock", orphaned)
	p.reaches(second, done+1)
	awaitCommits(second, doubled)
	completed := sparkTasks(t)
	victim := &privateServer{name: "spark-worker-1"}
	t.Cleanup(func() { must(t, victim.do("start")) })
	must(t, victim.do("kill"))
	advise("unlock", doubled)
	second.until("the stage to be refused", func() bool { return mentions(second.stderr.String(), "a task ran twice") })
	for ; done < n; done = p.recordsIn(reel.StateDone) {
		p.reaches(second, done+1) // each step gets the full patience
	}
	peak = max(peak, peakMiB(second))
	second.stop()

	db.expectRows("SELECT count(*), count(DISTINCT id), min(id), max(id) FROM copied", fmt.Sprintf("%[1]d,%[1]d,1,%[1]d", n))
	for worker, tasks := range before {
		if completed[worker] -= tasks; completed[worker] <= 0 {
			t.Errorf("Spark shows no task on %s", worker)
		}
	}
	t.Logf("%d records once each, %d of them in aborted steps first; tasks by worker before one was killed: %v; reel's peak RSS was %.1f MiB",
		n, p.recordsIn(reel.StateAborted), completed, peak)
	if peak == 0 || peak >= mostMiB {
		t.Errorf("want a reading of less than %d MiB", mostMiB)
	}
	if left := db.stages(); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

// sparkTasks returns the tasks that each worker's live executor has completed.
func sparkTasks(t *testing.T) map[string]int {
	get := func(path string, into any) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, testenv.Require(t, "REEL_TEST_SPARK_UI")+"/api/v1/applications"+path, nil)
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		must(t, json.NewDecoder(response.Body).Decode(into))
	}
	var applications, executors []struct {
		ID             string
		CompletedTasks int
		ExecutorLogs   struct{ Stderr string }
	}
	get("", &applications)
	get("/"+applications[0].ID+"/executors", &executors)
	tasks := map[string]int{}
	for _, e := range executors {
		// Its log is served by its worker.
		if worker, _, ok := strings.Cut(e.ExecutorLogs.Stderr, "/logPage"); ok {
			tasks[worker] += e.CompletedTasks
		}
	}
	return tasks
}
