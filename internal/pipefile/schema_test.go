package pipefile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/test/compat"
)

func schemaText(t *testing.T) string {
	var text strings.Builder
	if err := WriteSchema(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestGeneratedSchema(t *testing.T) {
	compat.CheckGenerated(t, "../../docs/reel.schema.json", schemaText(t))
}

// validator returns a function that judges a pipeline file as an editor would.
func validator(t *testing.T) func(text string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schemaText(t)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("reel.schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("reel.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var file any
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		return schema.Validate(file)
	}
}

func TestExamplesFitTheSchema(t *testing.T) {
	validate := validator(t)
	for _, e := range examples(t) {
		if err := validate(e.text); err != nil {
			t.Errorf("%s: %v\n%s", e.path, err, e.text)
		}
	}
}

func TestSchemaAgreesWithLoading(t *testing.T) {
	for name, value := range map[string]string{"URL": "sqlite:a.db", "KIND": "kafka", "N": "5", "ON": "true", "ORDER": "desc", "MI": "Mi"} {
		t.Setenv(name, value)
	}
	const sql = "name: p\nsource:\n  url: postgres://localhost/db\n  table: t\n"
	const kafka = "name: p\nsource:\n  url: kafka://localhost:9092/t\n"
	validate := validator(t)
	// A case with no complaint is a good file.
	for _, c := range []struct{ text, complaint string }{
		{sql, ""},
		{"name: 7\nsource: {url: 'sqlite:a', table: 2026, cursor: id, after: [1, a], lag: 0}", ""},
		{"name: p\nledger: ${URL}\nsource: {url: '${URL}', table: t}\nsink: {url: '${KIND}://h:1/t', partitions: '${N}'}", ""},
		{sql + "  order: ${ORDER}\n  lag: ${N}s\nstep: {records: '${N}', bytes: '1${MI}B', rate: '0.${N}'}", ""},
		{sql + "step: {records: 50_000, bytes: 1.5 mb, interval: 1m30s, rate: 0.5}\nkeep: 1.5d", ""},
		{sql + "step: {records: '7', bytes: 4096}\ntransform: .a", ""},
		{kafka + "  tls: ${ON}\n  shared: 'true'\n  start: 2026-01-09\n  topics: u", ""},
		{kafka + "  tls: {}\nsink: {url: 'file:out', format: csv}\nengine: {url: 'spark://h', tasks: 4}", ""},

		{"source: {url: 'sqlite:a', table: t}", "missing property 'name'"},
		{"name: p", "missing property 'source'"},
		{"name: p\nsource: {table: t}", "missing property 'url'"},
		{"name: p\nsource: sqlite:a", "at '/source': got string"},
		{"name: p\nsource: {url: 'postgre://h/${N}', table: t}", "at '/source/url'"},
		{"name: p\nsource: {url: 'stdout:'}", "at '/source/url'"},
		{"name: p\nsource: {url: 'mongodb+srv://h/db'}", "missing property 'collection'"},
		{"name: p\nsource: {url: '${URL}', tabel: t}", "'tabel' not allowed"},
		{sql + "  cusor: id", "'cusor' not allowed"},
		{sql + "  topics: a", "'topics' not allowed"},
		{sql + "  order: down", "at '/source/order'"},
		{sql + "  order: $ORDER", "at '/source/order'"},
		{sql + "  lag: 5", "at '/source/lag'"},
		{sql + "  time: [a, b]", "at '/source/time'"},
		{sql + "  cursor: [[a]]", "at '/source/cursor/0'"},
		{sql + "cursor: id", "'cursor' not allowed"},
		{sql + "ledger: kafka://h/t", "at '/ledger'"},
		{sql + "keep: 90 days", "at '/keep'"},
		{sql + "step: {records: 0}", "at '/step/records'"},
		{sql + "step: {records: 50k}", "at '/step/records'"},
		{sql + "step: {bytes: '1,5MB'}", "at '/step/bytes'"},
		{sql + "step: {rate: 0}", "at '/step/rate'"},
		{sql + "transform: {id, total}", "additional properties"},
		{sql + "engine: {tasks: 4}", "missing property 'url'"},
		{sql + "sink:", "at '/sink': got null"},
		{sql + "sink: {url: 'exec:'}", "missing property 'command'"},
		{sql + "sink: {url: 'cassandra://h/k'}", "at '/sink/url'"},
		{sql + "sink: {url: 'sqlite:b', table: t, mode: merge}", "at '/sink/mode'"},
		{kafka + "  compression: zstd", "'compression' not allowed"},
		{kafka + "  shared: yes", "at '/source/shared'"},
		{kafka + "  tls: {cafile: ca.pem}", "'cafile' not allowed"},
	} {
		if _, err := loadText(t, c.text); (err == nil) != (c.complaint == "") {
			t.Errorf("%q: loading gave %v", c.text, err)
		}
		if err := validate(c.text); (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%q:\n got %v\nwant %q", c.text, err, c.complaint)
		}
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	var check func(settings reflect.Type)
	check = func(settings reflect.Type) {
		for _, field := range reflect.VisibleFields(settings) {
			if field.Tag.Get("yaml") == "" {
				continue
			}
			if field.Tag.Get("doc") == "" {
				t.Errorf("%s.%s needs a doc tag, for editors and the reference page", settings.Name(), field.Name)
			}
			if field.Tag.Get("code") == "true" && !reflect.PointerTo(settings).Implements(reflect.TypeFor[config.Coded]()) {
				t.Errorf("%s.%s holds code, so the struct needs a method Language", settings.Name(), field.Name)
			}
			if field.Type.Kind() == reflect.Struct {
				check(field.Type)
			}
		}
	}
	check(reflect.TypeFor[fileSettings]())
	for _, c := range connectors {
		if c.Source != nil {
			check(reflect.TypeOf(c.Source()).Elem())
		}
		if c.Sink != nil {
			check(reflect.TypeOf(c.Sink()).Elem())
		}
	}
}
