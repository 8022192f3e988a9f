package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/address"
)

// patience is longer than a server's own limit on a read, whose error says more.
const patience = 30 * time.Second

var consistencies = map[string]gocql.Consistency{"all": gocql.All, "quorum": gocql.Quorum, "local_quorum": gocql.LocalQuorum}

// A link runs statements. It connects when first used, and afresh after a failure.
type link struct {
	cluster     *gocql.ClusterConfig // nil if the session is the caller's
	consistency gocql.Consistency
	pages       pageSizer

	mu      sync.Mutex
	session *gocql.Session
	closed  bool
}

func newLink(c Connection, consistency string) (l *link, keyspace string, err error) {
	level, known := consistencies[cmp.Or(consistency, "all")]
	if !known {
		return nil, "", blame.Setting("consistency", "must be all, quorum or local_quorum")
	}
	l = &link{session: c.Session, consistency: level}
	if c.Session == nil {
		if l.cluster, keyspace, err = clusterAt(c); err != nil {
			return nil, "", blame.Setting("url", "%w", err)
		}
	} else if c.URL != "" || c.TLS != nil {
		return nil, "", errors.New("a Session cannot go with a URL or TLS: remove one")
	}
	return l, keyspace, nil
}

func clusterAt(c Connection) (_ *gocql.ClusterConfig, keyspace string, err error) {
	u, err := address.Parse(c.URL)
	if err != nil {
		return nil, "", err
	}
	keyspace = strings.Trim(u.Path, "/")
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "9042"), 10, 16)
	if err != nil || u.Scheme != "cassandra" || u.Hostname() == "" || u.RawQuery != "" || strings.ContainsAny(u.Host+keyspace, ",/") {
		return nil, "", errors.New("write it as cassandra://[user:password@]host[:port]/keyspace, with one host and no parameters")
	}
	if u.User != nil && c.TLS == nil && !c.Unencrypted && !address.IsLoopback(u.Hostname()) {
		return nil, "", address.Exposure("the password", u.Hostname())
	}
	cluster := gocql.NewCluster(u.Hostname())
	cluster.Port, cluster.ProtoVersion, cluster.NumConns = int(port), 4, 1
	cluster.Timeout, cluster.ConnectTimeout, cluster.WriteCoalesceWaitTime = patience, patience, 0
	// The named host coordinates: the addresses that nodes have for each other are
	// often out of reach, and on no certificate.
	cluster.DisableInitialHostLookup = true
	cluster.Events.DisableNodeStatusEvents, cluster.Events.DisableTopologyEvents, cluster.Events.DisableSchemaEvents = true, true, true
	cluster.Metadata.CacheMode = gocql.Disabled
	cluster.AuthProvider = func(*gocql.HostInfo) (gocql.Authenticator, error) { return nobody{}, nil }
	if u.User != nil {
		password, _ := u.User.Password()
		cluster.AuthProvider, cluster.Authenticator = nil, gocql.PasswordAuthenticator{Username: u.User.Username(), Password: password}
	}
	if c.TLS != nil {
		cluster.SslOpts = &gocql.SslOptions{Config: c.TLS.Clone()}
		cluster.SslOpts.ServerName = cmp.Or(c.TLS.ServerName, u.Hostname())
	}
	return cluster, keyspace, nil
}

// nobody answers a server that asks who connects, when the URL does not say.
type nobody struct{}

func (nobody) Challenge([]byte) ([]byte, gocql.Authenticator, error) {
	return nil, nil, reel.Permanentf("the server needs a user and a password: write cassandra://user:password@host/keyspace")
}

func (nobody) Success([]byte) error { return nil }

// A connectObserver keeps why a connection failed, which the driver passes on only as text.
type connectObserver struct{ failure atomic.Pointer[error] }

func (w *connectObserver) ObserveConnect(c gocql.ObservedConnect) {
	if c.Err != nil {
		w.failure.Store(&c.Err)
	}
}

