package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestWrongSettings(t *testing.T) {
	for want, c := range map[string]Connection{
		"percent-encode":  {URL: "kafka://u:hunter2/#@127.0.0.1/t"},
		"looks like":      {URL: "http://127.0.0.1/t"},
		"no parameters":   {URL: "kafka://127.0.0.1/t?password=hunter2"},
		"names no broker": {URL: "kafka:///t"},
		"host:port;":      {URL: "kafka:///t", Brokers: []string{"u:hunter2@127.0.0.1"}},
		"host:port/topic": {URL: "kafka://127.0.0.1"},
		"topic's name":    {URL: "kafka://127.0.0.1/a/b"},
		"set sasl":        {URL: "kafka://u:hunter2@127.0.0.1/t"},
		"must be plain":   {URL: "kafka://u:hunter2@127.0.0.1/t", SASL: "scram"},
		"in clear":        {URL: "kafka://u:hunter2@127.0.0.1/t", SASL: "PLAIN"},
		"needs a user":    {URL: "kafka://127.0.0.1/t", SASL: "plain"},
	} {
		_, sourceErr := NewSource(c, SourceOptions{})
		_, sinkErr := NewSink(c, SinkOptions{})
		for _, err := range []error{sourceErr, sinkErr} {
			if wantError(t, err, false, want); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v shows the password", err)
			}
		}
	}
	_, err := NewSink(Connection{URL: "kafka://127.0.0.1/t"}, SinkOptions{Compression: "brotli"})
	wantError(t, err, false, "zstd")
}

func TestCallersOwnTLSProtectsThePassword(t *testing.T) {
	s, err := NewSink(Connection{URL: "kafka://u:hunter2@127.0.0.1/t", SASL: "plain", Client: []kgo.Opt{kgo.DialTLS()}}, SinkOptions{})
	must(t, err)
	must(t, s.Close())
}

// wantRefusal checks that connecting fails with one line that has no password.
func wantRefusal(t *testing.T, c Connection, want string) {
	t.Helper()
	c.URL += "/t"
	s, err := NewSink(c, SinkOptions{})
	must(t, err)
	defer s.Close()
	_, err = s.Describe(t.Context(), reel.SourceInfo{})
	u, _ := url.Parse(c.URL)
	password, has := u.User.Password()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || has && strings.Contains(err.Error(), password) {
		t.Errorf("got %v, want one line with %q", err, want)
	}
	t.Log(err)
}

func TestUnreachableBroker(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	wantRefusal(t, Connection{URL: "kafka://" + listener.Addr().String()}, "unreachable")
}

func TestPasswordWithSpecialCharacters(t *testing.T) {
	const password = "t@s/t#1?%:!"
	address, _ := testenv.FakeKafka(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", password))
	s, err := NewSink(Connection{URL: strings.Replace(address, "//", "//"+url.UserPassword("app", password).String()+"@", 1) + "/t", SASL: "plain", Unencrypted: true}, SinkOptions{})
	must(t, err)
	defer s.Close()
	_, err = s.Describe(t.Context(), reel.SourceInfo{})
	must(t, err)
}

func TestSASLAndTLS(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	sasl, mutual := testenv.Require(t, "REEL_TEST_KAFKA_SASL"), testenv.Require(t, "REEL_TEST_KAFKA_MTLS")
	certs := testenv.Require(t, "REEL_TEST_KAFKA_CERTS")
	ca, err := os.ReadFile(filepath.Join(certs, "ca.pem"))
	must(t, err)
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AppendCertsFromPEM(ca)
	certificate, err := tls.LoadX509KeyPair(filepath.Join(certs, "client.pem"), filepath.Join(certs, "client.key"))
	must(t, err)
	identified := &tls.Config{RootCAs: trusting.RootCAs, Certificates: []tls.Certificate{certificate}}

	for name, c := range map[string]Connection{
		"plain":         {URL: sasl, TLS: trusting},
		"scram-sha-256": {URL: sasl, TLS: trusting, SASL: "scram-sha-256"},
		"scram-sha-512": {URL: sasl, TLS: trusting, SASL: "SCRAM-SHA-512"},
		"certificate":   {URL: mutual, TLS: identified},
	} {
		c.URL += "/" + b.topic(1)
		sink, err := NewSink(c, SinkOptions{})
		must(t, err)
		m := reel.Mark{Pipeline: "test", ID: testenv.Name(t), Epoch: 1}
		_, err = sink.Begin(t.Context(), m)
		must(t, err)
		must(t, sink.Write(t.Context(), step(m, name)))
		must(t, sink.Close())
		source, err := NewSource(c, SourceOptions{})
		must(t, err)
		wantValues(t, readAll(t, source, nil, reel.Limits{}), name)
		must(t, source.Close())
	}

	host := sasl[strings.LastIndex(sasl, "@")+1:]
	wrong := "kafka://reel:hunter2@" + host
	for name, refused := range map[string]struct {
		Connection
		want string
	}{
		"wrong plain password": {Connection{URL: wrong, TLS: trusting}, "refused the login"},
		"wrong scram password": {Connection{URL: wrong, TLS: trusting, SASL: "scram-sha-512"}, "refused the login"},
		"no login":             {Connection{URL: "kafka://" + host, TLS: trusting}, "sasl (off)"},
		"needless login":       {Connection{URL: strings.Replace(b.url, "//", "//reel:hunter2@", 1), SASL: "plain", Unencrypted: true}, "takes no SASL"},
		"no TLS":               {Connection{URL: sasl, SASL: "plain", Unencrypted: true}, "expects TLS"},
		"needless TLS":         {Connection{URL: b.url, TLS: trusting}, "tls"},
		"unknown CA":           {Connection{URL: sasl, TLS: &tls.Config{}}, "not trusted"},
		"no certificate":       {Connection{URL: mutual, TLS: trusting}, "tls"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, refused.Connection, refused.want) })
	}
}

func TestMechanismNotOffered(t *testing.T) {
	address, cluster := testenv.FakeKafka(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "app", "hunter2"))
	cluster.ControlKey(int16(kmsg.SASLHandshake), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.SASLHandshakeResponse)
		response.ErrorCode, response.SupportedMechanisms = kerr.UnsupportedSaslMechanism.Code, []string{"PLAIN"}
		return response, nil, true
	})
	wantRefusal(t, Connection{URL: strings.Replace(address, "//", "//app:hunter2@", 1), SASL: "scram-sha-256"}, "does not offer sasl: scram-sha-256")
}

// One broker with Kafka's default settings cannot create its transaction log.
func TestNoTransactionCoordinator(t *testing.T) {
	t.Parallel()
	address, cluster := testenv.FakeKafka(t)
	cluster.ControlKey(int16(kmsg.FindCoordinator), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.FindCoordinatorResponse)
		for _, key := range r.(*kmsg.FindCoordinatorRequest).CoordinatorKeys {
			response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{Key: key, ErrorCode: kerr.CoordinatorNotAvailable.Code})
		}
		return response, nil, true
	})
	s, err := NewSink(Connection{URL: address + "/t", Client: []kgo.Opt{kgo.RequestTimeoutOverhead(2 * time.Second)}}, SinkOptions{})
	must(t, err)
	defer s.Close()
	_, err = s.Begin(t.Context(), reel.Mark{ID: "a", Epoch: 1})
	wantError(t, err, false, "transaction.state.log.replication.factor")
}
