// Package spark reads the rows of a Spark SQL query through Spark Connect.
package spark

import (
	"crypto/tls"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/cursor/repeat"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// A Connection says how to reach a Spark Connect server.
type Connection struct {
	// URL is spark://host[:port].
	URL string
	// Token, if set, is sent as a bearer token.
	Token string
	// TLS, if set, encrypts the connection.
	TLS *tls.Config
	// Unencrypted lets the token, and passwords in statements, go without TLS to a host that is not loopback.
	Unencrypted bool
}

// CursorOptions say in which order rows are read, and how they become records.
type CursorOptions struct {
	// Cursor names the columns that order the rows.
	Cursor []string
	// Descending reads from the highest cursor value down.
	Descending bool
	// Start is where a new pipeline begins, and After is the same without the
	// rows at it. Each has values, as text, for the start of Cursor.
	Start, After []string
	// Lag holds reading back by that long, for rows that show up late.
	// Following needs it; zero accepts that those are missed.
	Lag *time.Duration
	// Timezone is the zone of times that have none, in Start, After and Time. The default is UTC.
	Timezone *time.Location
	// Key names the columns of the record key; by default, there is none.
	Key []string
	// Time names the column of the record time; by default, when it was read.
	Time string
	// DecimalsAsStrings quotes decimals, for readers that would round them.
	DecimalsAsStrings bool
}

// SourceOptions say what to read.
type SourceOptions struct {
	// Query is any query in Spark SQL.
	Query string
	// Setup has statements, such as CREATE TEMPORARY VIEW, that run before the
	// query in each new session with the server.
	Setup []string
	// Repeat, in place of a cursor, reads the whole result again each interval.
	Repeat bool
	CursorOptions
}

// A Source reads a query. With a cursor, it is also a [reel.Measurer].
// Close ends its session on the server.
type Source interface {
	reel.Source
	io.Closer
}

// NewSource checks the options. It does not connect.
func NewSource(c Connection, o SourceOptions) (Source, error) {
	o.Query = strings.TrimRight(o.Query, "; \t\r\n")
	if err := o.check(); err != nil {
		return nil, err
	}
	o.Setup, o.Cursor, o.Key = slices.Clone(o.Setup), slices.Clone(o.Cursor), slices.Clone(o.Key)
	o.Start, o.After = slices.Clone(o.Start), slices.Clone(o.After)
	session, err := sparkconn.Open(sparkconn.Config{URL: c.URL, Token: c.Token, TLS: c.TLS, Unencrypted: c.Unencrypted,
		Setup: o.Setup, DecimalsAsStrings: o.DecimalsAsStrings})
	if err != nil {
		return nil, err
	}
	q := &query{session: session, options: o}
	if o.Repeat {
		return repeater{repeat.NewSource(wholeResult{q}), session}, nil
	}
	return newCursorSource(q), nil
}

func (o SourceOptions) check() error {
	switch {
	case o.Query == "":
		return blame.Setting("query", "missing: give the rows to read, in Spark SQL")
	case slices.ContainsFunc(o.Setup, func(statement string) bool { return strings.TrimSpace(statement) == "" }):
		return blame.Setting("setup", "has an empty statement: remove it")
	case !o.Repeat && len(o.Cursor) == 0:
		return blame.Setting("query", "needs a cursor, the columns that order its rows, or repeat: true")
	case o.Repeat && (len(o.Cursor)+len(o.Start)+len(o.After) > 0 || o.Descending || o.Lag != nil):
		return blame.Setting("repeat", "reads the whole result each time, so it takes no cursor, order, start, after or lag: remove those, or repeat")
	}
	return keyset.Check(keyset.Options(o.CursorOptions))
}
