// Package series keeps a time series in a Kafka topic, whose record timestamps
// are the data's own.
//
// [Topic.Read] gives the records between two times, or the last few, and can
// carry on into live data. [Topic.Backfill] loads history while [Topic.Record]
// already records a live feed, and the two meet with no hole and no duplicate.
// [Topic.Write] stores records in any order.
//
// Times are in UTC and exact to the nanosecond. All that the package keeps is
// in Kafka: docs/contributing/series-format.md describes it.
package series

import (
	"errors"
	"time"

	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// Connection says how to reach a topic:
//
//	URL         string      // kafka://[user:password@]host:port/topic
//	Brokers     []string    // more brokers to start from, as host:port
//	SASL        string      // "plain", "scram-sha-256" or "scram-sha-512"
//	TLS         *tls.Config // nil for no encryption
//	Unencrypted bool        // lets "plain" send the password without TLS
//	Client      []kgo.Opt   // the caller's own franz-go options
//
// Client must not set up consuming or transactions.
type Connection = kafkaconn.Options

// A Topic is a time series. It is safe for concurrent use.
type Topic struct {
	client *kafkaconn.Client
	name   string
	beat   time.Duration // how often a writer confirms its role
	// patience is how long a writer tries again after an error that is no known outage.
	patience time.Duration
}

// Open checks the connection's settings. It does not connect.
func Open(c Connection) (*Topic, error) {
	client, err := kafkaconn.Open(c)
	if err != nil {
		return nil, err
	}
	if client.Topic == "" {
		client.Close()
		return nil, errors.New("a series needs a topic: write the URL as kafka://host:port/topic")
	}
	return &Topic{client: client, name: client.Topic, beat: time.Second, patience: 30 * time.Second}, nil
}

// Close disconnects. Close the topic's writers first.
func (t *Topic) Close() error {
	t.client.Close()
	return nil
}
