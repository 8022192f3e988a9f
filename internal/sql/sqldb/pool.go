package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// ConnectTimeout bounds connecting, unless the URL sets another limit.
const ConnectTimeout = 5 * time.Second

// IdleTransactionTimeout is how long a server lets a frozen worker hold its locks.
// Others can wait twice as long: a worker's step and its heartbeat may both be
// queued for the ledger's lock, and each one's time starts when it gets it.
const IdleTransactionTimeout = 20 * time.Second

// A Connector gives a driver's own connections, and errors that say what to do.
type Connector struct {
	driver.Connector
	// Address names the server in errors. It holds no password.
	Address string
	// Advise returns what to do about a failure that waiting cannot mend, and its cause.
	Advise func(err error) (advice string, cause error)
}

// Pool returns a pool of the connector's connections.
func (c Connector) Pool() *sql.DB {
	db := sql.OpenDB(c)
	// A pipeline reads, writes and keeps its ledger at once, every interval.
	db.SetMaxIdleConns(4)
	db.SetConnMaxIdleTime(time.Minute)
	return db
}

// Connect implements [driver.Connector].
func (c Connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err == nil || ctx.Err() != nil {
		return conn, err
	}
	advice, cause := c.Advise(err)
	if advice != "" {
		return nil, reel.Permanentf("cannot connect to %s: %w: %s", c.Address, oneLine{cause}, advice)
	}
	const unreachable = "check the host and port, and that the server is running"
	var network *net.OpError
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		// Not wrapped: it would read as the end of the caller's own context.
		return nil, sqlerr.Passing(fmt.Errorf("cannot connect to %s: no answer in time: %s", c.Address, unreachable))
	case errors.As(cause, &network):
		return nil, sqlerr.Passing(fmt.Errorf("cannot connect to %s: %w: %s", c.Address, network.Err, unreachable))
	}
	return nil, fmt.Errorf("cannot connect to %s: %w", c.Address, oneLine{cause})
}

type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }
func (e oneLine) Unwrap() error { return e.error }

type readingKey struct{}

// OnlyReading marks work that must not create a missing database file.
func OnlyReading(ctx context.Context) context.Context {
	return context.WithValue(ctx, readingKey{}, true)
}

// IsOnlyReading reports whether ctx comes from [OnlyReading].
func IsOnlyReading(ctx context.Context) bool { return ctx.Value(readingKey{}) != nil }

// aboutSecurity matches what other clients call their settings for TLS and for
// logging in. A name with a dot is an application's own variable.
var aboutSecurity = regexp.MustCompile(`(?i)^(?:encrypt|gss|pass|pwd|[\w-]*(?:ssl|tls|cert|cipher|trust|verify|keystore|publickey|secret|token))[\w-]*$`)

// CheckVariables refuses those of a URL's parameters that the driver would send as
// session variables, and that were meant to secure the connection. The server would
// refuse them too, but only after a login without that protection.
func CheckVariables(variables map[string]string, known string) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if aboutSecurity.MatchString(name) {
			return fmt.Errorf("reel does not know %s, and will not connect without what it asks for: use %s", name, known)
		}
	}
	return nil
}
