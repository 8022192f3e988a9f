package elastic

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/watchdog"
)

// A Connection says how to reach a server.
type Connection struct {
	// URL is elasticsearch://[user:password@]host[:port][/prefix], or the same with
	// opensearch://. The default port is 9200. The prefix is that of a reverse proxy.
	URL string
	// APIKey is the encoded form of a key, in place of a user and password.
	APIKey string
	// TLS, if set, makes the requests HTTPS.
	TLS *tls.Config
	// Unencrypted lets a password or a key go without TLS to a host that is not loopback.
	Unencrypted bool
	// Transport, if set, sends the requests, and may sign them. It then brings its
	// own TLS settings, and is never closed.
	Transport http.RoundTripper
}

const (
	connectTimeout = 5 * time.Second
	// longestSilence is how long a server may send nothing, also while it searches.
	longestSilence = time.Minute
	// busyTries is how often a request is sent to a server that asks for less. A
	// step takes several requests, and giving up on one discards them all.
	busyTries = 5
)

var busyBackoff = retry.Backoff{First: 100 * time.Millisecond, Max: time.Second, Jitter: 0.5}

// A client follows no redirect, so that credentials go to one host alone.
type client struct {
	transport http.RoundTripper
	own       *http.Transport // nil if the transport is the caller's
	base      string
	header    http.Header
	patience  time.Duration
}

func newClient(c Connection) (*client, error) {
	u, err := address.Parse(c.URL)
	switch {
	case err != nil:
		return nil, blame.Setting("url", "%w", err)
	case u.Scheme != "elasticsearch" && u.Scheme != "opensearch" || u.Hostname() == "":
		return nil, blame.Setting("url", "write it as elasticsearch://host:9200 or opensearch://host:9200")
	case u.RawQuery != "":
		return nil, blame.Setting("url", "takes no parameters: use the settings index, api_key and tls")
	case c.APIKey != "" && u.User != nil:
		return nil, blame.Setting("api_key", "cannot go with a user in the URL: remove one")
	case strings.ContainsFunc(c.APIKey, func(r rune) bool { return r == ':' || unicode.IsSpace(r) || unicode.IsControl(r) }):
		return nil, blame.Setting("api_key", `must be the key's "encoded" form, which is id:key in base64`)
	case c.TLS == nil && !c.Unencrypted && (u.User != nil || c.APIKey != "") && !address.IsLoopback(u.Hostname()):
		return nil, address.Exposure("the password or key", u.Hostname())
	}
	base := url.URL{Scheme: "http", Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9200")), Path: strings.TrimSuffix(u.Path, "/")}
	if c.TLS != nil {
		base.Scheme = "https"
	}
	sample := http.Request{Header: http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"reel"}}}
	if password, _ := u.User.Password(); u.User != nil {
		sample.SetBasicAuth(u.User.Username(), password)
	} else if c.APIKey != "" {
		sample.Header.Set("Authorization", "ApiKey "+c.APIKey)
	}
	made := &client{transport: c.Transport, base: base.String(), header: sample.Header, patience: longestSilence}
	if made.transport == nil {
		made.own = &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig: c.TLS, IdleConnTimeout: 30 * time.Second, ReadBufferSize: 64 << 10, DisableCompression: true,
		}
		made.transport = made.own
	}
	return made, nil
}

// An object is JSON for a request.
type object = map[string]any

// ask decodes the reply to a request.
func (c *client) ask(ctx context.Context, path string, body object, reply any) error {
	return c.stream(ctx, path, body, func(in io.Reader) error { return unreadable(json.UnmarshalRead(in, reply)) })
}

// stream posts body, or gets path if there is none, and has read take a successful reply.
func (c *client) stream(ctx context.Context, path string, body object, read func(io.Reader) error) (err error) {
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		if text, err = json.Marshal(body, json.Deterministic(true)); err != nil {
			return reel.Permanentf("cannot write the request: %w", err)
		}
	}
	for try := range busyBackoff.Tries(ctx) {
		err = c.send(ctx, method, path, text, read)
		if failure, ok := errors.AsType[*serverError](err); !ok || !failure.throttled || try == busyTries {
			return err
		}
	}
	return ctx.Err()
}

func (c *client) send(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	const checks = 60 // so a silence is noticed at most a sixtieth late
	ctx, stop := watchdog.Watchdog{Every: c.patience / checks, Checks: checks}.
		Watch(ctx, func() error { return fmt.Errorf("%w for %v", errSilent, c.patience) })
	defer stop()
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return reel.Permanentf("cannot write the request: %w", err)
	}
	request.Header = c.header.Clone()
	request.Header["Idempotency-Key"] = nil // is not sent; has net/http try again if a kept connection was closed
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return c.unreached(cmp.Or(context.Cause(ctx), err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return failureOf(response)
	}
	if err = read(watchedReader{response.Body, watchdog.Hearing(ctx)}); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

type watchedReader struct {
	io.Reader
	heard func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.heard()
	return r.Reader.Read(p)
}

func (c *client) close() {
	if c.own != nil {
		c.own.CloseIdleConnections()
	}
}
