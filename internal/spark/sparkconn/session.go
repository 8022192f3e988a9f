// Package sparkconn is a small client of Spark Connect: it runs SQL, streams rows
// as JSON, and has the cluster read and write data sources.
//
// Its errors are ready for a pipeline: those that waiting cannot mend are
// [reel.Permanent], and none holds a stack or a credential.
package sparkconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/address"
)

// A Config says where the server is, and what each session on it starts with.
type Config struct {
	// URL is spark://host:port. The port defaults to 15002.
	URL string
	// Token is sent as a bearer token.
	Token string
	// TLS, if set, encrypts the connection.
	TLS *tls.Config
	// Unencrypted lets secrets go without TLS to a host that is not loopback.
	Unencrypted bool
	// Conf is the session's configuration. Its time zone defaults to UTC.
	Conf map[string]string
	// Setup runs, after Conf, in each new session on the server.
	Setup []string
	// DecimalsAsStrings quotes decimals in JSON.
	DecimalsAsStrings bool
}

// A Session outlives the server's sessions: when one is lost, the calls that notice
// fail with an error worth retrying, and the next call sets up another.
// It is safe for concurrent use.
type Session struct {
	config  Config
	host    string
	secrets secrets
	// exposure, if set, is the error for sending a secret.
	exposure error
	// A call that has waited for quiet asks whether the server is still there,
	// and gives it patience to answer.
	quiet, patience time.Duration

	life context.Context
	end  context.CancelCauseFunc

	// turn is a lock that can be waited for under a context. It guards the rest.
	turn    chan struct{}
	scripts [][]string // the setups, which only grow
	link    *link
	// abandoned are the server's sessions that may still be running jobs.
	abandoned []string
}

var errClosed = reel.Permanent(errors.New("the Spark session is closed"))

// Open checks the configuration. It does not connect.
func Open(c Config) (*Session, error) {
	u, err := address.Parse(c.URL)
	switch {
	case err != nil || u.Scheme != "spark" || u.Hostname() == "":
		return nil, blame.Setting("url", "write it as spark://host:15002, with the address of the Spark Connect server")
	case u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "":
		return nil, blame.Setting("url", "takes only a host and a port: use the settings token and tls")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, blame.Setting("token", `must be the token alone, without "Bearer", spaces or line breaks`)
	}
	conf := map[string]string{
		"spark.sql.session.timeZone": "UTC",
		// Spark's own list, less kafka, whose older writer reports nothing that was observed.
		"spark.sql.sources.useV1SourceList": "avro,csv,json,orc,parquet,text",
		// Or Spark folds the parts of a step back into one task, if they are partitioned alike.
		"spark.sql.unionOutputPartitioning": "false",
	}
	maps.Copy(conf, c.Conf)
	c.Conf = conf
	s := &Session{
		config: c, host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "15002")),
		quiet: 15 * time.Second, patience: 45 * time.Second,
		turn: make(chan struct{}, 1), scripts: [][]string{c.Setup},
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.secrets.entrust(c.Token)
	s.secrets.entrust(optionSecrets(c.Conf, nil)...)
	s.secrets.entrust(credentialsIn(c.Setup...)...)
	if c.TLS == nil && !c.Unencrypted && !address.IsLoopback(u.Hostname()) {
		s.exposure = address.Exposure("the token, or a password for Spark to use,", u.Hostname())
	}
	if err := s.checkExposure(); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

// checkExposure fails once the session has a secret that it may not send.
func (s *Session) checkExposure() error {
	if s.secrets.entrusted.Load() {
		return reel.Permanent(s.exposure)
	}
	return nil
}

// Address returns the server's URL, which holds no secret.
func (s *Session) Address() string { return "spark://" + s.host }

// Version returns the server's version of Spark.
func (s *Session) Version(ctx context.Context) (string, error) {
	l, err := s.ready(ctx, nil)
	if err != nil {
		return "", err
	}
	return l.version, nil
}

// Close ends the calls in progress and releases the server's session. A server
// that cannot be reached drops the session by itself in time, so that is no error.
func (s *Session) Close() error {
	s.end(errClosed)
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.link != nil {
		s.abandon()
		s.release(context.Background(), s.link)
		s.link.hangUp()
		s.link = nil
	}
	return nil
}

// ready returns a link whose session has run every setup, the given one too.
func (s *Session) ready(ctx context.Context, setup []string) (*link, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.life.Err() != nil {
		return nil, errClosed
	}
	if len(setup) > 0 && !slices.ContainsFunc(s.scripts, func(known []string) bool { return slices.Equal(known, setup) }) {
		s.scripts = append(s.scripts, slices.Clone(setup))
		s.secrets.entrust(credentialsIn(setup...)...)
	}
	if err := s.checkExposure(); err != nil {
		return nil, err
	}
	if s.link == nil || s.link.life.Err() != nil {
		if s.link != nil {
			s.abandon()
			s.link.hangUp()
		}
		s.link = newLink(s)
	}
	if err := s.prepare(ctx, s.link); err != nil {
		// Which statements took effect is unknown, and few can run twice.
		s.link.lose(fmt.Errorf("%s: the session could not be set up", s.Address()))
		return nil, err
	}
	return s.link, nil
}

func (s *Session) prepare(ctx context.Context, l *link) error {
	if l.version == "" {
		if err := l.greet(ctx); err != nil {
			return err
		}
		s.release(ctx, l)
		if err := l.configure(ctx, s.config.Conf); err != nil {
			return err
		}
	}
	for ; l.scripts < len(s.scripts); l.scripts++ {
		for i, statement := range s.scripts[l.scripts] {
			if err := l.execute(ctx, statementPlan(SQL(statement)), nil); err != nil {
				return fmt.Errorf("setup statement %d: %w", i+1, withoutExcerpt(err))
			}
		}
	}
	return nil
}

// abandon notes the link's session for release, if the server ever knew of it.
func (s *Session) abandon() {
	if s.link.version != "" {
		s.abandoned = append(s.abandoned, s.link.id)
	}
}

// release tries once to end the abandoned sessions, and with them their jobs.
func (s *Session) release(ctx context.Context, through *link) {
	for _, id := range s.abandoned {
		through.release(ctx, id)
	}
	s.abandoned = nil
}
