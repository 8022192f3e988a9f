package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// A chain carries tables from PostgreSQL through jq and Kafka to MySQL, and on to
// PostgreSQL, all into tables that reel creates.
type chain struct{ first, middle, last *database }

// onEachChain runs a test with MySQL in the middle, and with MariaDB.
func onEachChain(t *testing.T, test func(t *testing.T, c chain)) {
	t.Parallel()
	for name, middle := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Kafka(t)
			test(t, chain{open(t, testenv.Postgres(t)), open(t, middle(t)), open(t, testenv.Postgres(t))})
		})
	}
}

// carry gives each table a column that jq then removes.
func (c chain) carry(t *testing.T, tables ...string) {
	var legs [3][]string
	ledger := testenv.SQLite(t)
	for _, table := range tables {
		c.first.exec("ALTER TABLE " + table + " ADD secret text DEFAULT 'hidden'")
		k := newTopic(t, 2).settings()
		for i, leg := range []settings{
			{"source": c.first.table(table), "transform": "del(.secret)", "sink": k},
			{"source": k, "sink": c.middle.table(table)},
			{"source": c.middle.table(table), "sink": c.last.table(table)},
		} {
			leg["ledger"] = ledger
			legs[i] = append(legs[i], newPipeline(t, leg).file)
		}
	}
	for _, files := range legs {
		run(t, append([]string{"run", "--until-empty"}, files...)...)
	}
	for _, table := range tables {
		c.first.exec("ALTER TABLE " + table + " DROP secret")
	}
}

// expectValues compares the last table with the first, in the first one's types.
func (c chain) expectValues(t *testing.T, table string, reads map[string]string) {
	t.Helper()
	columns, _ := c.first.query("SELECT * FROM " + table + " LIMIT 0")
	dump := func(db *database) [][]string {
		var selected []string
		for _, name := range columns {
			selected = append(selected, "("+cmp.Or(reads[name], name)+")::text")
		}
		_, rows := db.query("SELECT " + strings.Join(selected, ", ") + " FROM " + table)
		slices.SortFunc(rows, slices.Compare)
		return rows
	}
	want, got := dump(c.first), dump(c.last)
	if len(want) == 0 || len(got) != len(want) {
		t.Fatalf("%s had %d rows, and has %d", table, len(want), len(got))
	}
	for i := range want {
		for j := range want[i] {
			if got[i][j] != want[i][j] {
				t.Fatalf("%s.%s was %.200q, and is %.200q", table, columns[j], want[i][j], got[i][j])
			}
		}
	}
}

func TestChinookKeepsItsTypes(t *testing.T) {
	// The tables in MySQL, with ! for NOT NULL.
	want := map[string]string{
		"album":  "int! varchar(160)! int! key(album_id)",
		"artist": "int! varchar(120) key(artist_id)",
		"customer": "int! varchar(40)! varchar(20)! varchar(80) varchar(70) varchar(40) varchar(40) varchar(40) varchar(10) varchar(24) varchar(24) " +
			"varchar(60)! int key(customer_id)",
		"employee": "int! varchar(20)! varchar(20)! varchar(30) int datetime(6) datetime(6) varchar(70) varchar(40) varchar(40) varchar(40) varchar(10) " +
			"varchar(24) varchar(24) varchar(60) key(employee_id)",
		"genre":          "int! varchar(120) key(genre_id)",
		"invoice":        "int! int! datetime(6)! varchar(70) varchar(40) varchar(40) varchar(40) varchar(10) decimal(10,2)! key(invoice_id)",
		"invoice_line":   "int! int! int! decimal(10,2)! int! key(invoice_line_id)",
		"media_type":     "int! varchar(120) key(media_type_id)",
		"playlist":       "int! varchar(120) key(playlist_id)",
		"playlist_track": "int! int! key(playlist_id,track_id)",
		"track":          "int! varchar(200)! int int! int varchar(220) int! int decimal(10,2)! key(track_id)",
	}
	// A date from MySQL is never NOT NULL, as one of all zeros is read as null.
	inPostgres := strings.NewReplacer("int", "integer", "decimal", "numeric", "datetime(6)!", "timestamp", "datetime(6)", "timestamp")
	onEachChain(t, func(t *testing.T, c chain) {
		tables := loadChinook(t, c.first)
		if len(tables) != len(want) {
			t.Fatalf("Chinook has the tables %v", tables)
		}
		c.carry(t, tables...)
		for _, table := range tables {
			c.middle.expectShape(table, want[table])
			c.last.expectShape(table, inPostgres.Replace(want[table]))
			c.expectValues(t, table, nil)
		}
	})
}

