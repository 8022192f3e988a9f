package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

var servedAt = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// get asks a process that was started with --http 0.
func (p *process) get(path string) (status int, body string) {
	p.t.Helper()
	p.until("it to serve", func() bool { return servedAt.MatchString(p.stderr.String()) })
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, servedAt.FindString(p.stderr.String())+path, nil)
	must(p.t, err)
	reply, err := http.DefaultClient.Do(request)
	must(p.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(p.t, err)
	return reply.StatusCode, string(text)
}

func (p *process) healthy() bool {
	status, _ := p.get("/healthz")
	return status == http.StatusOK
}

// metric returns the value of the first series that starts so, or -1.
func (p *process) metric(series string) float64 {
	p.t.Helper()
	_, text := p.get("/metrics")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, series) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(p.t, err)
			return value
		}
	}
	return -1
}

func TestHealthAndLagFollowASinkOutage(t *testing.T) {
	t.Parallel()
	source, sink := open(t, testenv.SQLite(t)), open(t, testenv.Postgres(t))
	source.exec("CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1)")
	network := testenv.Proxy(t, sink.url)
	p := newPipeline(t, settings{"source": source.table("item"), "sink": settings{"url": network.URL, "table": "item"}})
	worker := p.start("run", "--http", "0")
	caughtUp := func(records float64) func() bool {
		return func() bool {
			return worker.metric("reel_records_written_total") == records && worker.metric("reel_behind_seconds") == 0 && worker.healthy()
		}
	}
	worker.until("it to catch up", caughtUp(1))

	network.Cut()
	source.exec("INSERT INTO item VALUES (2)")
	worker.until("/healthz to fail", func() bool { return !worker.healthy() })
	if _, said := worker.get("/healthz"); !strings.Contains(said, p.name+": waiting") {
		t.Errorf("/healthz does not say what is wrong: %s", said)
	}
	behind := worker.metric("reel_behind_seconds")
	worker.until("the lag to rise", func() bool { return worker.metric("reel_behind_seconds") > behind+2 })
	worker.until("status to fail", func() bool {
		status := p.start("status", "--max-lag", "3s")
		<-status.ended
		return status.cmd.ProcessState.ExitCode() == 1 && strings.Contains(status.stderr.String(), "--max-lag is 3s")
	})
	p.run("status", "--max-lag", "1h")

	network.Restore()
	worker.until("it to recover", caughtUp(2))
	for _, name := range []string{"reel_retries_total", "reel_bytes_read_total", "reel_steps_total", "reel_step_duration_seconds_count", "reel_healthy"} {
		if value := worker.metric(name); value <= 0 {
			t.Errorf("%s is %v", name, value)
		}
	}
	worker.stop()
	p.run("status", "--max-lag", "0s")
	expectIDs(t, "item", sink.ids("item"), span(1, 2))
	if late := open(t, p.ledgerURL).column("SELECT step FROM reel_steps WHERE behind_ms >= 3000"); len(late) == 0 {
		t.Error("no step in the ledger shows the lag")
	}
}

func TestALockedTableIsAStall(t *testing.T) {
	t.Parallel()
	for table, reason := range map[string]string{"item": "the source's query", "copy": "the sink to take step 2"} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			db := open(t, testenv.Postgres(t))
			db.exec("CREATE TABLE item (id BIGSERIAL PRIMARY KEY); INSERT INTO item DEFAULT VALUES")
			p := newPipeline(t, settings{"source": db.table("item"), "sink": db.table("copy")})
			worker := p.start("run", "--http", "0")
			p.reaches(worker, 1)

			holder, err := testenv.Open(t, db.url).BeginTx(t.Context(), nil)
			must(t, err)
			_, err = holder.ExecContext(t.Context(), "LOCK TABLE "+table)
			must(t, err)
			if table == "copy" {
				db.exec("INSERT INTO item DEFAULT VALUES")
			}
			worker.until("/healthz to fail", func() bool { return !worker.healthy() })
			_, said := worker.get("/healthz")
			expectText(t, said, reason)
			if behind := worker.metric("reel_behind_seconds"); behind < 5 {
				t.Errorf("it is %v behind", behind)
			}
			must(t, holder.Rollback())
			worker.until("it to recover", func() bool { return worker.healthy() && worker.metric("reel_behind_seconds") == 0 })
		})
	}
}

