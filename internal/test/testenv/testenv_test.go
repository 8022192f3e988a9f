package testenv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// verdict records how a helper ends a test, without ending the real one.
type verdict struct {
	testing.TB
	outcome string
}

func (v *verdict) Skipf(string, ...any)  { v.outcome = "skip"; runtime.Goexit() }
func (v *verdict) Fatalf(string, ...any) { v.outcome = "fail"; runtime.Goexit() }

func TestMissingSkipsUnlessRequired(t *testing.T) {
	t.Setenv("REEL_TEST_POSTGRES", "")
	t.Setenv("REEL_TEST_DATA", t.TempDir())
	skipped := t.TempDir()
	t.Setenv("REEL_TEST_SKIPPED", skipped)
	for require, want := range map[string]string{"": "skip", "1": "fail"} {
		t.Setenv("REEL_TEST_REQUIRE", require)
		for what, need := range map[string]func(testing.TB) string{
			"server":  Postgres,
			"file":    func(t testing.TB) string { return Data(t, "absent.csv") },
			"program": func(t testing.TB) string { return Program(t, "no-such-program") },
		} {
			v, done := &verdict{TB: t}, make(chan struct{})
			go func() { defer close(done); need(v) }()
			<-done
			if v.outcome != want {
				t.Errorf("missing %s with REEL_TEST_REQUIRE=%q: got %q, want %q", what, require, v.outcome, want)
			}
		}
	}
	note, err := os.ReadFile(filepath.Join(skipped, t.Name()))
	must(t, "find the note of the skip", err)
	if want := "^" + t.Name() + "$\t"; !strings.HasPrefix(string(note), want) || !strings.HasSuffix(string(note), "testenv\n") {
		t.Errorf("the note is %q", note)
	}
}

func TestName(t *testing.T) {
	t.Run("a long name, with ünicode/and slashes", func(t *testing.T) {
		a, b := Name(t), Name(t)
		if a == b || !regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`).MatchString(a) {
			t.Errorf("got %q and %q", a, b)
		}
	})
}

func TestDatabaseIsDroppedDespiteOpenTransaction(t *testing.T) {
	for _, database := range Databases[1:] { // SQLite has no server to outlive the test
		t.Run(database.Name, func(outer *testing.T) {
			Require(outer, "REEL_TEST_"+strings.ToUpper(database.Name))
			var dbURL string
			outer.Run("use", func(t *testing.T) {
				dbURL = database.URL(t)
				db := Open(outer, dbURL)
				_, err := db.Exec("CREATE TABLE a (id INT); INSERT INTO a VALUES (1)")
				must(t, "create", err)
				tx, err := db.BeginTx(outer.Context(), nil)
				must(t, "begin", err)
				_, err = tx.Exec("INSERT INTO a VALUES (2)")
				must(t, "insert", err)
			})
			name := parseURL(outer, dbURL).Path[1:]
			if err := Open(outer, dbURL).Ping(); !strings.Contains(fmt.Sprint(err), name) {
				outer.Errorf("got %v, want an error about the missing database", err)
			}
		})
	}
}

func TestOpenChecksPassword(t *testing.T) {
	for _, database := range Databases {
		t.Run(database.Name, func(t *testing.T) {
			dbURL := database.URL(t)
			must(t, "ping", Open(t, dbURL).Ping())
			if database.Name == "sqlite" {
				return
			}
			u := parseURL(t, dbURL)
			u.User = url.UserPassword(u.User.Username(), "wrong")
			if err := Open(t, u.String()).Ping(); !strings.Contains(fmt.Sprint(err), "password") {
				t.Errorf("got %v, want the password refused", err)
			}
		})
	}
}

func TestTopic(t *testing.T) {
	for name, broker := range map[string]func(testing.TB) string{
		"real": Kafka,
		"fake": func(t testing.TB) string { url, _ := FakeKafka(t); return url },
	} {
		t.Run(name, func(t *testing.T) {
			brokerURL := broker(t)
			partitions := func(t *testing.T, topic string) (n int) {
				withAdmin(t, parseURL(t, brokerURL).Host, func(ctx context.Context, admin *kadm.Client) {
					topics, err := admin.ListTopics(ctx)
					must(t, "list topics", err)
					n = len(topics[topic].Partitions)
				})
				return n
			}
			var topic string
			t.Run("use", func(t *testing.T) {
				topic = Topic(t, brokerURL, 3)
				if n := partitions(t, topic); n != 3 {
					t.Errorf("got %d partitions, want 3", n)
				}
			})
			Eventually(t, "the topic to go", func() bool { return partitions(t, topic) == 0 })
		})
	}
}

// Tests of SASL and TLS prove something only if the listeners really check.
func TestSecureListeners(t *testing.T) {
	certs := Require(t, "REEL_TEST_KAFKA_CERTS")
	ca, err := os.ReadFile(filepath.Join(certs, "ca.pem"))
	must(t, "read the CA", err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	ping := func(u *url.URL, certificates []tls.Certificate, mechanisms ...sasl.Mechanism) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(u.Host), kgo.SASL(mechanisms...),
			kgo.DialTLSConfig(&tls.Config{RootCAs: roots, Certificates: certificates}))
		if err != nil {
			return err
		}
		defer client.Close()
		return client.Ping(t.Context())
	}

	u := parseURL(t, Require(t, "REEL_TEST_KAFKA_SASL"))
	right, _ := u.User.Password()
	for _, password := range []string{right, "wrong"} {
		auth := scram.Auth{User: u.User.Username(), Pass: password}
		for _, mechanism := range []sasl.Mechanism{
			plain.Auth{User: auth.User, Pass: password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism(),
		} {
			if err := ping(u, nil, mechanism); (err == nil) != (password == right) {
				t.Errorf("%s, right password %t: %v", mechanism.Name(), password == right, err)
			}
		}
	}

	u = parseURL(t, Require(t, "REEL_TEST_KAFKA_MTLS"))
	certificate, err := tls.LoadX509KeyPair(filepath.Join(certs, "client.pem"), filepath.Join(certs, "client.key"))
	must(t, "connect with a certificate", errors.Join(err, ping(u, []tls.Certificate{certificate})))
	if ping(u, nil) == nil {
		t.Error("connected without a certificate")
	}
}
