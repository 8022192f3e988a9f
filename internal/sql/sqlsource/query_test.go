package sqlsource_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
)

func byID(query string) options { return options{Query: query, Cursor: []string{"id"}} }

// ids returns the first field of each value.
func ids(values []string) string {
	var found []string
	for _, value := range values {
		_, rest, _ := strings.Cut(value, ":")
		found = append(found, rest[:strings.IndexAny(rest, ",}")])
	}
	return strings.Join(found, " ")
}

// refusal returns why a source cannot be made or described.
func (d *database) refusal(o options) error {
	source, err := d.newSource(d.pool(d.url), o)
	if err == nil {
		_, err = source.Describe(d.Context())
	}
	return err
}

func (d *database) warns(o options, words string) bool {
	return strings.Contains(strings.Join(d.describe(o).Warnings, "\n"), words)
}

const parcels = `CREATE TABLE parcels (id int PRIMARY KEY, zone varchar(9)); INSERT INTO parcels VALUES (1, 'n'), (2, 's'), (3, 'n');
	CREATE TABLE zones (id varchar(9) PRIMARY KEY, title varchar(9)); INSERT INTO zones VALUES ('n', 'north')`

func TestQueries(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		db := d.pool(d.url)
		for _, c := range []struct{ kinds, query, before string }{
			{"", "SELECT * FROM parcels WHERE zone='n' OR zone='e'", "1 3"},
			{"", "SELECT id, zone FROM parcels ORDER BY zone DESC", "1 2 3"},
			{"", "SELECT id, count(*) FROM parcels GROUP BY id HAVING id > 1 ORDER BY 2", "2 3"},
			{"", "SELECT id FROM parcels WHERE zone = 'n' UNION SELECT id FROM parcels WHERE id < 3 ORDER BY id DESC", "1 2 3"},
			{"", "SELECT id FROM parcels UNION ALL SELECT id FROM parcels WHERE id = 2", "1 2 2 3"},
			{"", "SELECT p.id, z.title FROM parcels p JOIN zones z ON z.id = p.zone", "1 3"},
			{"", "WITH north AS (SELECT * FROM parcels WHERE zone = 'n') SELECT * FROM north;\n", "1 3"},
			{"", "-- it's (odd\n(SELECT id /* ; LIMIT ? */ FROM parcels); -- the end", "1 2 3"},
			{"", "SELECT id FROM parcels WHERE zone NOT LIKE '%?$1%s;''limit' -- why", "1 2 3"},
			{"", "SELECT id, row_number() OVER (ORDER BY id) AS n FROM parcels WHERE zone = (SELECT id FROM zones LIMIT 1)", "1 3"},
			{"postgres", `SELECT id, $a$'$1$a$ AS "limit", E'\'' AS e /* /* ' */ ' */ FROM parcels WHERE '{"n":1}'::jsonb ? zone AND '{"a":1}'::jsonb ?| '{a}'`, "1 3"},
			{"postgres", "SELECT DISTINCT ON (zone) id FROM parcels ORDER BY zone, id DESC", "2 3"},
			{mysqls, "SELECT id, 'a\\'?' AS `limit ?` FROM parcels # it's", "1 2 3"},
			{"sqlite", "SELECT id, zone AS [order by ?] FROM parcels", "1 2 3"},
		} {
			if c.kinds != "" && !strings.Contains(c.kinds, d.kind) {
				continue
			}
			f := d.follow(d.sourceOn(db, byID(c.query)), 1)
			before := ids(f.drain())
			d.exec("INSERT INTO parcels VALUES (4, 'n')")
			d.equal([]string{c.query, before, ids(f.drain()), f.at.Partition}, c.query, c.before, "4", "query")
			d.exec("DELETE FROM parcels WHERE id = 4")
		}
	})
}

