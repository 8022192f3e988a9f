// Package kafka connects a pipeline to Apache Kafka: a [Source] that reads
// committed records by offset, and a [Sink] that writes each step in one
// transaction, exactly once for readers that set isolation.level=read_committed.
//
// Partitions are named "topic/N". Keys, values and headers pass untouched. A
// record's schema, table, operation and old row travel in the reserved headers
// reel-schema, reel-table, reel-op and reel-before, which a source strips.
package kafka

import (
	"crypto/tls"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Connection says how to reach a cluster. Each source and sink makes its own clients.
type Connection struct {
	// URL is kafka://[user:password@]host:port/topic. The host may be left out
	// if Brokers or Client name one. A sink's topic may have {table} and {schema} in it.
	URL string
	// Brokers are more brokers to start from, as host:port.
	Brokers []string
	// SASL is "plain", "scram-sha-256" or "scram-sha-512". Over TLS, a URL with a
	// user makes it default to "plain".
	SASL string
	// TLS, if set, encrypts the connections.
	TLS *tls.Config
	// Unencrypted lets SASL "plain" send the password without TLS, as on a trusted
	// network, or where a dialer in Client does the encrypting.
	Unencrypted bool
	// Client is added to the options of every client that is made, for a dialer,
	// hooks or another SASL mechanism. It must not set up consuming or transactions.
	Client []kgo.Opt
}
