// Package series keeps a time series in a Kafka topic, whose record timestamps
// are the data's own.
//
// [Topic.Read] gives the records between two times, or the last few, and can
// carry on into live data. [Topic.Backfill] loads history while [Topic.Record]
// already records a live feed, and the two meet with no hole and no duplicate.
// [Topic.Write] stores records in any order.
//
// Times are in UTC and exact to the nanosecond. All that the package keeps is
// in Kafka: docs/contributing/stored-formats.md describes it.
package series

import (
	"crypto/tls"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// A Connection says how to reach a topic.
type Connection struct {
	// URL is kafka://[user:password@]host:port/topic. The host may be left out
	// if Brokers or Client name one.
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
	client, err := kafkaconn.Open(kafkaconn.Options(c))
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
