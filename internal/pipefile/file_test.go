package pipefile

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "reel.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadText(t *testing.T, text string) (*File, error) {
	t.Helper()
	f, err := Load(write(t, text), nil)
	if err == nil {
		t.Cleanup(func() { f.Close() })
	}
	return f, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("RECORDS", "7")
	clean := "name: 007 é $${x}\nsource: {url: &db 'sqlite:a.db', table: t}\ntransform: |\n  . as $x\n  | $x\n" +
		"sink:\n  url: stdout:\nledger: *db\nstep:\n  records: ${RECORDS}\n  bytes: 2KiB\n  interval: 1m\n  rate: 0.5\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "markers": "# note\n---\n" + clean + "---\n"} {
		f, err := loadText(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		p, limits := &f.Pipeline, reel.Limits{Records: 7, Bytes: 2048, Interval: time.Minute, Rate: 0.5}
		if p.Name != "007 é ${x}" || p.Limits != limits || p.Transform == nil || f.LedgerURL != "sqlite:"+f.Path("a.db") {
			t.Errorf("%s: got %q, %+v, %s", name, p.Name, p.Limits, f.LedgerURL)
		}
	}
}

func TestFaults(t *testing.T) {
	const top = "name: p\nsink: {url: 'stdout:'}\n"
	const sql = top + "source:\n  url: postgres://u:hunter2@localhost/db\n  table: t\n"
	const kafka = top + "source:\n  url: kafka://localhost:9092/t\n"
	for _, c := range []struct{ text, want string }{
		{"", "the file is empty"},
		{"hunter2", "expected settings"},
		{top, "source: missing"},
		{sql + "  cusor: id", ":6: source.cusor: unknown setting: did you mean cursor?"},
		{sql + "  topics: a", ":6: source.topics: this is a setting of a Kafka source"},
		{sql + "  password: hunter2", "the settings here are url, table"},
		{sql + "  table: u", ":6: source.table is set twice, here and on line 5"},
		{sql + "  decimals: hunter2", ":6: source.decimals: must be one of number, string"},
		{sql + "  cursor: [[hunter2]]", "a list such as [a, b]"},
		{sql + "  query: SELECT 1", ":6: source.query: cannot go with table"},
		{top + "source: {url: 'sqlite:a'}", "source.table: missing"},
		{top + "source:\n  url: sqlite:a\n  query: SELECT 1", ":5: source.query: needs a cursor"},
		{top + "source:\n  url: sqlite:a\n  query: DELETE FROM t\n  cursor: id", ":5: source.query: it is not a SELECT"},
		{sql + "  start: 1\n  after: 2", ":7: source.after: cannot go with start"},
		{sql + "  repeat: true\n  cursor: id", ":7: source.cursor: cannot go with repeat"},
		{sql + "  lag: 0s\n  repeat: true", ":6: source.lag: cannot go with repeat"},
		{sql + "  order: down", ":6: source.order: must be one of asc, desc"},
		{sql + "  lag: -1s", ":6: source.lag: "},
		{sql + "  lag: 5", "with its unit"},
		{sql + "  timezone: hunter2", ":6: source.timezone: must name a zone"},
		{sql + "  timezone: Local", ":6: source.timezone: must name a zone"},
		{sql + "  setup: SELECT $${1,2}$$::int[]", ":6: source.setup: $${ stands for"},
		{sql + "  time: [hunter2]", "a single value"},
		{sql + "  time: ${REEL_UNSET}", ":6: source.time: the environment variable REEL_UNSET is not set"},
		{sql + "  time: ${hunter2", "write a variable as"},
		{sql + "  time: *hunter2", "alias"},
		{sql + "  time: !hunter2 a", "tags"},
		{sql + "  time: \"hunter2", "not valid YAML"},
		{sql + "  time: |hunter2\n    a", "not valid YAML"},
		{sql + "  time: @hunter2", "not valid YAML"},
		{sql + "  url mysql://u:hunter2@h: x", "not the name of a setting"},
		{sql + "step: {records: 0}", ":6: step.records: must be a whole number"},
		{sql + "step: {interval: 5}", "with its unit"},
		{sql + "step: {rate: .nan}", "above 0"},
		{sql + "transform: .a |", ":6: transform: unexpected EOF at line 1, column 5"},
		{sql + "ledger: kafka://u:hunter2@h/t", ":6: ledger: the URL must start with one of postgres://"},
		{sql + "ledger: postgres://u:hunter2/#?@h/t", "percent-encode"},
		{sql + "---\nname: q", ":7: a second YAML document"},
		{sql + "# caf\xe9", ":6: this is not UTF-8"},
		{top + "source: {uri: 'sqlite:a'}", "did you mean url?"},
		{top + "source: {url: 'stdout:'}", "must start with"},
		{sql + "transform: {id, total}", ":6: transform: give a command, as in"},
		{sql + "transform: {comand: [a]}", "did you mean command?"},
		{sql + "transform: {timeout: 1s}", ":6: transform: missing: give record"},
		{sql + "transform: {}", ":6: transform: missing: give record"},
		{sql + "transform: {record: ' '}", ":6: transform.record: the jq program is empty"},
		{sql + "transform:\n  record: .a |", ":7: transform.record: unexpected EOF"},
		{sql + "transform: {record: ., command: [go]}", ":6: transform.record: cannot go with command"},
		{sql + "transform: {record: ., timeout: 1s}", ":6: transform.timeout: is for a command"},
		{sql + "vars: {a: 1}\ntransform: $b", ":7: transform: variable not defined: $b: set it under vars, or use one of $key, "},
		{sql + "vars:\n  a: 1\n  key: 2", ":8: vars: $key is the record's own key"},
		{sql + "vars: {ENV: 1}", ":6: vars: $ENV is jq's own"},
		{sql + "vars: {a-b: 1}", ":6: vars: a name must be made of"},
		{sql + "vars: {a: 1, a: 2}", ":6: vars: a name is set twice"},
		{sql + "vars: {a: {b: 1, b: 2}}", ":6: vars: a name is set twice"},
		{sql + "vars: [a]", ":6: vars: expected one `name: value` a line"},
		{sql + "vars: {zip: 01234}", ":6: vars: write this number as JSON does"},
		{sql + "vars: {a: .inf}", ":6: vars: write this number as JSON does"},
		{sql + "vars: {a: &a [*a]}", ":6: vars: the value is nested more than"},
		{sql + "vars: {a: &a [1,1,1,1,1,1,1,1,1,1], b: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a], c: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]," +
			" d: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c,*c], e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d,*d], f: [*e,*e,*e,*e,*e,*e,*e,*e,*e,*e]}", "once aliases and variables are expanded"},
		{"name: p\nvars: {a: 1}\nsource: {url: 'sqlite:a', query: 'SELECT :b', repeat: true}", ":3: source.query: :b is not among the vars, which are a"},
		{sql + "transform: {command: [reel-has-no-such-program]}", ":6: transform: "},
		{sql + "on_reject: skip", "must be one of fail, keep"},
		{sql + "keep: 90", "with its unit"},
		{sql + "ledger: mysql://h/db\nkfk_offset: true", ":7: kfk_offset: needs a Kafka source"},
		{kafka + "kfk_offset: true", "ledger: mysql://"},
		{kafka + "ledger: mysql://h/db\nkfk_offset: true", "needs source.group"},
		{kafka + "  group: g\n  shared: true\nledger: mysql://h/db\nkfk_offset: true", "cannot go with source.shared"},
		{kafka + "  shared: maybe", "must be true or false"},
		{"name: p\nsource: {url: 'sqlite:a', table: t}\nsink: {url: 'file:'}", "name a folder"},
		{"name: p\nsource: {url: 'sqlite:a', table: t}\nsink: {url: 'exec:cat', command: cat}", "nothing may follow exec:"},
		{kafka + "  tls: maybe", "must be true, false"},
		{kafka + "  tls: {ca: hunter2}", "cannot read the file that tls.ca names"},
		{kafka + "  tls: {cert: a.pem}", "needs both"},
		{kafka + "  tls: {key: a.pem}", ":5: source.tls: a client certificate"},
		{top + "source:\n  url: kafka://u:hunter2@localhost/t\n  sasl: plain", ":5: source.sasl: plain without tls"},
		{top + "source:\n  url: file:a.csv\n  delimiter: ab", ":5: source.delimiter: give tab"},
		{kafka + "  start: yesterday", "must be earliest, latest or a time"},
		{kafka + "  group: &a " + strings.Repeat("x", 100_000) + "\n  brokers: [" + strings.Repeat("*a, ", 500) + "*a]", "more than the limit of 1 MiB"},
		{kafka + "  topics: &a [*a, *a]", "a list such as [a, b]"},
		{"a: " + strings.Repeat("[", 100_000), "YAML tokens"},
		{strings.Repeat("#\n", 200_000), "larger than the limit of 256 KiB"},
	} {
		_, err := loadText(t, c.text)
		if !errors.As(err, new(*config.Error)) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200q:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestAnyNameSurvivesADraft(t *testing.T) {
	for _, name := range []string{"null", "007", "a: b", "a #b", "it's \"x\"", "${HOME}", "x:", "a\nb", "naïve 表", `a\b`, "*a", "\u00a0"} {
		var p connector.Draft
		p.Line("sink:")
		p.Comment(name)
		p.Setting("table", name, "")
		var got struct {
			Sink struct {
				Table string `yaml:"table"`
			} `yaml:"sink"`
		}
		top, err := config.Read(write(t, p.String()))
		if err == nil {
			err = top.Decode(&got)
		}
		if err != nil || got.Sink.Table != name {
			t.Errorf("%q came back as %q, %v", name, got.Sink.Table, err)
		}
	}
}

// loadWithPrograms loads a file beside empty stand-ins for the programs that it names.
func loadWithPrograms(t *testing.T, text string) error {
	path := write(t, text)
	dir := filepath.Dir(path)
	t.Setenv("PATH", dir)
	for _, command := range regexp.MustCompile(`command: \[([\w./-]+)`).FindAllStringSubmatch(text, -1) {
		for _, suffix := range []string{"", ".exe"} {
			if err := os.WriteFile(filepath.Join(dir, command[1]+suffix), nil, 0o700); err != nil {
				return err
			}
		}
	}
	f, err := Load(path, nil)
	if err != nil {
		return err
	}
	return f.Close()
}

type exampleFile struct{ path, text string }

// examples returns each pipeline file in the manual and in examples/.
// A YAML block in the manual is a whole file, or some of its top-level settings.
func examples(t *testing.T) (found []exampleFile) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	for _, pattern := range []string{"README.md", "docs/*/*.md", "examples/*.yaml", "examples/*/*.yaml"} {
		paths, _ := filepath.Glob(filepath.Join("../..", pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if filepath.Ext(path) == ".yaml" {
				data = []byte("```yaml\n" + string(data) + "```")
			}
			for _, block := range blocks.FindAllStringSubmatch(string(data), -1) {
				text := block[1]
				for key, value := range map[string]string{"name": "p", "source": "{url: 'sqlite:a.db', table: t}", "sink": "{url: 'stdout:'}"} {
					if !strings.Contains("\n"+text, "\n"+key+":") {
						text += key + ": " + value + "\n"
					}
				}
				found = append(found, exampleFile{path, text})
			}
		}
	}
	if len(found) == 0 {
		t.Fatal("found no example")
	}
	return found
}

func TestExamplesLoad(t *testing.T) {
	variables := regexp.MustCompile(`\$\{(\w+)\}`)
	standIns := map[string]string{"DATABASE_URL": "postgres://localhost/db", "MYSQL_ADDRESS": "localhost/db", "BROKER": "localhost:9092"}
	for _, e := range examples(t) {
		for _, variable := range variables.FindAllStringSubmatch(e.text, -1) {
			t.Setenv(variable[1], cmp.Or(standIns[variable[1]], "secret"))
		}
		if err := loadWithPrograms(t, e.text); err != nil {
			t.Errorf("%s: %v\n%s", e.path, err, e.text)
		}
	}
}
