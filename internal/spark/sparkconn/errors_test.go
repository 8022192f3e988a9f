package sparkconn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/spark/sparkconn/wire"
	"github.com/reel/reel/internal/test/testenv/errclass"
)

func exception(message string, classes ...string) *wire.CausesResponse_Exception {
	return &wire.CausesResponse_Exception{Message: message, Classes: classes}
}

func TestExceptionsAreWordedAndClassed(t *testing.T) {
	const (
		analysis = "org.apache.spark.sql.AnalysisException"
		database = "java.sql.SQLException"
		aborted  = "Job aborted due to stage failure: Task 0 in stage 3.0 failed 4 times, most recent failure: " +
			"Lost task 0.3 in stage 3.0 (TID 9) (10.0.0.1 executor 1): "
		stack = "\n\tat org.example.Writer.run(Writer.java:12)\n\nDriver stacktrace:"
	)
	for _, c := range []struct {
		name, state, statement string
		chain                  exceptions
		lasting                bool
		want                   string
	}{
		{"a plan", "42703", "", exceptions{exception("No `x`; line 1 pos 7;\n'Project ['x]\n+- Range")}, permanent, "No `x`; line 1 pos 7"},
		{"an excerpt", "22012", "", exceptions{exception("By zero.\n== SQL (line 2, position 8) ==\n...ter2', 1/0\n ^^^")}, permanent, "By zero. (line 2, position 8)"},
		{"a call site", "", "", exceptions{exception("Stopped.\n\norg.example.Main.main(Main.scala)")}, retried, "Stopped."},
		{"a lost executor", "", "", exceptions{exception(aborted + "ExecutorLostFailure" + stack)}, retried, "a task failed: ExecutorLostFailure"},
		{"a bad row", "", "", exceptions{exception(aborted + "too long" + stack), exception("too long", database)}, permanent, "a task failed: too long"},
		{"a deadlock", "", "", exceptions{exception("ERROR: deadlock detected", database)}, retried, "ERROR: deadlock detected"},
		{"a database that is down", "HV000", "", exceptions{exception("Failed.", analysis), exception("x", database), exception("Refused", "java.net.SocketException")}, retried, "Failed: Refused"},
		{"causes that cannot be had", "HV000", "", nil, retried, "the ..."},
		{"a database that starts", "HV000", "", exceptions{exception("Failed.", analysis), exception("the database system is starting up", database)}, retried, "starting up"},
		{"a file that is gone", "KD001", "", exceptions{exception("Unreadable."), exception("", "java.io.FileNotFoundException")}, retried, "Unreadable: java.io.FileNotFoundException"},
		{"a long message", "", "", exceptions{exception(strings.Repeat("é", 5000))}, retried, "éé…"},
		{"no Kafka", "", "", exceptions{exception("Failed to find data source: kafka. Please deploy it.")}, permanent, "spark-sql-kafka-0-10_2.13:4.9.1 to the"},
		{"no driver", "", "url 'jdbc:mysql://db/shop'", exceptions{exception("No suitable driver", database)}, permanent, "com.mysql:mysql-connector-j"},
		{"no driver class", "", "'jdbc:postgresql://a/b' 'jdbc:mysql://db/shop'", exceptions{exception("org.postgresql.Driver", "java.lang.ClassNotFoundException")}, permanent, "org.postgresql:postgresql"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := mock{causes: c.chain, run: func(context.Context, string, *responses) error {
				return thrown("the start...", "errorId", "1", "classes", `["`+analysis+`"]`, "sqlState", c.state)
			}}
			err := open(t, Config{URL: m.start(t)}).exec(t.Context(), c.statement)
			fails(t, err, c.lasting, c.want)
			if unknown := slices.Contains([]string{"a call site", "a file that is gone", "a long message"}, c.name); unknown != (errclass.Of(err) == errclass.Unknown) {
				t.Errorf("%q is %s", err, errclass.Of(err))
			}
			for _, noise := range []string{"org.example", "stacktrace", "Lost task", "'Project", "ter2"} {
				if strings.Contains(err.Error(), noise) {
					t.Errorf("%q has %q", err, noise)
				}
			}
		})
	}
}

