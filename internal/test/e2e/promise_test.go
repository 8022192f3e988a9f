package e2e

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func TestACursorThatMayNotRiseIsCopiedOnceAndThenNeedsALag(t *testing.T) {
	t.Parallel()
	for name, definition := range map[string]string{"no default": "", "scrambled": "DEFAULT nextval('s') * 7919 % 10007"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t, testenv.Postgres(t))
			db.exec("CREATE SEQUENCE s; CREATE TABLE original (id bigint " + definition + " PRIMARY KEY); INSERT INTO original VALUES (5)")
			p := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("copied")})
			p.drain()
			expectIDs(t, "the first copy", db.ids("copied"), span(5, 5))
			db.exec("INSERT INTO original VALUES (4)")
			p.start("run", "--until-empty").exits(1).says("set lag", "has copied before")
		})
	}
}

func TestAnUpsertByTheDefaultCursorIsNotLeftStale(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		db.fill("original", 3)
		p := newPipeline(t, settings{"source": db.table("original"), "sink": db.table("copied").with(settings{"mode": "upsert", "key": "id"})})
		p.drain()
		db.exec("UPDATE original SET note = 'changed'")
		p.start("run", "--until-empty").exits(1).says("keep old rows", "set cursor")
		p.start("run").exits(1).says("keep old rows", "set cursor")
	})
}
