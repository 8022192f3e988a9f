package mongo

import (
	"context"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/dns"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func openURL(t *testing.T, url string) reel.Source {
	t.Helper()
	source, client, err := OpenSource(url, by())
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return source
}

func failureAt(t *testing.T, url string) error {
	t.Helper()
	_, err := openURL(t, url).Describe(t.Context())
	return err
}

func certificate(t *testing.T, file string) string {
	return url.QueryEscape(filepath.Join(testenv.Require(t, "REEL_TEST_MONGO_CERTS"), file))
}

func TestURLs(t *testing.T) {
	for url, words := range map[string]string{
		"mongodb://u:secret@a:1":                               "name the database",
		"mongodb://u:secret/x@a/db":                            "malformed",
		"mongodb://u:x@secret@a/db":                            "malformed",
		"mongodb://u:secret%@a/db":                             "malformed",
		"mongodb://u:secret:x@a/db":                            "%3A",
		"mongodb://a/db?tls=secret":                            "value of a parameter",
		"mongodb://a/db?tlsCertificateKeyFilePassword=secret%": "malformed",
		"mongodb://u:secret@a/db?readPreference=nearest":       "readPreference can only be primary",
		"mongodb://u:secret@a/db?readConcernLevel=local":       "can only be majority",
		"mongodb://u:secret@a/db?tlsCAFile=no-such-file":       "TLS CA file",
		"mongodb://u:secret@a:1,b:2/db?directConnection=true":  "multiple hosts",
	} {
		_, _, err := OpenSource(url, by())
		expectWords(t, err, "url: ", words)
	}
	openURL(t, "mongodb://u:p%40@a:1,[::1]:2,c/db?replicaSet=r&readPreference=primary")
}

func TestLoginsAndGrants(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	reading := db.User("secret/@", `["read"]`)
	describe(t, openURL(t, reading)).expect(3, 1, 2, 3, 4)
	expectRefusal(t, failureAt(t, strings.Replace(reading, "secret", "secrets", 1)), "refused the login", "authSource")
	_, anonymous, _ := strings.Cut(db.URL, "@")
	expectRefusal(t, failureAt(t, "mongodb://"+anonymous), "not authorized", `role: "read"`)
	expectRefusal(t, failureAt(t, db.User("secret", `[]`)), "not authorized", `role: "read"`)

	db.Run(`{"createRole": "finder", "roles": [], "privileges": [{"resource": {"db": "` + db.Name() + `", "collection": "docs"}, "actions": ["find"]}]}`)
	r := describe(t, openURL(t, db.User("secret", `["finder"]`)))
	if r.expect(3, 1, 2, 3, 4); !r.warns("cannot notice") || strings.Contains(r.info.Identity, "UUID") {
		t.Errorf("Describe says %+v", r.info)
	}
	_, err := r.source.(reel.Measurer).Measure(t.Context(), []reel.Range{r.at})
	must(t, err)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	trusting := "&tls=true&tlsCAFile=" + certificate(t, "ca.crt")
	describe(t, openURL(t, db.URL+trusting)).expect(3, 1, 2, 3, 4)
	describe(t, openURL(t, db.URL+trusting+"&tlsCertificateKeyFile="+certificate(t, "client.pem"))).expect(3, 1, 2, 3, 4)
	expectRefusal(t, failureAt(t, db.URL+"&tls=true"), "certificate", "tlsCAFile")
}

