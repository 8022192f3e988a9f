// Package mongotest gives tests their own MongoDB databases, on the server that
// REEL_TEST_MONGO names.
package mongotest

import (
	"context"
	"net/url"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/reel/reel/internal/test/testenv"
)

// A Database is dropped when its test ends.
type Database struct {
	*mongo.Database
	// URL has a user who may do anything, and at least one parameter.
	URL string

	t testing.TB
}

// New returns an empty database.
func New(t testing.TB) *Database {
	t.Helper()
	d, name := &Database{t: t}, testenv.Name(t)
	u, err := url.Parse(testenv.Require(t, "REEL_TEST_MONGO"))
	d.must(err)
	u.Path = "/" + name
	d.URL = u.String()
	client, err := mongo.Connect(options.Client().ApplyURI(d.URL))
	d.must(err)
	d.Database = client.Database(name)
	t.Cleanup(func() {
		d.Run(`{"dropAllUsersFromDatabase": 1}`)
		d.Run(`{"dropAllRolesFromDatabase": 1}`)
		d.must(d.Drop(context.Background()))
		d.must(client.Disconnect(context.Background()))
	})
	return d
}

// Run runs a command, given in Extended JSON.
func (d *Database) Run(command string) {
	d.t.Helper()
	d.must(d.RunCommand(context.Background(), d.parse(command)).Err())
}

// Insert adds documents, given in Extended JSON, and waits until a majority has them.
func (d *Database) Insert(collection string, documents ...string) {
	d.t.Helper()
	parsed := make([]bson.Raw, len(documents))
	for i, text := range documents {
		parsed[i] = d.parse(text)
	}
	_, err := d.Collection(collection).InsertMany(context.Background(), parsed)
	d.must(err)
}

// User makes a user with roles, a JSON array, and returns the URL that logs it in.
func (d *Database) User(password, roles string) string {
	d.t.Helper()
	u, err := url.Parse(d.URL)
	d.must(err)
	name := testenv.Name(d.t)
	d.Run(`{"createUser": "` + name + `", "pwd": "` + password + `", "mechanisms": ["SCRAM-SHA-256"], "roles": ` + roles + `}`)
	u.User, u.RawQuery = url.UserPassword(name, password), "authSource="+d.Name()
	return u.String()
}

func (d *Database) parse(text string) (doc bson.Raw) {
	d.t.Helper()
	d.must(bson.UnmarshalExtJSON([]byte(text), false, &doc))
	return doc
}

func (d *Database) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("MongoDB: %v", err)
	}
}