func TestQueriesThatCannotBePaged(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		for query, cure := range map[string]string{
			"SELECT * FROM parcels p JOIN zones z ON z.id = p.zone":             "its own name with AS",
			"SELECT * FROM parcels ORDER BY id LIMIT 2":                         "step.records",
			"(SELECT * FROM parcels FETCH FIRST 2 ROWS ONLY)":                   "step.records",
			"SELECT * FROM parcels OFFSET 2":                                    "step.records",
			"SET x = 1; SELECT * FROM parcels":                                  "setup",
			"DELETE FROM parcels RETURNING *":                                   "not a SELECT",
			"-- nothing":                                                        "not a SELECT",
			"WITH gone AS (DELETE FROM parcels RETURNING *) SELECT * FROM gone": "only reads",
			"WITH one AS (SELECT 1) UPDATE parcels SET zone = ''":               "only reads",
			"SELECT * INTO copy FROM parcels":                                   "only reads",
			"SELECT * FROM parcels FOR UPDATE":                                  "locking clause",
			"SELECT * FROM parcels) a, (SELECT 1":                               ") without a (",
			"SELECT * FROM parcels\nWHERE zone = 'n":                            "line 2",
			"SELECT id FROM absent":                                             "absent",
			"SELECT zone FROM parcels":                                          `the query has no column "id": use one of "zone"`,
			"SELECT " + strings.Repeat("(", 1e5):                                "deep",
		} {
			d.refused(d.refusal(byID(query)), cure)
		}
		parameter := "?"
		if d.kind == "postgres" {
			parameter = "$1"
		}
		d.refused(d.refusal(byID("SELECT * FROM parcels WHERE id > "+parameter)), "parameter "+parameter)
		d.refused(d.refusal(options{Query: "SELECT p.id, z.title FROM parcels p, zones z", Cursor: []string{"p.id"}}), `use one of "id", "title"`)
	})
}

func TestQueryCannotWrite(t *testing.T) {
	on(t, "postgres mariadb", func(d *database) {
		d.exec(parcels + "; CREATE SEQUENCE counter")
		next := map[string]string{"postgres": "nextval('counter')", "mariadb": "nextval(counter)"}[d.kind]
		source := d.source(options{Query: "SELECT id, " + next + " AS n FROM parcels", Repeat: true})
		_, err := source.Describe(d.Context())
		if err == nil {
			_, err = d.follow(source, 1).try()
		}
		d.refused(err, "only reads")
	})
}

func TestPoolCanStillWrite(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		own := testenv.Open(d, d.url)
		own.SetMaxOpenConns(1)
		for _, query := range []string{"SELECT 1 AS id", "SELECT id FROM absent", "SELECT id FROM parcels"} {
			_, _ = d.sourceOn(own, byID(query)).Describe(d.Context())
			_, err := own.ExecContext(d.Context(), "UPDATE parcels SET zone = 'e'")
			d.must(err)
		}
	})
}

func TestQueryIdentity(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		want := d.describe(byID("SELECT id FROM parcels")).Identity
		for _, query := range []string{
			"select id,\n zone -- more\n from parcels as p where zone <> 'secret';",
			"SELECT p.id, title FROM (parcels p JOIN zones z ON z.id = p.zone)",
			"WITH z AS (SELECT * FROM zones), p (id) AS (SELECT id FROM parcels) SELECT * FROM (SELECT id FROM p) q",
		} {
			d.equal([]string{d.describe(byID(query)).Identity}, want)
		}
		descending := byID("SELECT id FROM parcels")
		descending.Descending = true
		d.equal([]string{d.describe(descending).Identity, d.describe(byID("SELECT id FROM zones")).Identity},
			want+" descending", strings.Replace(want, "parcels", "zones", 1))
	})
}

func TestQueryPicksUpAColumn(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		f := d.follow(d.source(byID("SELECT * FROM parcels")), 10)
		for range 10 {
			f.step()
		}
		d.exec(`ALTER TABLE parcels ADD "my ""shade""" text; INSERT INTO parcels VALUES (4, 'n', 'red')`)
		d.equal(f.drain(), `{"id":4,"zone":"n","my \"shade\"":"red"}`)
	})
}

func TestSetup(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(parcels)
		o := byID("SELECT * FROM north")
		o.Setup = []string{"CREATE TEMPORARY VIEW north AS SELECT * FROM parcels WHERE zone = 'n';"}
		if d.isMySQL() {
			o.Setup = []string{"SET @zone = 'n'", "CREATE TEMPORARY TABLE north AS SELECT * FROM parcels WHERE zone = @zone"}
			o.Tables = []string{"parcels"}
			o.Tables = []string{"parcels"}
		}
		own := testenv.Open(d, d.url)
		own.SetMaxOpenConns(1)
		f := d.follow(d.sourceOn(own, o), 1)
		first := f.step()
		if _, err := own.ExecContext(d.Context(), "SELECT * FROM north"); err == nil {
			d.Error("the setup stayed in the caller's pool")
		}
		own.SetMaxIdleConns(0) // each statement now has a new connection
		d.equal([]string{ids(first), ids(f.drain())}, "1", "3")

		for statement, cure := range map[string]string{"SELECT * FROM absent": "setup, statement 1", "COMMIT": "remove it", "SELECT 1; COMMIT": "item of the list"} {
			d.refused(d.refusal(options{Table: "parcels", Setup: []string{statement}}), cure)
		}
	})
}

