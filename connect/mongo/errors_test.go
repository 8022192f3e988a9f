package mongo

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/drivertest"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"

	"github.com/reel/reel/internal/test/testenv/errclass"
)

// answering returns a database whose server gives these replies, one after the other.
func answering(t *testing.T, replies ...bson.D) *mongo.Database {
	t.Helper()
	o := options.Client().SetRetryReads(false)
	must(t, xoptions.SetInternalClientOptions(o, "deployment", drivertest.NewMockDeployment(replies...)))
	client, err := mongo.Connect(o)
	must(t, err)
	return client.Database("shop")
}

func failure(code int32, name, message string) bson.D {
	return bson.D{{Key: "ok", Value: 0}, {Key: "code", Value: code}, {Key: "codeName", Value: name}, {Key: "errmsg", Value: message}}
}

func TestErrorClasses(t *testing.T) {
	hello := bson.D{{Key: "ok", Value: 1}, {Key: "isWritablePrimary", Value: true}}
	for _, c := range []struct {
		reply        bson.D
		class, words string
	}{
		{failure(8000, "AtlasError", "user is not allowed to do action [listCollections] on [shop.]"), errclass.Permanent, "the role read"},
		{failure(8000, "AtlasError", "(Unauthorized) not authorized on shop to execute command"), errclass.Permanent, "the role read"},
		{failure(8000, "AtlasError", "bad auth : Authentication failed."), errclass.Permanent, "refused the login"},
		{failure(8000, "AtlasError", "Unallowed argument in listCollections command"), errclass.Unknown, "Unallowed"},
		{failure(115, "CommandNotSupported", "not here"), errclass.Unknown, "not here"},
		{failure(189, "PrimarySteppedDown", "stepped down"), errclass.Outage, "stepped down"},
	} {
		// A user who may not list collections asks again for their names alone.
		source, err := NewSource(answering(t, hello, c.reply, hello, c.reply), by())
		must(t, err)
		_, err = source.Describe(t.Context())
		if expectWords(t, err, c.words); errclass.Of(err) != c.class {
			t.Errorf("%v is %s, want %s", err, errclass.Of(err), c.class)
		}
	}
}
