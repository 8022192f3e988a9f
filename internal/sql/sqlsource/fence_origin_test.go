package sqlsource_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// promised stands, in a table of cases, for a source that misses no row.
const promised = ""

// expectOrigin wants a promise, or else a source that needs a lag for the given cause.
func (d *database) expectOrigin(o options, cause string) {
	d.Helper()
	d.expectOriginOf(d.source, o, cause)
}

func (d *database) expectOriginOf(open opener, o options, cause string) {
	d.Helper()
	name := fmt.Sprint(o.Table, o.Query, " by ", o.Cursor)
	info, err := open(o).Describe(d.Context())
	d.must(err)
	promises := strings.HasPrefix(info.Guarantee, "no row is missed as long as writers leave")
	switch refusal := fmt.Sprint(info.Unfollowable); {
	case cause == promised && (info.Unfollowable != nil || !promises || info.MayMiss && d.kind != "sqlite"):
		d.Errorf("%s: %s; %s", name, refusal, info.Guarantee)
	case cause != promised && (promises || !info.MayMiss || !strings.Contains(refusal, cause) || !strings.Contains(refusal, "set lag")):
		d.Errorf("%s: want %q, got %s; %s", name, cause, refusal, info.Guarantee)
	}
}

const (
	ownValues  = "the application sets"
	notRising  = "not known to rise"
	computed   = "is computed"
	severalSet = "several sequences"
)

func TestCursorDefaults(t *testing.T) {
	mysql := map[string]string{
		"bigint AUTO_INCREMENT UNIQUE":                               promised,
		"timestamp(6) DEFAULT NOW(6) ON UPDATE NOW(6)":               promised,
		"datetime DEFAULT CURRENT_TIMESTAMP":                         promised,
		"datetime(3) DEFAULT (UTC_TIMESTAMP(3))":                     promised,
		"date DEFAULT (CURDATE())":                                   promised,
		"bigint":                                                     ownValues,
		"timestamp NULL DEFAULT NULL ON UPDATE CURRENT_TIMESTAMP":    ownValues,
		"datetime DEFAULT (NOW() - INTERVAL 1 HOUR)":                 notRising,
		"datetime DEFAULT (CURDATE())":                               notRising,
		"bigint DEFAULT (UNIX_TIMESTAMP(NOW()))":                     notRising,
		"datetime NOT NULL DEFAULT '2000-01-01' ON UPDATE LOCALTIME": notRising,
	}
	cases := map[string]map[string]string{
		"postgres": {
			"bigserial":                                   promised,
			"int GENERATED ALWAYS AS IDENTITY":            promised,
			`numeric DEFAULT nextval('"Up"')`:             promised,
			"counted":                                     promised,
			"timestamptz DEFAULT now()":                   promised,
			"timestamptz(3) DEFAULT CURRENT_TIMESTAMP(3)": promised,
			"timestamptz DEFAULT date_trunc('milliseconds', clock_timestamp())": promised,
			"timestamptz DEFAULT timezone('utc', now())":                        promised,
			"timestamp DEFAULT (now() AT TIME ZONE 'Europe/Berlin')":            promised,
			"date DEFAULT CURRENT_DATE":                                         promised,
			"bigint":                                                            ownValues,
			"timestamptz":                                                       ownValues,
			`bigint DEFAULT nextval('"Up"') * 7919 % 10007`:                     notRising,
			`bigint DEFAULT -nextval('"Up"')`:                                   notRising,
			`text DEFAULT nextval('"Up"')`:                                      notRising,
			"timestamptz DEFAULT statement_timestamp()":                         notRising,
			"timestamptz DEFAULT now() - interval '1 hour'":                     notRising,
			"timestamptz DEFAULT date_trunc('hour', now())":                     notRising,
			"timestamptz DEFAULT CURRENT_DATE":                                  notRising,
			"timestamptz DEFAULT (now() AT TIME ZONE 'America/Denver')":         "which the server reads as one in UTC",
		},
		"mysql": mysql,
		"mariadb": {
			"bigint DEFAULT NEXT VALUE FOR up":            promised,
			"bigint DEFAULT NEXTVAL(ring)":                "NOCYCLE",
			"bigint DEFAULT NEXTVAL(down)":                "counts down",
			"bigint DEFAULT (NEXTVAL(up) * 7919 % 10007)": notRising,
		},
		"sqlite": {
			"INTEGER PRIMARY KEY":                                  promised,
			"DATETIME DEFAULT CURRENT_TIMESTAMP":                   promised,
			"TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))": promised,
			"BIGINT PRIMARY KEY":                                   ownValues,
			"DATETIME":                                             ownValues,
			"DATETIME DEFAULT (datetime('now', 'localtime'))":      notRising,
			"TEXT DEFAULT (strftime('%d.%m.%Y', 'now'))":           notRising,
			"INTEGER DEFAULT (random())":                           notRising,
		},
	}
	maps.Copy(cases["mariadb"], mysql)
	on(t, "", func(d *database) {
		switch d.kind {
		case "postgres":
			d.native(`CREATE SEQUENCE "Up"; CREATE DOMAIN counted AS bigint DEFAULT nextval('"Up"')`)
		case "mariadb":
			d.native("CREATE SEQUENCE up; CREATE SEQUENCE ring MAXVALUE 50 CYCLE; CREATE SEQUENCE down INCREMENT -1")
		}
		open := d.opener(d.pool(d.url))
		for i, definition := range slices.Sorted(maps.Keys(cases[d.kind])) {
			table := fmt.Sprint("t", i)
			d.native("CREATE TABLE " + table + " (c " + definition + ")")
			d.expectOriginOf(open, by(table, "c"), cases[d.kind][definition])
		}
	})
}

