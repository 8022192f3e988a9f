package sparkconn

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/test/testenv"
)

func (s *Session) gives(t *testing.T, r Relation, want string) {
	t.Helper()
	got, err := jsonLines(t.Context(), s, r)
	must(t, err)
	same(t, got, want)
}

func TestStoreSparkTypes(t *testing.T) {
	s := open(t, Config{URL: testenv.Spark(t), Conf: map[string]string{"spark.sql.timeType.enabled": "true"}})
	const awkward = "it's \\ ${spark.app.name} \"é\"\n"
	cases := []struct{ expression, json, column string }{
		{"NULL", "null", "text void"},
		{"true", "true", "boolean boolean"},
		{"-128Y", "-128", "integer tinyint"},
		{"300S", "300", "integer smallint"},
		{"7", "7", "integer int"},
		{"9007199254740993", "9007199254740993", "integer bigint"},
		{"0.1F", "0.1", "float float"},
		{"1e300D", "1e+300", "float double"},
		{"array(double('NaN'), double('-Infinity'), NULL)", `["NaN","-Infinity",null]`, "array array<double>"},
		{"-1234567890123456789012345678.0000000100BD", "-1234567890123456789012345678.0000000100", "decimal decimal(38,10)"},
		{QuoteText(awkward), `"it's \\ ${spark.app.name} \"é\"\n"`, "text string"},
		{"X'00ff'", `"AP8="`, "bytes binary"},
		{"DATE'0001-01-01'", `"0001-01-01"`, "date date"},
		{"TIMESTAMP'2021-01-01 09:30:00.123456+01:00'", `"2021-01-01T08:30:00.123456Z"`, "timestamptz timestamp"},
		{"TIMESTAMP'9999-12-31 23:59:59'", `"9999-12-31T23:59:59Z"`, "timestamptz timestamp"},
		{"TIMESTAMP_NTZ'1500-01-01 09:30:00.5'", `"1500-01-01T09:30:00.5"`, "timestamp timestamp_ntz"},
		{"TIME'09:30:00.123'", `"09:30:00.123"`, "time time"},
		{"INTERVAL '1-2' YEAR TO MONTH", `"P1Y2M"`, "text interval year to month"},
		{"INTERVAL '-1 12:00:00.5' DAY TO SECOND", `"PT-36H-0.5S"`, "text interval day to second"},
		{"make_interval(0, 1, 0, 3, 0, 5, 0)", `"P1M3DT5M"`, "text interval"},
		{"map(DATE'2021-01-01', named_struct('a b', array(map(1, 2), NULL)))", `{"2021-01-01":{"a b":[{"1":2},null]}}`, "json map<date,struct<`a b`:array<map<int,int>>>>"},
		{`parse_json('{"b":[1,300,70000,5000000000,2.50,12345678901.5,1234567890123456789012.5,1e3],"a":{"c":null,"d":false}}')`,
			`{"a":{"c":null,"d":false},"b":[1,300,70000,5000000000,2.50,12345678901.5,1234567890123456789012.5,1000]}`, "json variant"},
		{"to_variant_object(array(struct(DATE'2021-01-01' d, TIMESTAMP'2021-01-01 08:30:00.123456' t, TIMESTAMP_NTZ'2021-01-01 00:00:01' n, 0.1F f, X'01' b, repeat('x', 70) s)))",
			`[{"b":"AQ==","d":"2021-01-01","f":0.1,"n":"2021-01-01T00:00:01","s":"` + strings.Repeat("x", 70) + `","t":"2021-01-01T08:30:00.123456Z"}]`, "json variant"},
	}
	var selected []string
	for i, c := range cases {
		selected = append(selected, fmt.Sprintf("%s AS c%d", c.expression, i))
	}
	r := SQL("SELECT " + strings.Join(selected, ", "))
	columns, err := s.Columns(t.Context(), r)
	must(t, err)
	rows := 0
	must(t, s.Query(t.Context(), r, func(row *Row) error {
		rows++
		for i, c := range cases {
			cell, err := row.AppendJSON(nil, i)
			must(t, err)
			same(t, string(cell), c.json)
			same(t, string(columns[i].Type)+" "+columns[i].Native, c.column)
		}
		return nil
	}))
	same(t, rows, 1)
}

