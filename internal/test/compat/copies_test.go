package compat

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/internal/test/testenv"
)

// Before records had schemas, a table behind jq or a topic got inferred columns: decimals
// for ids, and text for times and bytes. The fixtures in testdata/untyped hold what such
// a release had made of two rows. As seen, they hold the output once it had copied two more.

var untypedRelease = flag.String("untyped-release", "", "the binary with which TestRecordUntypedCopies records")

func untypedFixture(name string) string { return filepath.Join("testdata", "untyped", name+".txtar") }

// copies run in this order. Each sink is called NAME_out.
var copies = []struct{ name, source, transform, sink string }{
	{"table", fromItems, "", intoTable + "}"},
	{"jq_table", fromItems, "del(.secret)", intoTable + "}"},
	{"jq_upsert", fromItems, "{id, made: .at, data, fee, twice: (.id * 2)}", intoTable + ", mode: upsert, key: id}"},
	{"jsonl", fromItems, "", "{url: 'file:FOLDER/NAME_out'}"},
	{"csv", fromItems, "", "{url: 'file:FOLDER/NAME_out', format: csv}"},
	{"jq_csv", fromItems, "del(.secret) | .added = 1", "{url: 'file:FOLDER/NAME_out', format: csv}"},
	{"topic", fromItems, "", "{url: 'BROKER/NAME_out'}"},
	{"jq_topic", fromItems, "del(.secret)", "{url: 'BROKER/NAME_out'}"},
	{"topic_table", "{url: 'BROKER/topic_out'}", "", intoTable + "}"},
	{"topic_jq_table", "{url: 'BROKER/jq_topic_out'}", "del(.note)", intoTable + "}"},
	{"topic_csv", "{url: 'BROKER/jq_topic_out'}", "", "{url: 'file:FOLDER/NAME_out', format: csv}"},
}

const (
	fromItems = "{url: 'DATABASE', table: item, cursor: id, lag: 0s}"
	intoTable = "{url: 'DATABASE', table: NAME_out"
)

// itemColumns have a type for PostgreSQL, for MySQL and for SQLite, and the values of the
// odd and the even rows. In the column later, only the last two rows have a value.
var itemColumns = []struct{ name, postgres, mysql, sqlite, odd, even string }{
	{"small", "smallint", "SMALLINT", "INTEGER", "7", "NULL"},
	{"fee", "numeric(12,2)", "DECIMAL(12,2)", "DECIMAL(12,2)", "19.90", "5"},
	{"ratio", "double precision", "DOUBLE", "REAL", "0.1", "2"},
	{"ok", "boolean", "BOOLEAN", "BOOLEAN", "TRUE", "FALSE"},
	{"at", "timestamptz", "TIMESTAMP(6) NULL", "TIMESTAMP", "'2021-03-04 05:06:07.5'", "'2021-03-04 00:00:00'"},
	{"wall", "timestamp", "DATETIME(3)", "DATETIME", "'2021-03-04 05:06:07.125'", "NULL"},
	{"day", "date", "DATE", "DATE", "'2021-03-04'", "'1969-12-31'"},
	{"clock", "time", "TIME(3)", "TIME", "'09:30:00.5'", "'00:00:00'"},
	{"data", "bytea", "BLOB", "BLOB", "BYTES", "NULL"},
	{"code", "uuid", "CHAR(36)", "TEXT", "'123e4567-e89b-12d3-a456-426614174000'", "NULL"},
	{"doc", "jsonb", "JSON", "JSON", `'{"a": [1]}'`, "'[]'"},
	{"tags", "int[]", "VARCHAR(9)", "TEXT", "'{1,2}'", "'{}'"},
	{"note", "varchar(20)", "VARCHAR(20)", "TEXT", "'007'", "'é'"},
	{"secret", "text", "TEXT", "TEXT", "'hush'", "''"},
	{"later", "timestamp", "DATETIME", "DATETIME", "LATER", "LATER"},
}

func (w *world) dialect() string { return w.url[:strings.IndexByte(w.url, ':')] }

func (w *world) createItems() {
	definitions := []string{"id BIGINT PRIMARY KEY"}
	for _, c := range itemColumns {
		definitions = append(definitions, c.name+" "+map[string]string{"postgres": c.postgres, "mysql": c.mysql, "sqlite": c.sqlite}[w.dialect()])
	}
	w.exec("CREATE TABLE item (%s)", strings.Join(definitions, ", "))
}

// addItems adds an odd and an even row.
func (w *world) addItems(first int, later string) {
	var odd, even []string
	for _, c := range itemColumns {
		odd, even = append(odd, c.odd), append(even, c.even)
	}
	bytes := "X'68693f'"
	if w.dialect() == "postgres" {
		bytes = `'\x68693f'`
	}
	rows := fmt.Sprintf("(%d, %s), (%d, %s)", first, strings.Join(odd, ", "), first+1, strings.Join(even, ", "))
	w.exec("INSERT INTO item VALUES %s", strings.NewReplacer("BYTES", bytes, "LATER", later).Replace(rows))
}

func (w *world) addLaterItems() { w.addItems(3, "'2022-01-02 03:04:05'") }

