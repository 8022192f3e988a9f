package sparkconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
	"github.com/reel/reel/internal/test/testenv"
)

func TestOpenRefusesBadSettings(t *testing.T) {
	for _, c := range []Config{
		{URL: "sc://127.0.0.1"}, {URL: "spark://"}, {URL: "spark://me:hunter2@127.0.0.1"}, {URL: "spark://127.0.0.1?token=hunter2"},
		{URL: "spark://127.0.0.1:15002/;token=hunter2"}, {URL: "spark://127.0.0.1", Token: "Bearer hunter2"},
	} {
		if _, err := Open(c); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	same(t, open(t, Config{URL: "spark://127.0.0.1/"}).Address(), "spark://127.0.0.1:15002")
}

func TestSetupRunsAgainInEachNewSession(t *testing.T) {
	var m mock
	proxy := testenv.Proxy(t, m.start(t))
	s := open(t, Config{URL: proxy.URL, Setup: []string{"a", "b"}})
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() {
			if _, err := s.ready(t.Context(), []string{"c"}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()

	m.restart()
	fails(t, s.exec(t.Context(), "lost"), retried, "lost the session")
	must(t, s.exec(t.Context(), "x"))

	proxy.Cut()
	fails(t, s.exec(t.Context(), "lost"), retried, s.Address())
	fails(t, s.exec(t.Context(), "lost"), retried, s.Address())
	proxy.Restore()
	must(t, s.exec(t.Context(), "y"))

	must(t, s.Close())
	fails(t, s.exec(t.Context(), "late"), permanent, "closed")
	same(t, m.history(), "1 a, 1 b, 1 c, 1 release, 2 a, 2 b, 2 c, 2 x, 2 release, 3 a, 3 b, 3 c, 3 y, 3 release")
}

func TestFailedSetupStartsOver(t *testing.T) {
	var once sync.Once
	m := mock{run: func(_ context.Context, text string, _ *responses) (err error) {
		if text == "b" {
			once.Do(func() { err = thrown("not now") })
		}
		return err
	}}
	s := open(t, Config{URL: m.start(t), Setup: []string{"a", "b"}})
	fails(t, s.exec(t.Context(), "x"), retried, "setup statement 2: Spark: not now")
	must(t, s.exec(t.Context(), "x"))
	same(t, m.history(), "1 a, 1 b, 1 release, 2 a, 2 b, 2 x")
}

// endless sends two rows, and then nothing.
func endless(t *testing.T) *mock {
	batch := batchOf(t, `[{"n":1},{"n":2}]`, arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int32})
	return &mock{run: func(ctx context.Context, _ string, out *responses) error {
		if err := out.Send(&wire.ExecuteResponse{Batch: batch}); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}}
}

func TestLeavingAQueryInterruptsIt(t *testing.T) {
	m := endless(t)
	s := open(t, Config{URL: m.start(t)})
	must(t, s.Query(t.Context(), SQL("stopped"), func(*Row) error { return ErrStop }))
	own := errors.New("the caller's own")
	same(t, s.Query(t.Context(), SQL("failed"), func(*Row) error { return own }), own)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	same(t, s.Query(ctx, SQL("cancelled"), func(*Row) error { cancel(); return nil }), context.Canceled)
	same(t, m.history(), "1 stopped, 1 interrupt, 1 failed, 1 interrupt, 1 cancelled, 1 interrupt")
}

func TestCloseEndsAQuery(t *testing.T) {
	s := open(t, Config{URL: endless(t).start(t)})
	fails(t, s.Query(t.Context(), SQL("q"), func(*Row) error { return s.Close() }), permanent, "closed")
}

func TestResultThatIsCutShortIsAnError(t *testing.T) {
	proxy := testenv.Proxy(t, endless(t).start(t))
	s := open(t, Config{URL: proxy.URL})
	fails(t, s.Query(t.Context(), SQL("q"), func(*Row) error { proxy.Cut(); return nil }), retried)
}

func TestSilentServerIsNoticed(t *testing.T) {
	proxy := testenv.Proxy(t, endless(t).start(t))
	s := open(t, Config{URL: proxy.URL})
	_, err := s.Version(t.Context())
	must(t, err)
	s.quiet, s.patience = time.Millisecond, 50*time.Millisecond
	proxy.Silence()
	fails(t, s.exec(t.Context(), "q"), retried, "has not answered")
	fails(t, s.exec(t.Context(), "q"), retried, "has not answered") // while connecting
	proxy.Restore()
}

func TestQuietJobIsWaitedFor(t *testing.T) {
	probes := make(chan struct{}, 3)
	m := mock{run: func(context.Context, string, *responses) error {
		for range 2 * cap(probes) {
			<-probes
		}
		return nil
	}}
	m.build(t)
	inner := m.Config.Handler
	m.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner.ServeHTTP(w, r)
		select {
		case probes <- struct{}{}:
		default:
		}
	})
	m.Start()
	s := open(t, Config{URL: m.url()})
	s.quiet = time.Millisecond
	must(t, s.exec(t.Context(), "q"))
}

func TestTokenAndTLS(t *testing.T) {
	secure := mock{token: "hunter2"}
	secure.build(t)
	secure.StartTLS()
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(secure.Certificate())
	try := func(c Config) error { return open(t, c).exec(t.Context(), "q") }

	must(t, try(Config{URL: secure.url(), TLS: trusting, Token: "hunter2"}))
	fails(t, try(Config{URL: secure.url(), TLS: trusting, Token: "hunter3"}), permanent, "check the setting token")
	fails(t, try(Config{URL: secure.url(), TLS: &tls.Config{}}), permanent, "tls.ca")
	fails(t, try(Config{URL: secure.url()}), retried, "check the setting tls")
	fails(t, try(Config{URL: new(mock).start(t), TLS: trusting}), retried, "setting tls")

	var other mock
	other.build(t)
	other.Config.Handler = http.NotFoundHandler()
	other.Start()
	fails(t, try(Config{URL: other.url()}), permanent, "is not a Spark Connect server")
}

func TestMisuseIsRefusedWithoutACall(t *testing.T) {
	var m mock
	s := open(t, Config{URL: m.start(t)})
	_, err := s.Relation(t.Context(), handoff.Reading{Format: "tape"})
	fails(t, err, permanent, "tape")
	same(t, m.history(), "")
}