func (l *link) current() *gocql.Session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}

// open returns the session. The driver cannot be interrupted while it connects,
// so that goes on, for at most its time limits, after ctx has ended.
func (l *link) open(ctx context.Context) (*gocql.Session, error) {
	for {
		if session := l.current(); session != nil {
			return session, nil
		}
		done := make(chan error, 1)
		go func() { done <- l.connect(ctx) }()
		select {
		case err := <-done:
			if err != nil {
				return nil, fmt.Errorf("connect to %s: %w", net.JoinHostPort(l.cluster.Hosts[0], strconv.Itoa(l.cluster.Port)), err)
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *link) connect(ctx context.Context) error {
	cluster, w := *l.cluster, new(connectObserver)
	named, err := net.DefaultResolver.LookupIP(ctx, "ip", cluster.Hosts[0])
	if err != nil {
		return err
	}
	cluster.ConnectObserver, cluster.Hosts = w, nil
	for _, ip := range named {
		cluster.Hosts = append(cluster.Hosts, ip.String())
	}
	// The driver looks for peers after all when its control connection comes back. One
	// in another data center would answer local_quorum from the replicas there.
	cluster.HostFilter = gocql.HostFilterFunc(func(h *gocql.HostInfo) bool { return slices.ContainsFunc(named, h.ConnectAddress().Equal) })
	session, err := cluster.CreateSession()
	if err != nil {
		return explain(*cmp.Or(w.failure.Load(), &err))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		err = reel.Permanentf("the source is closed")
	} else if l.session == nil {
		l.session = session
		return nil
	}
	session.Close()
	return err
}

// drop closes a session that the link has made.
func (l *link) drop(session *gocql.Session) {
	if l.cluster == nil || session == nil {
		return
	}
	l.mu.Lock()
	if l.session == session {
		l.session = nil
	}
	l.mu.Unlock()
	session.Close()
}

func (l *link) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.drop(l.current())
}

// A cell is a value as the protocol carries it. Null is nil, which differs from empty.
type cell []byte

// UnmarshalCQL keeps the driver's own bytes, which it does not reuse.
func (c *cell) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*c = data
	return nil
}

func (c cell) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return c, nil }

// each calls visit for the rows of a statement until it returns false, and
// returns their columns. The next row overwrites the slice, but not its cells.
func (l *link) each(ctx context.Context, s statement, visit func([]gocql.ColumnInfo, []cell) bool) ([]gocql.ColumnInfo, error) {
	session, err := l.open(ctx)
	if err != nil {
		return nil, err
	}
	paging, cancel := context.WithCancel(ctx) // ends the fetch of a page that is not needed
	defer cancel()
	pages := &l.pages
	if !s.bulk { // its rows say nothing about records
		pages = &pageSizer{rows: mostPageRows}
	}
	// The types that came with a prepared statement go out of date with ALTER TYPE.
	iter := session.Query(s.text, s.values...).Consistency(l.consistency).NoSkipMetadata().
		PageSize(pages.size()).Prefetch(1).IterContext(paging)
	columns := iter.Columns()
	row, targets := make([]cell, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = &row[i]
	}
	rows, bytes := 0, 0
	for more := true; more && iter.Scan(targets...); rows++ {
		for _, c := range row {
			bytes += len(c)
		}
		more = visit(columns, row)
	}
	switch err = iter.Close(); {
	case err == nil:
		pages.read(rows, bytes)
		return columns, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !errors.As(err, new(*gocql.RequestErrUnavailable)):
		pages.failed()
	}
	if !errors.As(err, new(gocql.RequestError)) {
		l.drop(session)
	}
	return nil, explain(err)
}

// all returns the rows of a statement that has few.
func (l *link) all(ctx context.Context, s statement) (rows [][]cell, err error) {
	_, err = l.each(ctx, s, func(_ []gocql.ColumnInfo, row []cell) bool {
		rows = append(rows, append([]cell(nil), row...))
		return true
	})
	return rows, err
}
