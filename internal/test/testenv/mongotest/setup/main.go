// Setup makes a new MongoDB server a replica set and gives it its first user.
// scripts/servers calls it with the server's address, a user and a password.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: setup HOST:PORT USER PASSWORD")
	}
	if err := setUp(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func setUp(host, user, password string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	client, err := mongo.Connect(options.Client().SetHosts([]string{host}).SetDirect(true))
	if err != nil {
		return err
	}
	admin := client.Database("admin")
	// Test data is disposable, so no write waits for the disk.
	set := bson.M{"_id": "reel", "members": bson.A{bson.M{"_id": 0, "host": host}}, "writeConcernMajorityJournalDefault": false}
	err = admin.RunCommand(ctx, bson.M{"replSetInitiate": set}).Err()
	for primary := false; err == nil && !primary; time.Sleep(50 * time.Millisecond) {
		var reply bson.Raw
		if reply, err = admin.RunCommand(ctx, bson.M{"hello": 1}).Raw(); err == nil {
			primary = reply.Lookup("isWritablePrimary").Boolean()
		}
	}
	if err != nil {
		return err
	}
	return admin.RunCommand(ctx, bson.D{{Key: "createUser", Value: user}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"root"}}}).Err()
}
