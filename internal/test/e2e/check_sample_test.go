package e2e

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func TestCheckTriesASampleAndNamesNarrowerColumns(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	db.exec(`CREATE TABLE price (id serial PRIMARY KEY, amount numeric(10,4)); INSERT INTO price (amount) VALUES (1.25), (123456.7891);
		CREATE TABLE copied (id int, amount numeric(6,2))`)
	file := settings{"source": db.table("price"), "sink": db.table("copied")}
	const found = "a sample of 2 records gives 1 reject"
	newPipeline(t, file).check(1, found, `"amount"`, "numeric(6,2)", "on_reject: keep")
	newPipeline(t, with(file, "on_reject", "keep")).check(0, found)
	expectIDs(t, "after the checks", db.ids("copied"))
}

func TestCheckFindsATopicThatHoldsNoJSON(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.SQLite(t))
	k.produce(0, "\x00\x00\x00\x00\x01\x02\x06Ann") // Avro behind a schema registry's header
	newPipeline(t, settings{"source": k.settings(), "sink": db.table("copied")}).check(1, "a sample of 1 record gives 1 reject", "JSON")
}

func TestCheckRefusesAnUpsertOnADeferrableKey(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	db.fill("original", 1)
	db.exec("CREATE TABLE copied (id int PRIMARY KEY DEFERRABLE, note text)")
	source := db.table("original").with(settings{"cursor": "id"})
	newPipeline(t, settings{"source": source, "sink": db.table("copied").with(settings{"mode": "upsert"})}).check(1, "DEFERRABLE")
}
