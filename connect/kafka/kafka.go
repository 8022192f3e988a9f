// Package kafka connects a pipeline to Apache Kafka: a [Source] that reads
// committed records by offset, and a [Sink] that writes each step in one
// transaction, exactly once for readers that set isolation.level=read_committed.
//
// Partitions are named "topic/N". Keys, values and headers pass untouched.
package kafka

import "github.com/reel/reel/internal/kafka/kafkaconn"

// Connection says how to reach a cluster:
//
//	URL         string      // kafka://[user:password@]host:port/topic
//	Brokers     []string    // more brokers to start from, as host:port
//	SASL        string      // "plain", "scram-sha-256" or "scram-sha-512"
//	TLS         *tls.Config // nil for no encryption
//	Unencrypted bool        // lets "plain" send the password without TLS
//	Client      []kgo.Opt   // the caller's own franz-go options
//
// Sources and sinks make their own clients, and add Client to the options of
// each: a dialer, hooks, another SASL mechanism, or the Opts of a client that
// the caller has. Client must not set up consuming or transactions.
type Connection = kafkaconn.Options