// The driver has one resolver for the process, so this test runs alone. It asks no DNS server.
func TestSRV(t *testing.T) {
	db := docsIn(t, may...)
	u, err := url.Parse(db.URL)
	must(t, err)
	port, err := strconv.Atoi(u.Port())
	must(t, err)
	var lookups atomic.Int32
	defer func(usual *dns.Resolver) { dns.DefaultResolver = usual }(dns.DefaultResolver)
	dns.DefaultResolver = &dns.Resolver{
		LookupTXT: func(string) ([]string, error) { return []string{"authSource=admin"}, nil },
		LookupSRV: func(_, _, name string) (string, []*net.SRV, error) {
			if lookups.Add(1) == 1 {
				return "", nil, &net.DNSError{Err: "no answer", Name: name, IsTimeout: true}
			}
			return "", []*net.SRV{{Target: u.Hostname(), Port: uint16(port)}}, nil
		},
	}
	// The driver wants a target in the name's own domain, so the name is made from the address.
	_, domain, _ := strings.Cut(u.Hostname(), ".")
	source := openURL(t, "mongodb+srv://"+u.User.String()+"@cluster."+domain+u.Path+"?tlsCAFile="+certificate(t, "ca.crt"))
	if lookups.Load() != 0 {
		t.Fatal("OpenSource has looked the name up")
	}
	if _, err := source.Describe(t.Context()); err == nil || reel.IsPermanent(err) {
		t.Fatalf("a look-up that failed gave %v", err)
	}
	describe(t, source).expect(3, 1, 2, 3, 4)
}

func TestReadsAreOfThePrimarysMajority(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	var reads atomic.Int32
	monitor := &event.CommandMonitor{Started: func(_ context.Context, e *event.CommandStartedEvent) {
		mode, _ := e.Command.Lookup("$readPreference", "mode").StringValueOK()
		level, _ := e.Command.Lookup("readConcern", "level").StringValueOK()
		if e.CommandName == "find" || e.CommandName == "aggregate" {
			if reads.Add(1); level != "majority" || mode != "" && mode != "primary" {
				t.Errorf("sent %s", e.Command)
			}
		}
	}}
	client, err := mongo.Connect(options.Client().ApplyURI(db.URL + "&readPreference=nearest&readConcernLevel=local").SetMonitor(monitor))
	must(t, err)
	defer func() { must(t, client.Disconnect(t.Context())) }()
	source, err := NewSource(client.Database(db.Name()), by())
	must(t, err)
	if describe(t, source).expect(3, 1, 2, 3, 4); reads.Load() == 0 {
		t.Error("saw no read")
	}
}

func TestAnOutageIsAnErrorThatPasses(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*testenv.TCPProxy){"silence": (*testenv.TCPProxy).Silence, "cut": func(p *testenv.TCPProxy) { p.CutAfter(300) }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := testenv.Proxy(t, docsIn(t, may...).URL+"&directConnection=true&heartbeatFrequencyMS=500&connectTimeoutMS=1000&serverSelectionTimeoutMS=1000")
			r := &reader{t: t, source: openURL(t, proxy.URL), at: reel.Range{Partition: "docs"}}
			testenv.Eventually(t, "a connection", func() bool { // which a busy machine may not make in a second
				_, err := r.source.Describe(t.Context())
				return err == nil
			})
			fault(proxy)
			if _, err := r.step(10); err == nil || reel.IsPermanent(err) {
				t.Fatalf("got %v", err)
			}
			proxy.Restore()
			testenv.Eventually(t, "the documents", func() bool {
				got, err := r.step(10)
				return err == nil && len(got) == len(may)
			})
		})
	}
}

// OpenSource does not connect, so nothing is sent to the hosts that are named here.
func TestAPasswordGoesInClearOnlyIfAllowed(t *testing.T) {
	const remote = "mongodb://u:secret@localhost,db.invalid/shop?authMechanism="
	_, _, err := OpenSource(remote+"PLAIN", by())
	expectWords(t, err, "db.invalid", "in clear", "tls=false")
	for _, url := range []string{remote + "PLAIN&tls=false", remote + "PLAIN&ssl=true", remote + "SCRAM-SHA-256", "mongodb://u:secret@[::1]:1/shop?authMechanism=PLAIN"} {
		openURL(t, url)
	}
	_, err = localDialer{}.DialContext(t.Context(), "tcp", "member.invalid:27017") // it has nothing to dial with
	expectRefusal(t, err, "in clear")
}
