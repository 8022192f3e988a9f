package sqlsource_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
)

// describes spells all that a column says but its name and its native type.
func describes(c reel.Column) string {
	text := c.TypeName()
	if c.NotNull {
		text += " not null"
	}
	if c.Default != "" {
		text += " = " + c.Default
	}
	return text
}

// declaredColumns has definitions, and what a source says of each.
var declaredColumns = map[string][][2]string{
	"all": {
		{"bigint NOT NULL DEFAULT -5", "integer not null = -5"}, {"decimal(8,2) DEFAULT 1.5", "decimal(8,2) = 1.5"},
		{"date DEFAULT '2021-01-31'", `date = "2021-01-31"`}, {"date DEFAULT (CURRENT_DATE)", "date"}, {"bigint DEFAULT NULL", "integer"},
		{"bigint DEFAULT (abs(-1) + length(concat('a', CURRENT_DATE)))", "integer"},
	},
	"postgres": {
		{"smallint DEFAULT 1.5", "integer(16)"}, {"serial", "integer(32) not null"}, {"int GENERATED ALWAYS AS (7) STORED", "integer(32)"}, {"real DEFAULT 'NaN'", `float(32) = "NaN"`},
		{`varchar(9) DEFAULT 'it''s \'`, `text(9) = "it's \\"`}, {"char(3) DEFAULT 'a'", `text(3) = "a  "`}, {"text DEFAULT ''", `text = ""`},
		{"text DEFAULT 'a' || 'b'", "text"}, {"boolean DEFAULT false", "boolean = false"}, {`bytea DEFAULT '\x00ff'`, `bytes = "AP8="`},
		{"timestamptz(3) DEFAULT '2021-01-31 09:30+02'", `timestamptz(3) = "2021-01-31T07:30:00Z"`}, {"timestamp NOT NULL DEFAULT now()", "timestamp not null"},
		{"time DEFAULT '9:30'", `time = "09:30:00"`}, {"timetz", "text"}, {"uuid DEFAULT gen_random_uuid()", "uuid"}, {`jsonb DEFAULT '{"a": 1}'`, `json = {"a":1}`},
		{"varchar(5)[] DEFAULT '{a,NULL}'", `array(text(5)) = ["a",null]`}, {"mood DEFAULT 'ok'", `text = "ok"`}, {"mood[]", "array(text)"},
		{"short", `text(4) = "none"`}, {"short[]", "array(text)"},
	},
	"mysql": {
		{"int unsigned NOT NULL", "integer not null"}, {"boolean DEFAULT true", "integer(8) = 1"}, {"year", "integer(16)"}, {"bit(9) DEFAULT b'101'", "integer(16) = 5"},
		{`varchar(9) DEFAULT 'it''s \\'`, `text(9) = "it's \\"`}, {"varchar(9) DEFAULT 'NULL'", `text(9) = "NULL"`}, {"varchar(9) DEFAULT ''", `text(9) = ""`},
		{"varchar(40) DEFAULT (uuid())", "text(40)"}, {"set('a','b') DEFAULT 'a,b'", `text = "a,b"`}, {"varbinary(4)", "bytes(4)"}, {"float", "float(32)"},
		{"datetime NOT NULL DEFAULT CURRENT_TIMESTAMP", "timestamp(0)"}, {"time(3)", "time(3)"}, {"json NOT NULL", "json not null"},
		{"timestamp(6) NULL DEFAULT '2021-01-31 09:30:00.5'", `timestamptz = "2021-01-31T09:30:00.5Z"`},
	},
	"mariadb": {{"uuid", "uuid"}},
	"sqlite": {
		{"NVARCHAR(160) NOT NULL DEFAULT 'it''s'", `text not null = "it's"`}, {"TINYINT", "integer"}, {"BOOLEAN DEFAULT TRUE", "boolean = true"},
		{"BLOB DEFAULT x'00ff'", `bytes = "AP8="`}, {"DEFAULT '7'", `json = "7"`}, {"DEFAULT 7", "json = 7"}, {"INTEGER DEFAULT 'many'", "integer"},
		{"DATETIME DEFAULT CURRENT_TIMESTAMP", "timestamp"}, {"STRING DEFAULT '007'", "text"},
	},
}

func TestColumnsAreDescribed(t *testing.T) {
	on(t, "", func(d *database) {
		cases := slices.Concat(declaredColumns["all"], declaredColumns[d.kind])
		switch d.kind {
		case "postgres":
			d.exec("CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN short AS varchar(4) DEFAULT 'none'")
		case "mariadb":
			cases = append(cases, declaredColumns["mysql"]...)
		}
		ddl := "CREATE TABLE t (id integer PRIMARY KEY"
		for i, c := range cases {
			ddl += fmt.Sprintf(", c%d %s", i, c[0])
		}
		if d.isMySQL() {
			ddl = "SET time_zone = '+00:00'; " + ddl
		}
		_, err := d.admin.Exec(ddl + ")")
		d.must(err)
		s := d.describe(options{Table: "t"}).Schemas[0]
		if id := s.Columns[0]; s.Table != "t" || s.Namespace == "" || !s.Distinct || !id.NotNull || id.Key != 1 || d.describe(options{Table: "t"}).Schemas[0] != s {
			d.Errorf("the schema is %q.%q, distinct %v, with the key %+v; or it has another pointer each time", s.Namespace, s.Table, s.Distinct, id)
		}
		for i, c := range cases {
			if got := describes(s.Columns[1+i]); got != c[1] {
				d.Errorf("%s is %s, want %s", c[0], got, c[1])
			}
		}
	})
}

func TestAQueryHasSizesAndMayGiveNull(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec(`CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, fee decimal(8,2) NOT NULL DEFAULT 1, note varchar(9) NOT NULL, body text);
			CREATE VIEW v AS SELECT a.id, fee, note, body FROM a LEFT JOIN b ON b.id = a.id`)
		var got []string
		for _, c := range d.describe(options{Query: "SELECT * FROM v", Repeat: true}).Schemas[0].Columns {
			got = append(got, describes(c))
		}
		d.equal(got, strings.Fields(cmp.Or(map[string]string{
			"postgres": "integer(32) decimal(8,2) text(9) text", "sqlite": "integer decimal(8,2) text text",
		}[d.kind], "integer(32) decimal(8,2) text text"))...)
		for _, c := range d.describe(options{Table: "v", Repeat: true}).Schemas[0].Columns {
			if c.NotNull || c.Default != "" {
				d.Errorf("a view's column is %s", describes(c))
			}
		}
	})
}

func TestAColumnIsNullableIfAnHeirIs(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL); CREATE TABLE heir () INHERITS (t); ALTER TABLE heir ALTER n DROP NOT NULL")
		if c := d.describe(options{Table: "t", Repeat: true}).Schemas[0].Columns; !c[0].NotNull || c[1].NotNull {
			d.Errorf("the columns are %+v", c)
		}
	})
}

func TestTimeTakesTheSpellingsThatFilesHave(t *testing.T) {
	on(t, "", func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, seen varchar(40)); INSERT INTO t VALUES (1, '2021-01-01 10:00:00 UTC')")
		f := d.follow(d.source(options{Table: "t", Time: "seen"}), 10)
		f.step()
		if at := f.batch.Records[0].Time; !at.Equal(time.Date(2021, 1, 1, 10, 0, 0, 0, time.UTC)) {
			d.Errorf("the record's time is %v", at)
		}
	})
}
