//go:build unix

package main

import (
	"context"
	"iter"
	"math"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
	"gopkg.in/inf.v0"

	"github.com/reel/reel/internal/format/address"
)

var cassandraStore = store{name: "cassandra", title: "Cassandra", load: loadCassandra, readBare: readCassandra}

const (
	// A Cassandra timestamp has only milliseconds, so at is text.
	cassandraColumns = "id, at, user_id, kind, amount, ratio, ok, note"
	cassandraTable   = "(bucket bigint, id bigint, at text, user_id int, kind text, amount decimal, ratio double, ok boolean, note text, PRIMARY KEY (bucket, id))"
	// bucketRows is the size of a partition, which one batch loads.
	bucketRows = 1000
)

func openCassandra(url string) (*gocql.Session, error) {
	u, err := address.Parse(url)
	if err != nil {
		return nil, err
	}
	cluster := gocql.NewCluster(u.Host)
	password, _ := u.User.Password()
	cluster.Authenticator = gocql.PasswordAuthenticator{Username: u.User.Username(), Password: password}
	cluster.Timeout, cluster.ProtoVersion, cluster.NumConns, cluster.Consistency = time.Minute, 4, 1, gocql.All
	cluster.DisableInitialHostLookup, cluster.Metadata.CacheMode = true, gocql.Disabled
	return cluster.CreateSession()
}

func loadCassandra(ctx context.Context, w *workload, events iter.Seq[event]) (settings, []string, error) {
	url, err := serverURL("REEL_TEST_CASSANDRA")
	if err != nil {
		return nil, nil, err
	}
	session, err := openCassandra(url)
	if err != nil {
		return nil, nil, err
	}
	keyspace := uniqueName()
	w.atEnd(func() error {
		defer session.Close()
		return session.Query("DROP KEYSPACE IF EXISTS " + keyspace).Exec()
	})
	table := keyspace + ".events"
	for _, statement := range []string{
		"CREATE KEYSPACE " + keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1} AND durable_writes = false",
		"CREATE TABLE " + table + cassandraTable,
	} {
		if err := session.Query(statement).Exec(); err != nil {
			return nil, nil, err
		}
	}
	query := "SELECT " + cassandraColumns + " FROM " + table
	return settings{"url": url, "query": query}, []string{url, query}, fillCassandra(ctx, session, table, events)
}

func fillCassandra(ctx context.Context, session *gocql.Session, table string, events iter.Seq[event]) error {
	inserts, ctx := errgroup.WithContext(ctx)
	inserts.SetLimit(3)
	send := func(batch *gocql.Batch) { inserts.Go(func() error { return batch.ExecContext(ctx) }) }
	insert := "INSERT INTO " + table + " (bucket, " + cassandraColumns + ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
	batch := session.Batch(gocql.UnloggedBatch)
	for e := range events {
		if batch.Size() == bucketRows {
			send(batch)
			batch = session.Batch(gocql.UnloggedBatch)
		}
		batch.Query(insert, (e.ID-1)/bucketRows, e.ID, e.At.UTC().Format(time.RFC3339Nano), e.UserID, e.Kind,
			inf.NewDec(int64(math.Round(e.Amount*100)), 2), e.Ratio, bool(e.OK), e.Note)
	}
	send(batch)
	return inserts.Wait()
}

// readCassandra fetches each page while it decodes the one before, as reel does.
func readCassandra(ctx context.Context, args []string, visit func(event)) error {
	session, err := openCassandra(args[0])
	if err != nil {
		return err
	}
	defer session.Close()
	var (
		e      event
		at     string
		amount inf.Dec
	)
	targets := []any{&e.ID, &at, &e.UserID, &e.Kind, &amount, &e.Ratio, (*bool)(&e.OK), &e.Note}
	rows := session.Query(args[1]).Prefetch(1).IterContext(ctx)
	for rows.Scan(targets...) {
		visit(e)
	}
	return rows.Close()
}