func TestStoreSparkErrors(t *testing.T) {
	s := open(t, Config{URL: testenv.Spark(t)})
	for query, parts := range map[string][]string{
		"SELECT 1\nFORM a b":                                    {"PARSE_SYNTAX_ERROR", "line 2, pos 5"},
		"SELECT nope FROM range(1)":                             {"`nope` cannot be resolved", "line 1 pos 7"},
		"SELECT 1 / id FROM range(0,1,1,1)":                     {"DIVIDE_BY_ZERO", "line 1, position 8"},
		"SELECT string(X'ff') AS odd":                           {`column "odd"`, "UTF-8"},
		"SELECT * FROM delta.`/no/events`":                      {"io.delta:delta-spark"},
		"CREATE TABLE t USING jdbc OPTIONS (password hunter2)":  {"`[hidden]` cannot be resolved"},
		"CREATE TEMPORARY VIEW v USING avro OPTIONS (path 'a')": {"org.apache.spark:spark-avro_2.13:4."},
		"CREATE TEMPORARY VIEW v USING jdbc OPTIONS (url 'jdbc:sqlite:a?password=hunter2', dbtable 't')": {"org.xerial:sqlite-jdbc"},
	} {
		_, err := jsonLines(t.Context(), s, SQL(query))
		fails(t, err, permanent, parts...)
	}
	fails(t, open(t, Config{URL: testenv.Spark(t), TLS: &tls.Config{}}).exec(t.Context(), "SELECT 1"), permanent, "does not speak TLS")
	broken := open(t, Config{URL: testenv.Spark(t), Setup: []string{"CREATE TEMPORARY VIEW v USING jdbc OPTIONS (password hunter2)"}})
	fails(t, broken.exec(t.Context(), "SELECT 1"), permanent, "setup statement 1", "line 1, pos 53")
}

func TestStoreSparkLosesTheSession(t *testing.T) {
	s := open(t, Config{URL: testenv.Spark(t), Setup: []string{"CREATE TEMPORARY VIEW v AS SELECT 1 AS n"}})
	s.gives(t, SQL("SELECT * FROM v"), `{"n":1}`)
	for _, lose := range []func(){
		func() { s.link.release(t.Context(), s.link.id) },
		func() { s.link.serverID = new("that of a server which has since restarted") },
	} {
		lose()
		fails(t, s.exec(t.Context(), "SELECT * FROM v"), retried, "lost the session")
		s.gives(t, SQL("SELECT * FROM v"), `{"n":1}`)
	}
}

func TestStoreSparkJobsAreInterrupted(t *testing.T) {
	s, pages := open(t, Config{URL: testenv.Spark(t)}), testenv.Require(t, "REEL_TEST_SPARK_UI")+"/api/v1/applications"
	get := func(address string) string {
		response, err := http.Get(address)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}
	application := strings.Split(get(pages), `"`)[3]
	for _, way := range []string{"context", "session"} {
		l, err := s.ready(t.Context(), nil)
		must(t, err)
		running := func() bool { return strings.Contains(get(pages+"/"+application+"/jobs?status=running"), l.id) }
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error, 1)
		go func() {
			_, err := jsonLines(ctx, s, SQL("SELECT reflect('java.lang.Thread', 'sleep', 100 + id % 2) FROM range(0, 9000, 1, 1)"))
			ended <- err
		}()
		testenv.Eventually(t, "the job to start", running)
		switch way {
		case "context":
			cancel()
			same(t, <-ended, context.Canceled)
		case "session": // which must not pass for the end of the rows
			l.release(t.Context(), l.id)
			fails(t, <-ended, retried)
		}
		testenv.Eventually(t, "the job to end", func() bool { return !running() })
	}
}

