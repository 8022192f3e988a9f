package mongo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/address"
)

// patience bounds connecting and each of the driver's heartbeats, unless the URL
// sets other limits. A query may take any time, but ends when a heartbeat fails.
const patience = 5 * time.Second

// OpenSource is like [NewSource] with a client of its own, which the Closer
// disconnects. The URL is a mongodb:// or mongodb+srv:// connection string that
// names a database. OpenSource neither connects nor looks a name up.
func OpenSource(url string, o SourceOptions) (reel.Source, io.Closer, error) {
	c, err := newConnection(strings.TrimSpace(url))
	if err != nil {
		return nil, nil, blame.Setting("url", "%w", err)
	}
	source, err := newSource(c.database, o)
	if err != nil {
		return nil, nil, err
	}
	return source, c, nil
}

// A connection makes its client at the first use, as the driver connects at once.
type connection struct {
	url, name string
	// exposed is true if the login would cross a network in clear, which the URL does not allow.
	exposed bool

	mu     sync.Mutex
	client *mongo.Client
}

// urlParts sets the hosts apart, since package url cannot read a list of them.
var urlParts = regexp.MustCompile(`^(mongodb(?:\+srv)?://(?:[^/?@]*@)?)[^/?@]+([/?].*)?$`)

func newConnection(raw string) (*connection, error) {
	parts := urlParts.FindStringSubmatch(raw)
	if parts == nil {
		return nil, address.ErrMalformed
	}
	u, err := address.Parse(parts[1] + "hosts" + parts[2])
	if err != nil {
		return nil, err
	}
	parameters, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, ";", "&"))
	if err != nil {
		return nil, address.ErrMalformed // the driver would quote the value, which can be a password
	}
	for name, values := range parameters {
		if only, fixed := map[string]string{"readpreference": "primary", "readconcernlevel": "majority"}[strings.ToLower(name)]; fixed && !strings.EqualFold(values[0], only) {
			return nil, fmt.Errorf("%s can only be %s, or reel could pass over documents or read some that are then rolled back: remove it", name, only)
		}
	}
	c := &connection{url: raw, name: strings.TrimPrefix(u.Path, "/")}
	if c.name == "" {
		return nil, errors.New("name the database, as in mongodb://localhost:27017/shop")
	}
	if u.Scheme == "mongodb" { // the driver reads no other without asking DNS
		o := c.options()
		if err := o.Validate(); err != nil {
			return nil, c.explain(err)
		}
		c.exposed = o.TLSConfig == nil && o.Auth != nil && slices.Contains(tellingLogins, strings.ToUpper(o.Auth.AuthMechanism)) &&
			!slices.ContainsFunc(slices.Collect(maps.Keys(parameters)), namesTLS)
		if i := slices.IndexFunc(o.Hosts, isRemote); c.exposed && i >= 0 {
			return nil, exposure(o.Hosts[i])
		}
	}
	return c, nil
}

// tellingLogins send the password or a token itself. SCRAM, the default, sends only a proof.
var tellingLogins = []string{"PLAIN", "MONGODB-OIDC", "MONGODB-AWS"}

func namesTLS(parameter string) bool {
	return strings.EqualFold(parameter, "tls") || strings.EqualFold(parameter, "ssl")
}

func isRemote(server string) bool {
	return !strings.HasSuffix(server, ".sock") && !address.IsLoopback((&url.URL{Host: server}).Hostname())
}

func exposure(server string) error {
	return reel.Permanentf("this authMechanism would send the password or token to %s in clear: add tls=true to the URL, or tls=false to allow that", server)
}

// A localDialer keeps a login from the remote members that a local server names.
type localDialer struct{ options.ContextDialer }

func (d localDialer) DialContext(ctx context.Context, network, server string) (net.Conn, error) {
	if isRemote(server) {
		return nil, exposure(server)
	}
	return d.ContextDialer.DialContext(ctx, network, server)
}

// explain says what to look for, as the driver keeps its reasons to itself.
func (c *connection) explain(err error) error {
	switch {
	case errors.Is(err, connstring.ErrInvalidOption):
		return reel.Permanentf("the driver refuses the value of a parameter in the URL: compare them with MongoDB's connection string options")
	case !errors.Is(err, connstring.ErrInvalidConnString):
		return reel.Permanent(err)
	case strings.HasPrefix(c.url, connstring.SchemeMongoDBSRV):
		return errors.New("found no servers for the mongodb+srv URL: it needs one host name without a port, for which DNS answers with SRV records, " +
			"and a percent-encoded password")
	}
	return reel.Permanentf("the driver refuses the URL: check its hosts and ports, and percent-encode the password (: as %%3A)")
}

func (c *connection) options() *options.ClientOptions {
	o := options.Client().SetAppName("reel").SetConnectTimeout(patience).SetHeartbeatInterval(patience).SetServerSelectionTimeout(patience).ApplyURI(c.url)
	if c.exposed {
		o.SetDialer(localDialer{new(net.Dialer)})
	}
	return o
}

func (c *connection) database() (*mongo.Database, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		client, err := mongo.Connect(c.options())
		if err != nil {
			return nil, c.explain(err)
		}
		c.client = client
	}
	return c.client.Database(c.name), nil
}

func (c *connection) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return c.client.Disconnect(ctx)
}