// runCopies gives each one's pipeline file to run.
func (w *world) runCopies(run func(path string)) {
	for _, c := range copies {
		text := fmt.Sprintf("name: NAME\nledger: 'DATABASE'\nsource: %s\nsink: %s\n", c.source, c.sink)
		if c.transform != "" {
			text += "transform: '" + c.transform + "'\n"
		}
		path := filepath.Join(w.t.TempDir(), "reel.yaml")
		text = strings.NewReplacer("NAME", c.name, "DATABASE", w.url, "FOLDER", w.dir, "BROKER", w.broker).Replace(text)
		must(w.t, os.WriteFile(path, []byte(text), 0o600))
		run(path)
	}
}

// seeCopies returns each sink's output as lines of text, a table's after the types of its columns.
func (w *world) seeCopies() map[string][]string {
	seen := map[string][]string{}
	for _, c := range copies {
		switch out := c.name + "_out"; {
		case strings.Contains(c.sink, "DATABASE"):
			seen[c.name] = w.seeTable(out)
		case strings.Contains(c.sink, "BROKER"):
			for _, r := range w.read(out) {
				seen[c.name] = append(seen[c.name], fmt.Sprintf("%s %s", r.Key, r.Value))
			}
		default:
			files, err := filepath.Glob(filepath.Join(w.dir, out, "[0-9]*"))
			must(w.t, err)
			for _, name := range files {
				text, err := os.ReadFile(name)
				must(w.t, err)
				seen[c.name] = slices.AppendSeq(seen[c.name], strings.Lines(string(text)))
			}
		}
	}
	return seen
}

// seeTable gives a line for each column, with its type and its values.
func (w *world) seeTable(table string) (lines []string) {
	catalog, spell := "SELECT name || ' ' || type FROM pragma_table_info('%s')", `quote("%s")`
	switch w.dialect() {
	case "postgres":
		catalog = "SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0 AND NOT attisdropped"
		spell = `coalesce(to_json("%s")::text, 'NULL')`
	case "mysql":
		catalog = "SELECT CONCAT(column_name, ' ', column_type) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '%s'"
		spell = "QUOTE(`%s`)"
	}
	for _, column := range slices.Sorted(slices.Values(w.column(catalog, table))) {
		name, _, _ := strings.Cut(column, " ")
		lines = append(lines, column+": "+strings.Join(w.column("SELECT "+spell+" FROM %s ORDER BY id", name, table), ", "))
	}
	return lines
}

func TestRecordUntypedCopies(t *testing.T) {
	if *untypedRelease == "" {
		t.Skip("it runs with -untyped-release")
	}
	t.Setenv("REEL_TEST_REQUIRE", "1")
	host, err := os.Hostname()
	must(t, err)
	for _, d := range testenv.Databases {
		if _, err := os.Stat(untypedFixture(d.Name)); err == nil {
			t.Fatalf("%s is never recorded again", untypedFixture(d.Name))
		}
		w := newWorld(t, d)
		run := func(path string) {
			if log, err := exec.Command(*untypedRelease, "run", path, "--until-empty").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, log)
			}
		}
		for _, topic := range []string{"topic_out", "jq_topic_out"} {
			must(t, w.cluster.CreateTopic(topic, 1, map[string]string{"retention.ms": "-1"}))
		}
		w.createItems()
		w.addItems(1, "NULL")
		w.runCopies(run)
		fixture := w.save(nil)
		w.addLaterItems()
		w.runCopies(run)
		fixture.Files[0].Data, err = json.MarshalIndent(w.seeCopies(), "", " ")
		must(t, err)
		fixture.Comment = []byte("What a release of reel stored. Never edit or record it again: see docs/contributing/stored-formats.md.\n")
		text := regexp.MustCompile(regexp.QuoteMeta(host)+`([-:])\d+`).ReplaceAll(txtar.Format(fixture), []byte("host${1}1"))
		must(t, os.MkdirAll(filepath.Dir(untypedFixture(d.Name)), 0o777))
		must(t, os.WriteFile(untypedFixture(d.Name), text, 0o666))
	}
}

func TestUntypedCopiesCarryOnAsTheReleaseDid(t *testing.T) {
	t.Parallel()
	for _, d := range testenv.Databases {
		t.Run(d.Name, func(t *testing.T) {
			t.Parallel()
			fixture, err := txtar.ParseFile(untypedFixture(d.Name))
			must(t, err)
			w := newWorld(t, d)
			var want map[string][]string
			must(t, json.Unmarshal(w.load(fixture), &want))
			w.addLaterItems()
			w.runCopies(func(path string) {
				f, err := pipefile.Load(path, nil)
				must(t, err)
				defer f.Close()
				must(t, f.OpenLedger(t.Context()))
				f.Pipeline.UntilEmpty, f.Pipeline.Logger = true, quiet
				if err := f.Pipeline.Run(t.Context()); err != nil {
					t.Errorf("%s: %v", f.Pipeline.Name, err)
				}
			})
			for name, got := range w.seeCopies() {
				if !slices.Equal(got, want[name]) {
					t.Errorf("%s_out has:%s\nwhere the release had:%s", name, indented(without(got, want[name])), indented(without(want[name], got)))
				}
			}
		})
	}
}
