// Package cassandra reads Apache Cassandra: given partitions in the order of
// their clustering columns, or a whole table in the order of its tokens.
package cassandra

import (
	"crypto/tls"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/cursor/keyset"
)

// A Connection says how to reach a cluster: by a URL, or through a Session.
type Connection struct {
	// URL is cassandra://[user:password@]host[:port]/keyspace.
	URL string
	// TLS, if set, encrypts the connections to the URL.
	TLS *tls.Config
	// Unencrypted lets the password go without TLS to a host that is not loopback.
	Unencrypted bool
	// Session stays the caller's to close. With it, tables are named keyspace.table.
	Session *gocql.Session
}

// CursorOptions say in which order rows are read, and how they become records.
type CursorOptions struct {
	// Cursor names the first clustering columns. They are the default.
	Cursor []string
	// Descending reads from the highest cursor value down.
	Descending bool
	// Start is where a new pipeline begins, and After is the same without the
	// rows at it. Each has values, as text, for the start of Cursor.
	Start, After []string
	// Lag holds reading back by that long, for rows that show up late.
	// Following needs it; zero accepts that those are missed.
	Lag *time.Duration
	// Timezone is the zone of times that have none, in the query, Start, After and Time. The default is UTC.
	Timezone *time.Location
	// Key names the columns of the record key; by default, the primary key.
	Key []string
	// Time names the column of the record time; by default, when it was read.
	Time string
	// DecimalsAsStrings quotes decimals, for readers that would round them.
	DecimalsAsStrings bool
}

// SourceOptions say what to read.
type SourceOptions struct {
	// Table is read whole, by token ranges.
	Table string
	// Query, in place of Table, is a SELECT of * or of columns. If it has a WHERE,
	// which fixes the partition key with = or IN, those partitions are read by a cursor.
	Query string
	// Consistency is "all" (the default), which sees every acknowledged write, or
	// "quorum" or "local_quorum", which see those acknowledged at that level.
	Consistency string
	CursorOptions
}

// A Source reads one table. It is a [reel.Source], a [reel.Measurer] and a [reel.Witnesser].
// Once the table's columns have changed, Read returns [reel.ErrPartitionsChanged]
// until the next Describe. Measure gives no count of rows, as Cassandra has no cheap one.
type Source struct {
	paged
	link *link
}

type paged = keyset.Source

// NewSource checks the options and does not connect.
func NewSource(c Connection, o SourceOptions) (*Source, error) {
	if err := keyset.Check(keyset.Options(o.CursorOptions)); err != nil {
		return nil, err
	}
	l, keyspace, err := newLink(c, o.Consistency)
	if err != nil {
		return nil, err
	}
	s := &store{link: l, options: keyset.Options(o.CursorOptions)}
	if s.query, err = o.selection(keyspace); err != nil {
		return nil, err
	}
	if len(s.query.where) == 0 {
		if err := o.checkWholeTable(); err != nil {
			return nil, err
		}
	}
	return &Source{paged: keyset.NewSource(s, s.options), link: l}, nil
}

func (o SourceOptions) selection(keyspace string) (q selection, err error) {
	setting, text, parse := "table", o.Table, (*parser).table
	switch {
	case o.Table == "" && o.Query == "":
		return q, blame.Setting("table", "missing: give the table to read, or a query")
	case o.Table != "" && o.Query != "":
		return q, blame.Setting("query", "cannot go with table: remove one")
	case o.Query != "":
		setting, text, parse = "query", o.Query, (*parser).query
	}
	p := parser{rest: text, selection: selection{keyspace: keyspace}}
	if err := p.run(parse); err != nil {
		return q, blame.Setting(setting, "%w", err)
	}
	if p.keyspace == "" {
		return q, blame.Setting(setting, "the keyspace is missing: name it in the URL, as in cassandra://host/keyspace, or write keyspace.table")
	}
	return p.selection, nil
}

func (o SourceOptions) checkWholeTable() error {
	setting, values := keyset.Beginning(keyset.Options(o.CursorOptions))
	switch {
	case len(o.Cursor) > 0:
		setting = "cursor"
	case o.Descending:
		setting = "order"
	case o.Lag != nil:
		setting = "lag"
	case len(values) == 0:
		return nil
	}
	return blame.Setting(setting, "Cassandra orders rows only within a partition: name the partitions in a query, "+
		"as in SELECT * FROM events WHERE sensor IN (1, 2), or remove %s to read the whole table once", setting)
}

// Close ends the connections that the source has made.
func (s *Source) Close() error {
	s.link.close()
	return nil
}