func TestStoreSparkReadsAndWritesADatabase(t *testing.T) {
	s, database := open(t, Config{URL: testenv.Spark(t)}), testenv.Postgres(t)
	u, err := url.Parse(database)
	must(t, err)
	password, _ := u.User.Password()
	options := map[string]string{"url": "jdbc:postgresql://" + u.Host + u.Path, "user": u.User.Username()}
	secrets := map[string]string{"password": password}

	rows := SQL("SELECT id FROM step WHERE id > 1").With("step", SQL("SELECT * FROM range(0, 10, 1, 2)"))
	made := Write{Format: "jdbc", Options: merged(options, map[string]string{"dbtable": "made"}), Secrets: secrets}
	written, err := s.Write(t.Context(), rows, made)
	must(t, err)
	same(t, written, 8)
	written, err = s.Write(t.Context(), rows.where("false"), made)
	must(t, err)
	same(t, written, 0)

	read := func(predicates ...string) (string, error) {
		r, err := s.Relation(t.Context(), handoff.Reading{
			Format: handoff.JDBC, Options: options, Secrets: secrets, Query: "SELECT * FROM made -- all", Predicates: predicates,
		})
		must(t, err)
		return jsonLines(t.Context(), s, r.Select("id", "spark_partition_id() AS task"))
	}
	got, err := read("t.id < 3", "t.id = 9")
	must(t, err)
	same(t, got, `{"id":2,"task":0}`+"\n"+`{"id":9,"task":1}`)
	got, err = read()
	must(t, err)
	same(t, got, "")

	secrets["password"] = "hunter2"
	_, err = read()
	fails(t, err, permanent, "password authentication failed")
	down := testenv.Proxy(t, database)
	down.Cut()
	options["url"] = "jdbc:postgresql://" + strings.SplitN(down.URL, "@", 2)[1]
	_, err = read()
	fails(t, err, retried, "FAILED_JDBC")
}

func TestStoreSparkSeesNewFilesInEachReading(t *testing.T) {
	s, folder := open(t, Config{URL: testenv.Spark(t)}), t.TempDir()
	reading := handoff.Reading{
		Format: handoff.SQL, Query: "SELECT n FROM files", Predicates: []string{"t.n = 1", "t.n > 1"},
		Setup: []string{"CREATE TEMPORARY VIEW files (n int) USING csv OPTIONS (path " + QuoteText(folder) + ")"},
	}
	for i, want := range []string{`{"n":1}`, `{"n":1}` + "\n" + `{"n":2}`} {
		must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), fmt.Appendln(nil, i+1), 0o644))
		r, err := s.Relation(t.Context(), reading)
		must(t, err)
		s.gives(t, r, want)
	}
	_, err := s.Write(t.Context(), SQL("SELECT 1"), Write{Format: "json", Path: folder, New: true})
	fails(t, err, permanent, "PATH_ALREADY_EXISTS")
}

func TestStoreSparkWritesAndReadsKafka(t *testing.T) {
	s, broker := open(t, Config{URL: testenv.Spark(t)}), testenv.Kafka(t)
	topic := testenv.Topic(t, broker, 1)
	options := map[string]string{"kafka.bootstrap.servers": strings.TrimPrefix(broker, "kafka://"), "topic": topic}
	rows := SQL("SELECT string(id) AS value FROM range(0, 3, 1, 1)")
	written, err := s.Write(t.Context(), rows, Write{Format: "kafka", Options: options})
	must(t, err)
	same(t, written, 3)

	options["assign"], options["startingOffsets"] = fmt.Sprintf(`{%q:[0]}`, topic), fmt.Sprintf(`{%q:{"0":2}}`, topic)
	r, err := s.Relation(t.Context(), handoff.Reading{Format: handoff.Kafka, Options: options})
	must(t, err)
	s.gives(t, r.Select("offset", "string(value) AS value"), `{"offset":2,"value":"2"}`)

	producer, err := kgo.NewClient(kgo.SeedBrokers(options["kafka.bootstrap.servers"]))
	must(t, err)
	defer producer.Close()
	must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Timestamp: time.UnixMilli(-1)}).FirstErr())
	s.gives(t, r.where("timestamp IS NULL").Select("offset"), `{"offset":3}`)
}