func TestEveryTypeKeepsItsValues(t *testing.T) {
	// read makes one text of a value in the first type and in the last, where they differ.
	cases := []struct{ first, literal, middle, last, read string }{
		{"smallint", "-32768", "smallint", "smallint", ""},
		{"integer", "2147483647", "int", "integer", ""},
		{"bigint", "-9223372036854775808", "bigint", "bigint", ""},
		{"numeric(30,4)", "12345678901234567890.1200", "decimal(30,4)", "numeric(30,4)", ""},
		{"numeric", "1.5", "decimal(65,30)", "numeric(65,30)", "trim_scale(@)"},
		{"numeric(78,0)", strings.Repeat("9", 78), "longtext", "text", ""},
		{"real", "3.4028235e38", "float", "real", ""},
		{"float8", "0.30000000000000004", "double", "double precision", ""},
		{"boolean", "true", "tinyint", "smallint", "@::int"},
		{"char(3)", "'abc'", "varchar(3)", "varchar(3)", ""},
		{"varchar(9)", "'é😀 '", "varchar(9)", "varchar(9)", ""},
		{"text", "repeat('é', 70000)", "longtext", "text", ""},
		{"bytea", `'\x00ff5c'`, "longblob", "bytea", ""},
		{"date", "'0001-01-01'", "date", "date", ""},
		{"time", "'23:59:59.999999'", "time(6)", "interval", ""},
		{"timetz", "'09:30+02'", "longtext", "text", ""},
		{"timestamp(3)", "'9999-12-31 23:59:59.999'", "datetime(3)", "timestamp(3)", ""},
		{"timestamptz", "'2050-01-01 18:30:00.123456+09'", "datetime(6)", "timestamp", "extract(epoch FROM @)"},
		{"interval", "'1 mon 2 days 03:00'", "longtext", "text", ""},
		{"uuid", "'e0b7c5d2-6c1f-4f0e-9a53-2f1d3c4b5a69'", "char(36)", "varchar(36)", ""},
		{"inet", "'2001:db8::1/64'", "longtext", "text", ""},
		{"bit(4)", "'0101'", "longtext", "text", ""},
		{"int4range", "'[1,5)'", "longtext", "text", ""},
		{"jsonb", `'{"a":[1,null,"é"]}'`, "json", "jsonb", ""},
		{"json", `'"a string"'`, "json", "jsonb", ""},
		{"text[]", `ARRAY['a,b', NULL, '"']`, "json", "jsonb", "to_jsonb(@)"},
		{"int[]", "'{{1,2},{3,4}}'", "json", "jsonb", "to_jsonb(@)"},
	}
	onEachChain(t, func(t *testing.T, c chain) {
		columns, literals, middle, last, reads := "id int PRIMARY KEY", "1", "int! ", "integer! ", map[string]string{}
		for i, v := range cases {
			name := fmt.Sprint("c", i)
			columns, literals, middle, last = columns+", "+name+" "+v.first, literals+", "+v.literal, middle+v.middle+" ", last+v.last+" "
			reads[name] = strings.ReplaceAll(v.read, "@", name)
		}
		c.first.exec("CREATE TABLE every (" + columns + "); INSERT INTO every VALUES (" + literals + "); INSERT INTO every (id) VALUES (2)")
		c.carry(t, "every")
		c.middle.expectShape("every", middle+"key(id)")
		c.last.expectShape("every", last+"key(id)")
		c.expectValues(t, "every", reads)
	})
}

func TestFiveHundredColumns(t *testing.T) {
	kinds := []struct{ first, literal string }{
		{"int", "7"}, {"numeric(10,2)", "19.90"}, {"timestamp", "'2021-01-01 09:30:00.5'"}, {"varchar(255)", "repeat('é', 255)"}, {"bigint", "8"},
	}
	onEachChain(t, func(t *testing.T, c chain) {
		columns, literals := "id int PRIMARY KEY", ""
		for i := range 499 {
			columns, literals = columns+fmt.Sprintf(", c%d %s", i, kinds[i%len(kinds)].first), literals+", "+kinds[i%len(kinds)].literal
		}
		c.first.exec("CREATE TABLE wide (" + columns + "); INSERT INTO wide SELECT id" + literals + " FROM generate_series(1, 3) id")
		c.carry(t, "wide")
		c.expectValues(t, "wide", nil)
		// Only as many texts leave the row as must.
		if shape := c.middle.shape("wide"); !strings.HasPrefix(shape, "int! int decimal(10,2) datetime(6) text bigint ") ||
			!strings.HasSuffix(shape, " int decimal(10,2) datetime(6) varchar(255) key(id)") {
			t.Errorf("the table in MySQL is %s", shape)
		}
	})
}
