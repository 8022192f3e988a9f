package cassandra

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/cqltest"
	"github.com/reel/reel/reeltest"
)

var noon = time.Date(2021, 1, 1, 12, 0, 0, 0, time.UTC)

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, definition string
		cursor           func(id int64) any
	}{
		{"integer", "at bigint, PRIMARY KEY ((test, p), at))", func(id int64) any { return id }},
		{"timestamp", "at timestamp, PRIMARY KEY ((test, p), at, id)) WITH CLUSTERING ORDER BY (at DESC, id ASC)",
			func(id int64) any { return noon.Add(time.Duration(id) * time.Millisecond) }},
		{"timeuuid", "at timeuuid, PRIMARY KEY ((test, p), at, id)) WITH CLUSTERING ORDER BY (at ASC, id ASC)",
			func(id int64) any { return gocql.MinTimeUUID(noon.Add(time.Duration(id/4) * time.Minute)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			table := cqltest.New(t, "(test text, p int, id bigint, "+c.definition)
			reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
				name := testenv.Name(t)
				return reeltest.SourceFixture{
					Open: func() reel.Source {
						return newSource(t, Connection{URL: table.URL}, SourceOptions{
							Query: "SELECT * FROM " + table.Name + " WHERE p IN (0, 1) AND test = '" + name + "'", CursorOptions: noLag})
					},
					Append: func(ids ...int64) {
						for _, id := range ids {
							table.Exec(t, "INSERT INTO {} (test, p, at, id) VALUES (?, ?, ?, ?)", name, id%2, c.cursor(id), id)
						}
					},
				}
			})
		})
	}
}

func TestTimeCursors(t *testing.T) {
	t.Parallel()
	for kind, cursor := range map[string]func(time.Time) any{
		"timestamp": func(at time.Time) any { return at },
		"timeuuid":  func(at time.Time) any { return gocql.UUIDFromTime(at) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			table := cqltest.New(t, "(p int, at "+kind+", id int, s text STATIC, PRIMARY KEY (p, at)) WITH CLUSTERING ORDER BY (at DESC)")
			add := func(p, id int, at time.Time) {
				table.Exec(t, "INSERT INTO {} (p, at, id) VALUES (?, ?, ?)", p, cursor(at), id)
			}
			from := func(p int, o CursorOptions) *reader {
				return open(t, table, fmt.Sprint("SELECT id FROM {} WHERE p = ", p), o)
			}
			add(1, 1, noon)
			add(1, 2, noon.Add(3*time.Hour))

			t.Run("a quiet period is passed", func(t *testing.T) {
				r := from(1, CursorOptions{Lag: new(time.Minute)})
				expect(t, "two polls", ids(append(r.poll(1), r.poll(1)...)), 1, 2)
			})
			t.Run("a row comes once in five polls", func(t *testing.T) {
				add(2, 1, noon.Add(1234567*time.Nanosecond))
				r := from(2, noLag)
				expect(t, "five polls", ids(slices.Concat(r.poll(0), r.poll(0), r.poll(0), r.poll(0), r.poll(0))), 1)
			})
			t.Run("lag", func(t *testing.T) {
				now := time.Now()
				add(3, 1, now.Add(-3*time.Hour))
				add(3, 3, now)
				r := from(3, CursorOptions{Lag: new(time.Hour)})
				expect(t, "before the late row", ids(r.poll(0)), 1)
				add(3, 2, now.Add(-2*time.Hour))
				expect(t, "after it", ids(r.poll(0)), 2)
			})
			t.Run("start and after", func(t *testing.T) {
				zone := time.FixedZone("", 3600)
				for _, c := range []struct {
					options CursorOptions
					want    []int
				}{
					{CursorOptions{Start: []string{"2021-01-01 16:00"}, Timezone: zone}, []int{2}},
					{CursorOptions{Start: []string{"2021-01-01 13:00:00+0100"}}, []int{1, 2}},
					{CursorOptions{After: []string{"2021-01-01T12:00:00Z"}}, []int{2}},
					{CursorOptions{Start: []string{"2021-01-01T15:00:00Z"}, Descending: true}, []int{2, 1}},
					{CursorOptions{After: []string{"2021-01-01T15:00:00Z"}, Descending: true}, []int{1}},
				} {
					expect(t, fmt.Sprintf("%+v", c.options), ids(from(1, c.options).untilEnd().poll(0)), c.want...)
				}
			})
			t.Run("key and time", func(t *testing.T) {
				first := from(1, CursorOptions{Key: []string{"ID"}, Time: "at"}).untilEnd().poll(1)[0]
				expect(t, "the record", []string{string(first.Key), string(first.Value), first.Time.String()}, "1", `{"id":1}`, noon.String())
			})
			t.Run("static columns without a row", func(t *testing.T) {
				table.Exec(t, "INSERT INTO {} (p, s) VALUES (4, 'alone')")
				r := open(t, table, "SELECT s, id FROM {} WHERE p = 4", noLag)
				expect(t, "unreachable, and records", []int64{r.info.Unreachable, int64(len(r.poll(0)))}, 1, 0)
				add(4, 1, noon)
				expect(t, "with a row", values(r.poll(0)), `{"s":"alone","id":1}`)
			})
		})
	}
}