func TestCursorTriggers(t *testing.T) {
	on(t, "", func(d *database) {
		for i, c := range []struct{ defaulted, event, value, cause string }{
			{"DEFAULT CURRENT_TIMESTAMP", "UPDATE", "CURRENT_TIMESTAMP", promised},
			{"DEFAULT CURRENT_TIMESTAMP", "UPDATE", "OLD.c", promised},
			{"", "INSERT", "coalesce(NEW.c, CURRENT_TIMESTAMP)", promised},
			{"", "UPDATE", "CURRENT_TIMESTAMP", ownValues},
			{"DEFAULT CURRENT_TIMESTAMP", "INSERT", "NEW.reported", `trigger "touch4" to NEW.reported`},
		} {
			trigger := `CREATE TRIGGER touch%d BEFORE %s ON t%[1]d FOR EACH ROW SET NEW.n = 1, NEW.c = %[3]s`
			switch d.kind {
			case "postgres":
				trigger = `CREATE FUNCTION touch%d() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN -- NEW.c := 'epoch';
					IF NEW.c = NEW.reported OR true THEN NEW."c" := %[3]s; END IF; RETURN NEW; END $$;
					CREATE TRIGGER touch%[1]d BEFORE %s ON t%[1]d FOR EACH ROW EXECUTE FUNCTION touch%[1]d()`
			case "sqlite":
				trigger = `CREATE TRIGGER touch%d AFTER %s ON t%[1]d BEGIN
					UPDATE t%[1]d SET n = 1, c = %[3]s WHERE rowid = NEW.rowid; UPDATE other SET c = 0; END`
			}
			d.native(fmt.Sprintf("CREATE TABLE t%d (c timestamp NULL %s, reported timestamp NULL, n int)", i, c.defaulted))
			d.native(fmt.Sprintf(trigger, i, c.event, c.value))
			d.expectOrigin(by(fmt.Sprint("t", i), "c"), c.cause)
		}
	})
}

func TestPostgresSequencesAndHeirs(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.native(`CREATE SEQUENCE versions; CREATE TABLE versioned (v bigint);
			CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SELECT nextval('versions') INTO NEW.v; RETURN NEW; END $$;
			CREATE TRIGGER bump BEFORE INSERT OR UPDATE ON versioned FOR EACH ROW EXECUTE FUNCTION bump();
			CREATE TABLE owner (id bigint); CREATE SEQUENCE owned OWNED BY owner.id;
			CREATE TABLE a (id serial); CREATE TABLE a1 () INHERITS (a);
			CREATE TABLE b (id serial); CREATE TABLE b1 (id serial) INHERITS (b);
			CREATE TABLE c (id serial); CREATE TABLE c1 (id int NOT NULL); ALTER TABLE c1 INHERIT c;
			CREATE TABLE parts (id int GENERATED ALWAYS AS IDENTITY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
			CREATE EXTENSION moddatetime; CREATE TABLE stamped (at timestamptz DEFAULT now());
			CREATE TRIGGER stamp BEFORE UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION moddatetime(at)`)
		d.expectOrigin(by("versioned", "v"), promised)
		d.expectOrigin(by("stamped", "at"), promised)
		for table, cause := range map[string]string{"owner": ownValues, "a": promised, "b": severalSet, "c": ownValues, "parts": promised, "part": promised} {
			d.expectOrigin(by(table, "id"), cause)
		}
	})
}

