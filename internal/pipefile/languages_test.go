package pipefile

import (
	"encoding/json"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/reel/reel"
	command "github.com/reel/reel/connect/exec/settings"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/test/testenv"
)

var awkwardValues = []string{`x" or "1"=="1`, `x' OR '1'='1`, `\' OR 1=1 -- `, `C:\dir\`, "a`b", "one\n, 2 --\r\n", `*/ , 2 /*`, `/`, `\(1)`, `$(echo a); ${HOME} é`, ``}

// decodeBlock decodes one setting that is written as a block of YAML.
func decodeBlock(t *testing.T, into any, before, setting, code string) error {
	t.Helper()
	top, err := config.Read(write(t, before+"\n"+setting+" |-\n    "+strings.ReplaceAll(code, "\n", "\n    ")))
	if err != nil {
		t.Fatal(err)
	}
	return top.Decode(into)
}

func sourceSettings(t *testing.T, url string) any {
	t.Helper()
	c, err := sources.connector(url)
	if err != nil {
		t.Fatal(err)
	}
	return c.Source()
}

func field(settings any, name string) string {
	return reflect.ValueOf(settings).Elem().FieldByName(name).String()
}

func TestVariableStaysTextInJQ(t *testing.T) {
	for _, value := range awkwardValues {
		t.Setenv("V", value)
		t.Setenv("N", "-5")
		f, err := loadText(t, `name: p
source: {url: "sqlite:a.db", table: t}
transform: |
  # it's "${V}
  select(.a == "${V}") | ["\"${V}", "\(("${V}") + ")")${V}", 1-${N}] | tojson`)
		if err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		var in, out reel.Batch
		for _, a := range []string{value, "other"} {
			record, _ := json.Marshal(map[string]string{"a": a})
			in.Add(reel.Record{Value: record})
		}
		if err := f.Pipeline.Transform.Apply(t.Context(), &in, &out); err != nil || len(out.Records) != 1 {
			t.Fatalf("%q lets %d records pass: %v", value, len(out.Records), err)
		}
		var text string
		var got [3]any
		if json.Unmarshal(out.Records[0].Value, &text) != nil || json.Unmarshal([]byte(text), &got) != nil || got != [3]any{`"` + value, value + ")" + value, 6.0} {
			t.Errorf("%q gives %s", value, text)
		}
	}
}

func TestVariableStaysTextInSQL(t *testing.T) {
	const mysqlQuery = "SELECT # it's ${V}\n'''${V}', \"${V}\", /*!50000 '${V}', */ /*${V}*/ 1-${N} AS `<${V}>`"
	queries := map[string]string{
		"postgres": "SELECT -- it's ${V}\n'''${V}', E''\n'${V}', /* /* */ ' ${V}*/ U&'${V}' || $q$$q$, 1-${N} AS \"<${V}>\"",
		"sqlite":   "SELECT -- it's ${V}\n'''${V}', '${V}' AS [']  , /*${V}*/ '${V}' AS `${V}`, 1-${N} AS \"<${V}>\"",
		"mysql":    mysqlQuery, "mariadb": mysqlQuery,
	}
	t.Setenv("N", "-5")
	for _, server := range testenv.Databases {
		t.Run(server.Name, func(t *testing.T) {
			url := server.URL(t)
			db := testenv.Open(t, url)
			for _, value := range awkwardValues {
				t.Setenv("V", value)
				s := sourceSettings(t, url)
				if err := decodeBlock(t, s, "url: x", "query:", queries[server.Name]); err != nil {
					t.Fatalf("%q: %v", value, err)
				}
				var got [4]string
				if err := db.QueryRow(field(s, "Query")).Scan(&got[0], &got[1], &got[2], &got[3]); err != nil || got != [4]string{"'" + value, value, value, "6"} {
					t.Errorf("%s gives %q, %v", field(s, "Query"), got, err)
				}
			}
		})
	}
}

func TestVariableStaysTextInAShell(t *testing.T) {
	testenv.Program(t, "sh")
	for _, value := range awkwardValues {
		t.Setenv("V", value)
		var s command.Program
		if err := decodeBlock(t, &s, "command:\n  - sh\n  - -ec", "  -", "# it's ${V}\na=${V}; printf '%s|' \"$a\" \"'${V}\" '\"${V}' \"$(printf %s. '${V}')\""); err != nil {
			t.Fatal(err)
		}
		got, err := exec.Command(s.Command[0], s.Command[1:]...).Output()
		if want := value + "|'" + value + `|"` + value + "|" + value + ".|"; err != nil || string(got) != want {
			t.Errorf("%s prints %q, %v", s.Command[2], got, err)
		}
	}
}

func TestVariablesInOtherLanguages(t *testing.T) {
	t.Setenv("V", `a'"\${b}`)
	t.Setenv("CODE", "a = 'b' -- why")
	var (
		spark     = sourceSettings(t, "spark://")
		cassandra = sourceSettings(t, "cassandra://")
		mongo     = sourceSettings(t, "mongodb://")
		elastic   = sourceSettings(t, "opensearch://")
		engine    engineSettings
		program   command.Program
	)
	for _, c := range []struct {
		into                any
		before, setting     string
		code, want, refusal string
		got                 func() string
	}{
		{into: spark, setting: "query:", code: "'${V}' \"${V}\" ${CODE} x", want: `'a\'"\\$\{b}' "a'\"\\$\{b}" a = 'b' -- why` + "\n x", got: func() string { return field(spark, "Query") }},
		{into: &engine, setting: "setup:", code: "'${V}'", want: `'a\'"\\$\{b}'`, got: func() string { return engine.Setup[0] }},
		{into: cassandra, setting: "query:", code: "'${V}'", want: `'a''"\${b}'`, got: func() string { return field(cassandra, "Query") }},
		{into: mongo, before: "collection: c", setting: "filter:", code: `{"a":"${V}"}`, want: `{"a":"a'\"\\${b}"}`, got: func() string { return field(mongo, "Filter") }},
		{into: elastic, before: "index: i\ncursor: c", setting: "filter:", code: `{"a":"${V}"}`, want: `{"a":"a'\"\\${b}"}`, got: func() string { return field(elastic, "Filter") }},
		{into: &engine, setting: "sql:", code: "r'${V}'", refusal: "nothing can escape"},
		{into: cassandra, setting: "query:", code: "$$ ${V} $$", refusal: "nothing can escape"},
		{into: &engine, setting: "sql:", code: `'\${V}'`, refusal: "follows a backslash"},
		{into: &engine, setting: "sql:", code: `a = ${V}`, refusal: "do not pair up"},
	} {
		err := decodeBlock(t, c.into, "url: x\n"+c.before, c.setting, c.code)
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), "${V} ") || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "{b}") {
				t.Errorf("%s: got %v, want %q", c.code, err, c.refusal)
			}
		} else if err != nil || c.got() != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.code, c.got(), err, c.want)
		}
	}
	if err := decodeBlock(t, &program, "command:\n  - python3\n  - load.py", "  -", "'${V}'"); err != nil || program.Command[2] != `'a'"\${b}'` {
		t.Errorf("an argument became %q, %v", program.Command, err)
	}
}