func TestWaitingOutTheLagIsNotBeingBehind(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.exec("CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1)")
	p := newPipeline(t, settings{"source": settings{"url": db.url, "table": "item", "lag": "1h"}, "sink": db.table("copy")})
	worker := p.start("run", "--until-empty", "--http", "0")
	worker.until("it to wait", func() bool { _, said := worker.get("/healthz"); return strings.Contains(said, "the lag of 1h") })
	if behind := worker.metric("reel_behind_seconds"); behind != 0 {
		t.Errorf("it is %v behind", behind)
	}
}

func TestAStandbyRecoversWithItsLedger(t *testing.T) {
	t.Parallel()
	db, network := open(t, testenv.SQLite(t)), testenv.Proxy(t, testenv.Postgres(t))
	db.exec("CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1)")
	p := newPipeline(t, settings{"ledger": network.URL, "source": db.table("item"), "sink": db.table("copy")})
	p.reaches(p.start("run"), 1)
	standby := p.start("run", "--http", "0")
	standby.until("it to stand by", func() bool { return strings.Contains(standby.stderr.String(), "standing by") })
	network.Cut()
	standby.until("/healthz to fail", func() bool { return !standby.healthy() })
	network.Restore()
	standby.until("it to recover", func() bool { return standby.healthy() && standby.metric("reel_behind_seconds") == 0 })
}

func TestAFailedPipelineShowsWhileTheOthersRun(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.exec("CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1)")
	good := newPipeline(t, settings{"name": "good", "source": db.table("item"), "sink": db.table("copy")})
	bad := newPipeline(t, settings{"name": "bad", "source": db.table("item"), "transform": `error("no good")`, "sink": settings{"url": "stdout:"}})
	worker := good.start("run", bad.file, writeFile(t, "typo.yaml", "title: typo"), "--http", "0", "--log-format", "json")
	worker.until("the failure", func() bool { return worker.metric(`reel_healthy{pipeline="bad"}`) == 0 })
	db.exec("INSERT INTO item VALUES (2)")
	worker.until("the other to go on", func() bool { return worker.metric(`reel_records_written_total{pipeline="good"}`) == 2 })
	status, said := worker.get("/healthz")
	if status != http.StatusServiceUnavailable || !regexp.MustCompile(`(?s)good: .*bad: failed.*no good.*typo.yaml: failed`).MatchString(said) {
		t.Errorf("/healthz answers %d: %s", status, said)
	}
	if behind := worker.metric(`reel_behind_seconds{pipeline="bad"}`); behind <= 0 {
		t.Errorf("the failed pipeline is %v behind", behind)
	}

	failures := 0
	for line := range strings.Lines(worker.stderr.String()) {
		var entry struct{ Level string }
		must(t, json.Unmarshal([]byte(line), &entry))
		if entry.Level == "ERROR" {
			failures++
		}
	}
	if failures != 2 {
		worker.fatalf("logged %d errors, want 2", failures)
	}
}

func TestARecorderShowsWhatIsParked(t *testing.T) {
	t.Parallel()
	s, rows := newTimeline(t), []string{"2026-01-01 00:00:00,1", "2026-01-01 00:01:00,2", "2026-01-01 00:02:00,3", "2026-01-01 00:03:00,4"}
	recorder := s.pipe("record", "--http", "0").send(rows[1:])
	recorder.until("the feed to be parked", func() bool { return recorder.metric("reel_series_parked_records") == 3 && recorder.healthy() })
	s.load("backfill", rows[:3]).exits(0)
	recorder.until("it to be joined", func() bool {
		return recorder.metric("reel_series_parked_records") == 0 && recorder.metric("reel_series_last_time_seconds") == float64(rowTime(rows[3]).Unix())
	})
	if read := recorder.metric("reel_series_records_read_total"); read != 3 {
		t.Errorf("it has read %v records", read)
	}
	recorder.finish()
}