func TestCredentialsInStatementsAreHidden(t *testing.T) {
	m := mock{run: func(_ context.Context, text string, _ *responses) error { return thrown("cannot run " + text) }}
	url := m.start(t)
	for statement, kept := range map[string]string{
		`CREATE VIEW v USING jdbc OPTIONS (user 'ann', password 'hunter2')`:         "user 'ann'",
		`OPTIONS ('PASSWORD' = "a hunter's", dbtable 't')`:                          "dbtable 't'",
		`OPTIONS (password 'it\'s hunter2', pwd 'it''s hunter3')`:                   "pwd",
		`OPTIONS (url 'jdbc:postgresql://db/shop?password=hunter%402&ssl=true')`:    "&ssl=true",
		`OPTIONS (url 'jdbc:sqlserver://db;password=hunter2;encrypt=true')`:         ";encrypt=true",
		`OPTIONS (url 'jdbc:oracle:thin:ann/hunter2@db')`:                           "@db",
		"SELECT * FROM parquet.`s3a://id:hunter/2@bucket/a`":                        "@bucket/a",
		"OPTIONS (`kafka.sasl.jaas.config` 'Plain required password=\"hunter2\";')": "jaas",
		`SET fs.s3a.secret.key = a hunter2`:                                         "fs.s3a.secret.key",
		`SET fs.azure.account.key.shop.dfs.core.windows.net=hunter2==`:              "windows.net",
		`OPTIONS (user ann, password hunter2)`:                                      "user ann",
		`OPTIONS (password 'a', table 'data')`:                                      "password '[hidden]', table 'data'",
	} {
		fails(t, open(t, Config{URL: url, Setup: []string{statement}}).exec(t.Context(), "q"), retried, kept, hidden)
		fails(t, open(t, Config{URL: url}).exec(t.Context(), statement), retried, kept, hidden)
	}
}

func TestCredentialsInOptionsAreHidden(t *testing.T) {
	m := mock{run: func(context.Context, string, *responses) error {
		return thrown("hunter1 hunter2 hunter@3 hunter4 hunter5 hunter6 shop hunt...")
	}}
	s := open(t, Config{URL: m.start(t), Token: "hunter1", Conf: map[string]string{"fs.s3a.secret.key": "hunter2"}})
	source := read("jdbc", map[string]string{"url": "jdbc:x://db/shop?password=hunter%403"}, map[string]string{"x": `password="hunter4";`}, nil)
	_, err := s.Write(t.Context(), SQL("q").With("v", source),
		Write{Options: map[string]string{"password": "hunter5", "dbtable": "shop"}, Secrets: map[string]string{"x": "hunter6"}})
	fails(t, err, retried, strings.Repeat(hidden+" ", 6)+"shop ...")
}

// Open does not connect, so nothing is sent to the host that is named here.
func TestSecretsGoInClearOnlyIfAllowed(t *testing.T) {
	for _, c := range []Config{{Token: "hunter2"}, {Setup: []string{"CREATE VIEW v USING jdbc OPTIONS (password 'hunter2')"}}} {
		c.URL = "spark://spark.invalid"
		_, err := Open(c)
		fails(t, err, permanent, "in clear", "tls: false")
		c.Unencrypted = true
		open(t, c)
		c.URL, c.Unencrypted = "spark://localhost", false
		open(t, c)
	}
	var m mock
	s := open(t, Config{URL: m.start(t)})
	s.exposure = errors.New("in clear") // as if the mock were remote
	if err := s.exec(t.Context(), "SELECT * FROM coins WHERE token = 'ETH'"); err != nil {
		t.Error(err)
	}
	before := m.history()
	_, err := s.Write(t.Context(), SQL("q"), Write{Secrets: map[string]string{"password": "hunter2"}})
	if fails(t, err, permanent, "in clear"); m.history() != before {
		t.Errorf("the server got %s", m.history())
	}
}
