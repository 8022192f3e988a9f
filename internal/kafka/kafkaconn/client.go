// Package kafkaconn is what reel's Kafka code shares: dialing, explaining
// errors, asking about topics, and reading partitions by exact position.
package kafkaconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/retry"
)

// Options are what kafka.Connection and series.Connection convert to. Those describe the fields.
type Options struct {
	URL         string
	Brokers     []string
	SASL        string
	TLS         *tls.Config
	Unencrypted bool
	Client      []kgo.Opt
}

// A Client asks a cluster about topics and fetches from it.
type Client struct {
	*kgo.Client
	// Topic is the URL's path, which may be empty.
	Topic string

	roster     *roster
	controller *controller
	seen       *sync.Map // the names of the topics that existed when last asked about
	name       string    // the cluster, for messages
	user       string
	mechanism  string
	encrypted  bool
}

// defaultPatience is how long a request, with its retries, may go unanswered.
const defaultPatience = 10 * time.Second

// Open checks the options and makes a client. It does not connect.
func Open(o Options) (*Client, error) { return newClient(o, CheckTopicName) }

// OpenPattern is like [Open], but the URL's topic may have the placeholders of package route.
func OpenPattern(o Options) (*Client, error) {
	return newClient(o, func(pattern string) error {
		if route.Varies(pattern) && CheckTopicName(strings.NewReplacer(route.Table, "t", route.Schema, "s").Replace(pattern)) == nil {
			return nil
		}
		return CheckTopicName(pattern)
	})
}

func newClient(o Options, checkTopic func(string) error) (*Client, error) {
	u, err := address.Parse(cmp.Or(o.URL, "kafka:///"))
	switch {
	case err != nil:
		return nil, err
	case u.Scheme != "kafka":
		return nil, errors.New("a Kafka URL looks like kafka://host:9092/topic")
	case u.RawQuery != "":
		return nil, errors.New("a Kafka URL takes no parameters: use the settings brokers, sasl and tls")
	}
	seeds := append(strings.FieldsFunc(u.Host, func(r rune) bool { return r == ',' }), o.Brokers...)
	if len(seeds) == 0 && len(o.Client) == 0 {
		return nil, errors.New("the Kafka URL names no broker: write it as kafka://host:9092/topic")
	}
	if slices.ContainsFunc(o.Brokers, func(b string) bool { return b == "" || strings.ContainsAny(b, "@/, ") }) {
		return nil, errors.New("write each of brokers as host:port; a user and password go in the URL")
	}
	c := &Client{
		Topic:      strings.Trim(u.Path, "/"),
		name:       "Kafka",
		user:       u.User.Username(),
		mechanism:  strings.ToLower(o.SASL),
		encrypted:  o.TLS != nil,
		seen:       new(sync.Map),
		controller: new(controller),
	}
	options := []kgo.Opt{
		kgo.ClientID("reel"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(5 * time.Second),
		kgo.RequestTimeoutOverhead(defaultPatience),
		// The defaults would stall a step for seconds behind a new topic, or
		// behind the end of the transaction before it.
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.ConcurrentTransactionsBackoff(2 * time.Millisecond),
		// The client can need several retries in a row to find a broker that has come back.
		kgo.RetryBackoffFn(retry.Backoff{First: 5 * time.Millisecond, Max: 500 * time.Millisecond}.After),
	}
	if c.Topic != "" {
		if err := checkTopic(c.Topic); err != nil {
			return nil, err
		}
	}
	if len(seeds) > 0 {
		c.name += " at " + strings.Join(seeds, ",")
		options = append(options, kgo.SeedBrokers(seeds...))
	}
	if c.encrypted {
		options = append(options, kgo.DialTLSConfig(o.TLS))
		if c.user != "" {
			c.mechanism = cmp.Or(c.mechanism, "plain")
		}
	}
	if c.user != "" || c.mechanism != "" {
		login, err := mechanism(c.mechanism, u.User)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(login))
	}
	options = append(options, o.Client...)
	watch, stop := context.WithCancel(context.Background())
	if c.roster, err = newRoster(watch, options); err != nil {
		stop()
		return nil, wrongSettings(err)
	}
	if c.mechanism == "plain" && !c.roster.tls && !o.Unencrypted {
		stop()
		return nil, blame.Setting("sasl", "plain without tls would send the password in clear: set `tls: true` (--tls), or on a trusted "+
			"network `tls: false` (--tls=false; Unencrypted in Go)")
	}
	if c.Client, err = c.Another(); err != nil {
		stop()
		return nil, err
	}
	context.AfterFunc(c.Context(), stop)
	return c, nil
}

// Another makes a separate client of the same cluster, which the caller closes.
// It starts from all the brokers that c has learnt of.
func (c *Client) Another(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(c.roster.clientOptions(), options...)...)
	if err != nil {
		return nil, wrongSettings(err)
	}
	return client, nil
}

func wrongSettings(err error) error { return fmt.Errorf("the Kafka settings are wrong: %w", err) }

// Separate returns a copy of c with its own connections, which the caller closes.
// A broker answers a connection in order, so a long poll holds up all that share it.
func (c *Client) Separate() (_ *Client, err error) {
	separate := *c
	separate.Client, err = c.Another()
	return &separate, err
}

func mechanism(name string, user *url.Userinfo) (sasl.Mechanism, error) {
	const names = "plain, scram-sha-256 or scram-sha-512"
	password, _ := user.Password()
	var login sasl.Mechanism
	switch name {
	case "plain":
		login = plain.Auth{User: user.Username(), Pass: password}.AsMechanism()
	case "scram-sha-256":
		login = scram.Auth{User: user.Username(), Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		login = scram.Auth{User: user.Username(), Pass: password}.AsSha512Mechanism()
	case "":
		return nil, errors.New("the Kafka URL has a user, so set sasl to " + names)
	default:
		return nil, fmt.Errorf("sasl is %q, but must be %s", name, names)
	}
	if user.Username() == "" || password == "" {
		return nil, errors.New("sasl needs a user and a password: write the URL as kafka://user:password@host:port/topic")
	}
	return login, nil
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckTopicName refuses a name that no broker would take.
func CheckTopicName(name string) error {
	if !topicName.MatchString(name) || len(name) > 249 || name == "." || name == ".." {
		return fmt.Errorf("%.300q is not a topic's name: use up to 249 letters, digits, dots, underscores and hyphens", name)
	}
	return nil
}
