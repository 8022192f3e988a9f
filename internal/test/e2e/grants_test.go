package e2e

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

// The places of the SQL blocks in docs/connectors/sql.md, by dialect.
var (
	tableGrants  = map[string]int{"postgres": 0, "mysql": 2}
	ledgerGrants = map[string]int{"postgres": 1, "mysql": 3}
	createGrants = map[string]int{"postgres": 5, "mysql": 6}
	engineGrants = map[string]int{"postgres": 5, "mysql": 7}
)

const lockGrants = 4

// A grantee is the user of docs/connectors/sql.md, who starts with no grants.
type grantee struct {
	shop, ops       *database // as their owner
	shopURL, opsURL string    // as the user
	blocks          []string
}

func forEachGrantee(t *testing.T, test func(t *testing.T, g grantee)) {
	t.Parallel()
	for _, kind := range testenv.Databases {
		if kind.Name == "sqlite" {
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			g := grantee{shop: open(t, kind.URL(t)), ops: open(t, kind.URL(t))}
			var user string
			g.shopURL = g.shop.asUser()
			g.opsURL = editURL(t, g.shopURL, func(u *url.URL) { user, u.Path = u.User.Username(), "/"+path.Base(g.ops.url) })
			if g.ops.dialect == "postgres" {
				t.Cleanup(func() { g.ops.exec("DROP OWNED BY " + user) })
			}
			ours := strings.NewReplacer("TO reel;", "TO "+user+";", "shop.", path.Base(g.shop.url)+".", "ops.", path.Base(g.ops.url)+".")
			for _, block := range readGuide(t, "connectors/sql.md").blocks("sql") {
				g.blocks = append(g.blocks, ours.Replace(regexp.MustCompile(`--.*`).ReplaceAllString(block, "")))
			}
			g.shop.fill("invoice", 300) // enough for the bulk ways to load
			test(t, g)
		})
	}
}

func (g grantee) grant(in *database, places map[string]int) { in.exec(g.blocks[places[in.dialect]]) }

// setUp has the owner make the tables, and grants their use.
func (g grantee) setUp(t *testing.T) {
	g.shop.exec(`CREATE TABLE history (id INTEGER CHECK (id <> 7), note VARCHAR(40), _reel_step BIGINT);
		CREATE TABLE latest (id INTEGER PRIMARY KEY, note VARCHAR(40))`)
	newPipeline(t, settings{"ledger": g.ops.url, "source": g.shop.table("invoice"), "sink": g.shop.table("first")}).drain()
	g.grant(g.shop, tableGrants)
	g.grant(g.ops, ledgerGrants)
}

func (g grantee) table(name string) settings { return settings{"url": g.shopURL, "table": name} }

func TestGrantsToRunUndoAndRedo(t *testing.T) {
	forEachGrantee(t, func(t *testing.T, g grantee) {
		tables := &g.blocks[tableGrants[g.shop.dialect]]
		toUndo := regexp.MustCompile(`GRANT SELECT, DELETE .*;`).FindString(*tables)
		*tables = strings.Replace(*tables, toUndo, "", 1)
		g.setUp(t)
		p := newPipeline(t, settings{"ledger": g.opsURL, "source": g.table("invoice"), "sink": g.table("history"),
			"on_reject": "keep", "keep": "1d", "step": settings{"records": 200}})
		p.check(0)
		p.drain()
		p.start("rewind", "--to-step", "1", "--undo", "--yes").exits(1).says("denied")
		g.shop.exec(toUndo)
		p.run("rewind", "--to-step", "1", "--undo", "--yes")
		expectIDs(t, "after the undo", g.shop.ids("history"), span(1, 6), span(8, 200))
		if g.shop.dialect == "mysql" {
			g.shop.exec(g.blocks[lockGrants])
		}
		p.drain()
		g.shop.exec("UPDATE invoice SET note = 'mended' WHERE id = 1")
		p.run("redo", "--step", "1", "--yes")
		g.shop.expectRows("SELECT id FROM history WHERE note = 'mended'", "1")
		expectIDs(t, "after the redo", g.shop.ids("history"), span(1, 6), span(8, 300))
		p.run("reset", "--to-sink", "--yes")

		broker, _ := testenv.FakeKafka(t)
		k := &topic{t: t, name: testenv.Topic(t, broker, 1), broker: strings.TrimPrefix(broker, "kafka://")}
		k.produceIDs(0, 1, 300)
		k.produceIDs(0, 1, 2)
		k.with(func(ctx context.Context, client *kgo.Client) {
			must(t, client.ProduceSync(ctx, &kgo.Record{Topic: k.name, Key: []byte("300")}).FirstErr())
		})
		newPipeline(t, settings{"ledger": g.opsURL, "source": k.settings(), "sink": settings{"url": g.shopURL, "table": "latest", "mode": "upsert"}}).drain()
		expectIDs(t, "after the upserts", g.shop.ids("latest"), span(1, 299))
	})
}

func TestGrantsToCreateTables(t *testing.T) {
	forEachGrantee(t, func(t *testing.T, g grantee) {
		g.grant(g.shop, createGrants)
		if tables := g.blocks[tableGrants[g.shop.dialect]]; g.shop.dialect == "postgres" {
			g.grant(g.ops, createGrants)
			g.shop.exec(tables[:strings.Index(tables, ";")])
		} else {
			g.grant(g.ops, ledgerGrants)
			g.shop.exec(regexp.MustCompile(`\.\w+`).ReplaceAllString(tables, ".*"))
		}
		newPipeline(t, settings{"ledger": g.opsURL, "source": g.table("invoice"), "sink": g.table("history")}).drain()
		expectIDs(t, "history", g.shop.ids("history"), span(1, 300))
	})
}

func TestStoreSparkEngineGrants(t *testing.T) {
	testenv.Spark(t)
	forEachGrantee(t, func(t *testing.T, g grantee) {
		g.setUp(t)
		g.grant(g.shop, engineGrants)
		newPipeline(t, settings{"ledger": g.opsURL, "source": g.table("invoice"), "sink": g.table("latest"),
			"engine": onSpark(t, "SELECT * FROM step")}).drain()
		expectIDs(t, "latest", g.shop.ids("latest"), span(1, 300))
		if left := g.shop.stages(); len(left) > 0 {
			t.Errorf("the stages %v are left", left)
		}
	})
}
