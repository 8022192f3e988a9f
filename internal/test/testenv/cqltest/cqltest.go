// Package cqltest gives tests tables on the Cassandra server that
// REEL_TEST_CASSANDRA names.
package cqltest

import (
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel/internal/test/testenv"
)

// Keyspace holds the tables of all tests, since each change of the schema is slow.
const Keyspace = "reel_test"

// A Table lasts until its test ends.
type Table struct {
	// URL names the keyspace, and Name the table within it.
	URL, Name string
	// Session belongs to all tests of the process.
	Session *gocql.Session
}

var shared struct {
	sync.Once
	session *gocql.Session
	err     error
}

// New creates a table from what follows its name in CREATE TABLE.
func New(t testing.TB, definition string) Table {
	t.Helper()
	table := Unmade(t)
	table.Exec(t, "CREATE TABLE {} "+definition)
	return table
}

// Unmade returns a table that the test has yet to create.
func Unmade(t testing.TB) Table {
	t.Helper()
	u, err := url.Parse(testenv.Require(t, "REEL_TEST_CASSANDRA"))
	if err != nil {
		t.Fatal("REEL_TEST_CASSANDRA is not a URL")
	}
	shared.Do(func() {
		cluster := gocql.NewCluster(u.Host)
		password, _ := u.User.Password()
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: u.User.Username(), Password: password}
		cluster.Timeout, cluster.ConnectTimeout, cluster.Metadata.CacheMode = time.Minute, time.Minute, gocql.Disabled
		if shared.session, shared.err = cluster.CreateSession(); shared.err == nil {
			shared.err = shared.session.Query("CREATE KEYSPACE IF NOT EXISTS " + Keyspace +
				" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1} AND durable_writes = false").Exec()
		}
	})
	if shared.err != nil {
		t.Fatalf("connect to Cassandra: %v", shared.err)
	}
	u.Path = "/" + Keyspace
	table := Table{URL: u.String(), Name: testenv.Name(t), Session: shared.session}
	t.Cleanup(func() { table.Exec(t, "DROP TABLE IF EXISTS {}") })
	return table
}

// Fill puts the table's full name in place of each {}.
func (table Table) Fill(text string) string {
	return strings.ReplaceAll(text, "{}", Keyspace+"."+table.Name)
}

// Exec runs a statement in which {} stands for the table.
func (table Table) Exec(t testing.TB, statement string, values ...any) {
	t.Helper()
	if err := table.Session.Query(table.Fill(statement), values...).Exec(); err != nil {
		t.Fatalf("%.200s: %v", statement, err)
	}
}
