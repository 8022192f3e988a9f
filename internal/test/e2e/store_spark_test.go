package e2e

import (
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/test/testenv"
)

var sparkJoinRows = flag.Int("spark-join-rows", 2000, "the rows that TestStoreSparkJoin streams")

// A salesFolder holds Parquet files, which Spark writes.
type salesFolder struct {
	t       *testing.T
	session *sparkconn.Session
	path    string
}

func newSalesFolder(t *testing.T) salesFolder {
	session, err := sparkconn.Open(sparkconn.Config{URL: testenv.Spark(t)})
	must(t, err)
	t.Cleanup(func() { session.Close() })
	return salesFolder{t, session, t.TempDir()}
}

func (f salesFolder) add(first, last int) {
	f.t.Helper()
	_, err := f.session.Write(f.t.Context(), sparkconn.SQL(fmt.Sprintf(`SELECT id, id %% 100 + 1 AS customer_id,
		CAST(id / 100 AS decimal(12,2)) AS total, timestamp_seconds(unix_timestamp()) AS sold_at
		FROM range(%d, %d, 1, %d)`, first, last+1, 1+(last-first)/250_000)), sparkconn.Write{Format: "parquet", Path: f.path})
	must(f.t, err)
}

// peakMiB returns the most memory that a process has held, or 0 once it has ended.
func peakMiB(p *process) float64 {
	var kib float64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// TestStoreSparkJoin runs the example, with its addresses replaced.
func TestStoreSparkJoin(t *testing.T) {
	t.Parallel()
	rows, sales, db, k := *sparkJoinRows, newSalesFolder(t), open(t, testenv.Postgres(t)), newTopic(t, 2)
	db.exec("CREATE TABLE customer AS SELECT id, 'customer ' || id AS name FROM generate_series(1, 100) id")
	sales.add(1, rows)
	u, err := url.Parse(db.url)
	must(t, err)
	password, _ := u.User.Password()
	example, err := os.ReadFile("../../../examples/spark-to-kafka.yaml")
	must(t, err)
	records := min(50_000, rows/5)
	p := &pipeline{t: t, name: testenv.Name(t), ledgerURL: testenv.SQLite(t)}
	p.file = writeFile(t, "reel.yaml", strings.NewReplacer(
		"name: sales", "name: "+p.name, "spark://localhost:15002", testenv.Spark(t), "/data/sales", sales.path,
		"localhost:5432/shop", u.Host+u.Path, "'app'", "'"+u.User.Username()+"'", "${DB_PASSWORD}", password,
		"localhost:9092/sales", k.broker+"/"+k.name, "lag: 1m", "lag: 0s",
	).Replace(string(example))+fmt.Sprintf("ledger: %s\nstep: {records: %d}\n", p.ledgerURL, records))

	peak := 0.0
	watch := func(worker *process, n int) *process {
		for done, ended := 0, false; done < n && !ended; { // each step has the whole of the patience
			before := done
			testenv.Eventually(t, "the next step", func() bool {
				select {
				case <-worker.ended:
					ended = true
				case <-time.After(20 * time.Millisecond):
				}
				peak, done = max(peak, peakMiB(worker)), p.recordsIn(reel.StateDone)
				return ended || done > before
			})
		}
		return worker
	}
	killed := watch(p.start("run", "--until-empty"), rows/5)
	killed.runs()
	if killed.kill(); p.recordsIn(reel.StateDone) == rows {
		t.Fatal("the run was over before it was killed")
	}
	watch(p.start("run", "--until-empty", "--takeover"), rows+1).exits(0)

	var ids []int
	for _, value := range k.values() {
		var sale struct {
			ID       int
			Total    json.Number
			Customer string
		}
		must(t, json.Unmarshal([]byte(value), &sale))
		if id := sale.ID; sale.Customer != fmt.Sprint("customer ", id%100+1) || string(sale.Total) != fmt.Sprintf("%d.%02d", id/100, id%100) {
			t.Fatalf("the topic has %s", value)
		}
		ids = append(ids, sale.ID)
	}
	expectIDs(t, "the topic", ids, span(1, rows))
	t.Logf("%d rows in steps of %d; reel's peak memory was %.1f MiB", rows, records, peak)
}

func TestStoreSparkFollowsNewFilesThroughAnOutage(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-s3cret"
	sales, link, db := newSalesFolder(t), testenv.Proxy(t, testenv.Spark(t)), open(t, testenv.SQLite(t))
	sales.add(1, 3)
	p := newPipeline(t, settings{"sink": db.table("sale"), "step": settings{"interval": "500ms"}, "source": settings{
		"url": link.URL, "query": "SELECT * FROM sale", "cursor": "id", "lag": "0s",
		"setup": fmt.Sprintf("CREATE TEMPORARY VIEW sale USING parquet OPTIONS (path '%s', password '%s')", sales.path, secret),
	}})
	worker := p.start("run")
	p.reaches(worker, 3)
	sales.add(4, 5)
	p.reaches(worker, 5)
	link.Cut()
	worker.until("the outage to be logged", func() bool { return mentions(worker.stderr.String(), link.URL) })
	link.Restore()
	sales.add(6, 7)
	p.reaches(worker, 7)
	worker.stop().hides(secret)
	expectIDs(t, "the table", db.ids("sale"), span(1, 7))
	for _, table := range p.ledger.column("SELECT name FROM sqlite_master WHERE type = 'table'") {
		if _, rows := p.ledger.query("SELECT * FROM " + table); strings.Contains(fmt.Sprint(rows), secret) {
			t.Errorf("%s has the password", table)
		}
	}
}

func TestStoreSparkInit(t *testing.T) {
	t.Parallel()
	server := testenv.Spark(t)
	table := "json." + sparkconn.QuoteName(writeFile(t, "events", `{"a":"x","n":1,"tags":[{"b":2.5}]}`))
	draft := run(t, "init", server, "stdout:", "--table", table)
	file := writeFile(t, "reel.yaml", strings.Replace(draft, "lag: 1m", "lag: 1ms", 1))
	if report := run(t, "check", file); !strings.Contains(report, "Spark query by n") {
		t.Errorf("check says:\n%s", report)
	}
	start(t, "init", server, "stdout:").exits(2).says("--table")
	start(t, "init", server, "stdout:", "--table", "avro.`/absent`").exits(1).says("spark-avro")
}

func TestStoreSparkBehindTLSAndAToken(t *testing.T) {
	t.Parallel()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(testenv.Spark(t), "spark://")})
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	forward.Transport = transport
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer right-t0ken" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	gateway.EnableHTTP2 = true
	gateway.StartTLS()
	defer gateway.Close()
	ca := writeFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})))
	with := func(token string) *process {
		return newPipeline(t, settings{"sink": settings{"url": "stdout:"}, "source": settings{
			"url": "spark://" + gateway.Listener.Addr().String(), "token": token, "tls": settings{"ca": ca},
			"query": "SELECT map('a', array(1.50)) AS m", "repeat": true,
		}}).start("run", "--until-empty")
	}
	if got := with("right-t0ken").exits(0).hides("t0ken").stdout.String(); got != `{"m":{"a":[1.50]}}`+"\n" {
		t.Errorf("the run printed %q", got)
	}
	with("wrong-t0ken").exits(1).says("token").hides("t0ken")
}