func TestSchemaChanges(t *testing.T) {
	t.Parallel()
	table := cqltest.Unmade(t)
	table.Exec(t, "CREATE TYPE {}_type (x int)")
	t.Cleanup(func() {
		table.Exec(t, "DROP TABLE IF EXISTS {}")
		table.Exec(t, "DROP TYPE {}_type")
	})
	const create = "CREATE TABLE {} (p int, id int, u frozen<{}_type>, PRIMARY KEY (p, id))"
	table.Exec(t, create)
	r := describe(t, newSource(t, Connection{URL: table.URL}, SourceOptions{Query: table.Fill("SELECT * FROM {} WHERE p = 1"), CursorOptions: noLag}))
	table.Exec(t, "INSERT INTO {} (p, id, u) VALUES (1, 0, {x: 1})")
	expect(t, "from the beginning", ids(r.poll(0)), 0)
	table.Exec(t, "INSERT INTO {} (p, id, u) VALUES (1, 1, {x: 1})")
	expect(t, "at first", values(r.poll(0)), `{"p":1,"id":1,"u":{"x":1}}`)

	table.Exec(t, "ALTER TYPE {}_type ADD y int")
	table.Exec(t, "INSERT INTO {} (p, id, u) VALUES (1, 2, {x: 1, y: 2})")
	expect(t, "with a new field", values(r.poll(0)), `{"p":1,"id":2,"u":{"x":1,"y":2}}`)

	for id, c := range []struct{ change, insert, want string }{
		{"ADD note text", "(p, id, note) VALUES (1, ?, 'new')", `{"p":1,"id":3,"note":"new","u":null}`},
		{"DROP u", "(p, id) VALUES (1, ?)", `{"p":1,"id":4,"note":null}`},
	} {
		table.Exec(t, "ALTER TABLE {} "+c.change)
		table.Exec(t, "INSERT INTO {} "+c.insert, id+3)
		if _, err := r.step(0); !errors.Is(err, reel.ErrPartitionsChanged) || reel.IsPermanent(err) {
			t.Fatalf("after %s, got %v, want a request to claim again", c.change, err)
		}
		expect(t, "the identity", []string{describe(t, r.Source).info.Identity}, r.info.Identity)
		expect(t, c.change, values(r.poll(0)), c.want)
	}

	table.Exec(t, "DROP TABLE {}")
	_, err := r.step(0)
	expectRefusal(t, err, "no table")
	table.Exec(t, create)
	table.Exec(t, "INSERT INTO {} (p, id) VALUES (1, 9)")
	if _, err := r.step(0); !errors.Is(err, reel.ErrChanged) {
		t.Errorf("from a new table of that name, got %v", err)
	}
	if describe(t, r.Source).info.Identity == r.info.Identity {
		t.Errorf("a new table has the identity %s too", r.info.Identity)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	table := cqltest.New(t, "(p int, q text, name text, n int, ok boolean, PRIMARY KEY ((p, q), name, n))")
	const fixed = "SELECT * FROM {} WHERE p = 1 AND q = 'a'"
	for words, o := range map[string]SourceOptions{
		`has no table "absent"`:          {Query: "SELECT * FROM reel_test.absent"},
		`keyspace "absent" does not`:     {Query: "SELECT * FROM absent.t"},
		`no column "x"; it has p, q,`:    {Query: "SELECT x FROM {}"},
		"names column p twice":           {Query: "SELECT p, P FROM {}"},
		"of the partition key (p, q)":    {Query: "SELECT * FROM {} WHERE p = 1"},
		"(p, q) once":                    {Query: "SELECT * FROM {} WHERE p = 1 AND p = 2"},
		"and no other":                   {Query: "SELECT * FROM {} WHERE p = 1 AND name = 'a'"},
		`"one" is no value of column p`:  {Query: "SELECT * FROM {} WHERE p = 'one' AND q = 'a'"},
		"than the limit of 1000":         {Query: "SELECT * FROM {} WHERE q = 'a' AND p IN (" + strings.Repeat("1,", mostPartitions) + "2)"},
		"than the limit of 255":          {Query: "SELECT * FROM {} WHERE p = 1 AND q = '" + strings.Repeat("a", longestName) + "'"},
		"which are (name, n)":            {Query: fixed, CursorOptions: CursorOptions{Cursor: []string{"n"}}},
		"start: has more values":         {Query: fixed, CursorOptions: CursorOptions{Start: []string{"a", "1", "2"}}},
		`after: "x" is no value`:         {Query: fixed, CursorOptions: CursorOptions{After: []string{"a", "x"}}},
		"boolean, which holds no time":   {Query: fixed, CursorOptions: CursorOptions{Time: "ok"}},
		`key: table reel_test.t_refusal`: {Query: fixed, CursorOptions: CursorOptions{Key: []string{"x"}}},
	} {
		o.Query = table.Fill(o.Query)
		_, err := newSource(t, Connection{Session: table.Session}, o).Describe(t.Context())
		expectRefusal(t, err, words)
	}
	if err := open(t, table, fixed, noLag).info.Unfollowable; err == nil || !strings.Contains(err.Error(), "--until-empty") {
		t.Errorf("following a text cursor: %v", err)
	}

	const odd = `a'; DROP TABLE x; -- ?`
	table.Exec(t, "INSERT INTO {} (p, q, name, n) VALUES (1, ?, 'noon', 1)", odd)
	query := "SELECT q FROM {} WHERE p = 1 AND q = $$" + odd + "$$"
	record := open(t, table, query, CursorOptions{}).untilEnd().poll(0)[0]
	expect(t, "text that looks like CQL", []string{string(record.Key), string(record.Value)}, `[1,"`+odd+`","noon",1]`, `{"q":"`+odd+`"}`)
	_, err := open(t, table, query, CursorOptions{Time: "name"}).untilEnd().step(0)
	expectRefusal(t, err, `"noon",1] of table`)
}

func TestConnections(t *testing.T) {
	t.Parallel()
	table := cqltest.New(t, "(p int, id int, note text, PRIMARY KEY (p, id))")
	table.Exec(t, "INSERT INTO {} (p, id) VALUES (1, 1)")
	source := func(t *testing.T, c Connection) *Source { return newSource(t, c, SourceOptions{Table: table.Name}) }
	as := func(user *url.Userinfo) Connection {
		u, _ := url.Parse(table.URL)
		u.User = user
		return Connection{URL: u.String()}
	}

	t.Run("users", func(t *testing.T) {
		const password = "s3cret/@"
		role := testenv.Name(t)
		table.Exec(t, "CREATE ROLE "+role+" WITH LOGIN = true AND PASSWORD = '"+password+"'")
		defer table.Exec(t, "DROP ROLE "+role)
		for words, user := range map[string]*url.Userinfo{
			"needs a user and a password": nil, "check the user and the password": url.UserPassword(role, password+"x"),
			"GRANT SELECT": url.UserPassword(role, password),
		} {
			_, err := source(t, as(user)).Describe(t.Context())
			if expectRefusal(t, err, words); strings.Contains(fmt.Sprint(err), "s3cret") {
				t.Errorf("%v shows the password", err)
			}
		}
		table.Exec(t, "GRANT SELECT ON {} TO "+role)
		expect(t, "with the grant", ids(describe(t, source(t, as(url.UserPassword(role, password)))).untilEnd().poll(0)), 1)
	})

	t.Run("TLS", func(t *testing.T) {
		pem, err := os.ReadFile(testenv.Require(t, "REEL_TEST_CASSANDRA_CA"))
		must(t, err)
		trusted := x509.NewCertPool()
		_, err = source(t, Connection{URL: table.URL, TLS: &tls.Config{RootCAs: trusted}}).Describe(t.Context())
		expectRefusal(t, err, "tls.ca")
		trusted.AppendCertsFromPEM(pem)
		expect(t, "with the authority", ids(describe(t, source(t, Connection{URL: table.URL, TLS: &tls.Config{RootCAs: trusted}})).untilEnd().poll(0)), 1)
	})

	t.Run("outages", func(t *testing.T) {
		proxy := testenv.Proxy(t, table.URL)
		r := describe(t, source(t, Connection{URL: proxy.URL})).untilEnd()
		r.link.cluster.Timeout, r.link.cluster.ConnectTimeout = time.Second, time.Second
		for _, fault := range []func(){proxy.Cut, proxy.Silence, func() { proxy.CutAfter(20) }} {
			fault()
			for range 2 { // on the old connection, and while making a new one
				if _, err := r.step(0); err == nil || reel.IsPermanent(err) {
					t.Fatalf("got %v, want an error to retry", err)
				}
			}
			proxy.Restore()
			testenv.Eventually(t, "the row", func() bool {
				records, err := r.step(0)
				return err == nil && len(records) == 1
			})
			r.at.From = ""
		}
		expect(t, "the rows in a page after the failures", []int{r.link.pages.size()}, 1)
	})

	t.Run("large rows", func(t *testing.T) {
		for id := range 5 {
			table.Exec(t, "INSERT INTO {} (p, id, note) VALUES (2, ?, ?)", id, strings.Repeat("x", pageBytes/2))
		}
		r := open(t, table, "SELECT * FROM {} WHERE p = 2", CursorOptions{}).untilEnd()
		expect(t, "the rows", ids(r.poll(0)), 0, 1, 2, 3, 4)
		expect(t, "the rows in a page", []int{r.link.pages.size()}, 1)
	})

	t.Run("a view", func(t *testing.T) {
		table.Exec(t, "CREATE MATERIALIZED VIEW {}_view AS SELECT p, id FROM {} WHERE p IS NOT NULL AND id IS NOT NULL PRIMARY KEY (id, p)")
		defer table.Exec(t, "DROP MATERIALIZED VIEW {}_view")
		table.Exec(t, "INSERT INTO {} (p, id) VALUES (3, 99)")
		r := open(t, table, "SELECT * FROM {}_view WHERE id = 99", noLag)
		testenv.Eventually(t, "the view's row", func() bool { return slices.Equal(values(r.poll(0)), []string{`{"id":99,"p":3}`}) })
	})
}

func TestATruncatedTableIsNoticedAndAPurgeIsNot(t *testing.T) {
	t.Parallel()
	const query = "SELECT * FROM {} WHERE p = 1"
	table := cqltest.New(t, "(p int, id int, name text, PRIMARY KEY (p, id)) WITH CLUSTERING ORDER BY (id DESC)")
	fill := func(last int, name string) {
		for id := 1; id <= last; id++ {
			table.Exec(t, "INSERT INTO {} (p, id, name) VALUES (1, ?, ?)", id, fmt.Sprint(name, id))
		}
	}
	fill(20, "old")
	first := open(t, table, query, noLag).untilEnd()
	first.poll(0)
	resume := func() error {
		r := open(t, table, query, noLag)
		r.at.From, r.at.Witness = first.at.From, first.at.Witness
		_, err := r.step(0)
		return err
	}
	for _, purge := range []string{"DELETE FROM {} WHERE p = 1 AND id < 15", "TRUNCATE {}"} {
		table.Exec(t, purge)
		must(t, resume())
	}
	fill(5, "new")
	if err := resume(); !errors.Is(err, reel.ErrChanged) || !errors.Is(err, reel.ErrRecordsGone) {
		t.Errorf("got %v", err)
	}
	if named := open(t, table, query, CursorOptions{Cursor: []string{"id"}}); first.info.MissesUpdates == nil || named.info.MissesUpdates != nil {
		t.Errorf("MissesUpdates is %v by default, and %v with a cursor", first.info.MissesUpdates, named.info.MissesUpdates)
	}
}