func TestSetupChoosesTheSchema(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.exec(`CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY, at timestamptz); INSERT INTO shop.t VALUES (1, '2021-01-01 09:30Z')`)
		own := testenv.Open(d, d.url)
		own.SetMaxOpenConns(1)
		o := options{Table: "t", Setup: []string{"SET search_path = shop", "SET TimeZone = 'Asia/Tokyo'"}}
		d.equal(d.follow(d.sourceOn(own, o), 1).drain(), `{"id":1,"at":"2021-01-01T09:30:00Z"}`)
		var schema string
		d.must(own.QueryRowContext(d.Context(), "SELECT current_schema").Scan(&schema))
		d.equal([]string{schema}, "public")
	})
}

func TestSetupBehindPgBouncer(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.exec(`CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY); INSERT INTO shop.t VALUES (1), (2)`)
		pooled := testenv.PgBouncer(d, d.url)
		o := byID("SELECT * FROM recent")
		o.Setup = []string{"SET search_path = shop", "CREATE TEMPORARY VIEW recent AS SELECT * FROM t"}
		for _, o := range []options{o, byID("SELECT * FROM shop.t")} {
			d.equal([]string{ids(d.fromStartOn(d.pool(pooled), o, 1).drain())}, "1 2")
		}
		var schema string
		d.must(d.pool(pooled).QueryRowContext(d.Context(), "SELECT current_schema").Scan(&schema))
		d.equal([]string{schema}, "public")
	})
}

func TestIndexAdvice(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE "my jobs" (id int PRIMARY KEY, "order" int, note varchar(9)); CREATE VIEW jobs AS SELECT * FROM "my jobs"`)
		d.insert(`"my jobs"`, 2000, func(i int) string { return fmt.Sprintf("%d, %d, ''", i, i/2) })
		cursor := []string{"order"}
		table, query := options{Table: "my jobs", Cursor: cursor}, options{Query: "SELECT * FROM jobs WHERE note <> 'x' ORDER BY note", Cursor: cursor}
		_, create, found := strings.Cut(strings.Join(d.describe(table).Warnings, "\n"), "run CREATE INDEX")
		if create, _, _ = strings.Cut(create, "\n"); !found || !strings.HasSuffix(strings.ReplaceAll(create, "`", `"`), `("order", "id")`) || !d.warns(query, "no index") {
			d.Fatalf("%q, %q", d.describe(table).Warnings, d.describe(query).Warnings)
		}
		d.exec("CREATE INDEX" + create)
		if d.warns(table, "no index") || d.warns(query, "no index") {
			d.Errorf("%q, %q", d.describe(table).Warnings, d.describe(query).Warnings)
		}
	})
}

func TestMissingGrant(t *testing.T) {
	on(t, servers, func(d *database) {
		d.exec(parcels)
		user := testenv.Name(d)
		create, drop := "CREATE USER "+user+" IDENTIFIED BY 'pw'", "DROP USER "+user
		if d.kind == "postgres" {
			create, drop = "CREATE USER "+user+" PASSWORD 'pw'", "DROP OWNED BY "+user+"; "+drop
		}
		d.exec(create + "; GRANT INSERT ON zones TO " + user)
		defer d.exec(drop)
		u, err := url.Parse(d.url)
		d.must(err)
		u.User = url.UserPassword(user, "pw")
		for _, o := range []options{{Table: "parcels"}, byID("SELECT * FROM zones")} {
			o.Lag = new(time.Duration)
			source := d.sourceOn(d.pool(u.String()), o)
			_, err = source.Describe(d.Context())
			d.refused(err, "run GRANT SELECT ON")
			d.exec(err.Error()[strings.Index(err.Error(), "GRANT SELECT"):])
			_, err = source.Describe(d.Context())
			d.must(err)
		}
	})
}