func TestCursorIsTraced(t *testing.T) {
	on(t, "", func(d *database) {
		d.createEvents()
		d.native(`CREATE TABLE notes (id int PRIMARY KEY, event int);
			CREATE VIEW renamed (n, stamp) AS SELECT id, whole FROM events; CREATE VIEW nested AS SELECT r.n AS c FROM renamed r JOIN notes o ON o.event = r.n;
			CREATE VIEW scrambled AS SELECT id * 7919 % 10007 AS id FROM events; CREATE VIEW swapped AS SELECT v AS id FROM events`)
		open := d.opener(d.pool(d.url))
		for query, cause := range map[string]string{
			"SELECT * FROM nested":                 promised,
			"SELECT DISTINCT stamp c FROM renamed": promised,
			"SELECT o.id, e.id AS c FROM notes o LEFT JOIN Events AS e ON e.id = o.event, notes p":    promised,
			"WITH notes (c) AS (SELECT id FROM events), w AS (SELECT * FROM notes) SELECT w.* FROM w": promised,
			"SELECT c FROM (SELECT v, max(whole) AS c FROM events GROUP BY v) g":                      promised,
			"SELECT whole AS c FROM events UNION ALL SELECT stamp FROM renamed":                       promised,
			"SELECT o.id AS c FROM events e JOIN notes o ON o.event = e.id":                           ownValues,
			"SELECT id AS c FROM swapped":                                    notRising,
			"SELECT id AS c FROM events UNION ALL SELECT id FROM notes":      ownValues,
			"SELECT id AS c FROM scrambled":                                  computed,
			"SELECT -id AS c FROM events":                                    computed,
			"SELECT count(*) AS c FROM events":                               computed,
			"SELECT row_number() OVER (ORDER BY v) AS c FROM events":         computed,
			"SELECT (SELECT max(id) FROM notes) c FROM events WHERE id > 10": computed,
		} {
			if d.isMySQL() { // where a table's name has one spelling
				query = strings.ReplaceAll(query, "Events", "events")
			}
			d.expectOriginOf(open, options{Query: query, Cursor: []string{"c"}}, cause)
		}
		d.expectOriginOf(open, by("renamed", "n"), promised)
		d.expectOriginOf(open, by("scrambled", "id"), computed)
		d.expectOriginOf(open, options{Table: "events", Descending: true}, "order is desc")
	})
}

func TestNamedTablesStandInForAFunction(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.createEvents()
		d.native("CREATE FUNCTION listed() RETURNS SETOF events LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM events; END'")
		o := options{Query: "SELECT * FROM listed()", Cursor: []string{"id"}}
		d.expectOrigin(o, "name them in tables")
		o.Tables = []string{"events"}
		d.expectOrigin(o, promised)
	})
}

func TestPromiseNamesItsConditions(t *testing.T) {
	on(t, "", func(d *database) {
		d.createEvents()
		for condition, o := range map[string]options{
			`as long as writers leave "id" to the server, since`:     by("events"),
			`as long as writers leave "whole" to the server's clock`: by("events", "whole"),
			"in the result from the commit that sets its cursor":     {Query: "SELECT * FROM events WHERE v = 1", Cursor: []string{"id"}},
		} {
			if got := d.describe(o).Guarantee; !strings.Contains(got, condition) {
				d.Errorf("%q lacks %q", got, condition)
			}
		}
	})
}

func TestDefaultCursorMissesUpdates(t *testing.T) {
	on(t, "", func(d *database) {
		d.createEvents()
		d.refused(d.describe(by("events")).MissesUpdates, "set cursor", "or to id")
		d.must(d.describe(by("events", "id")).MissesUpdates)
	})
}

func TestLocalTimesNeedTheirZone(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.native("CREATE TABLE t (at timestamp DEFAULT now())")
		for zone, cause := range map[string]string{"Europe/Berlin": promised, "Japan": promised, "EST5EDT": "set timezone"} {
			open, o := d.opener(d.pool(d.url+"?timezone="+zone)), by("t", "at")
			d.expectOriginOf(open, o, cause)
			o.Timezone = time.UTC
			d.expectOriginOf(open, o, promised)
		}
	})
}
