package pipefile

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/test/compat"
)

const generatedFromHere = "<!-- The rest is generated from the settings' tags: go test ./internal/pipefile -run Generated -update -->\n"

func TestGeneratedReference(t *testing.T) {
	const path = "../../docs/reference/pipeline-file.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), generatedFromHere)
	compat.CheckGenerated(t, path, head+generatedFromHere+settingsTables())
}

// shared has the titles of the embedded structs that stand once on the page.
var shared = map[reflect.Type]string{reflect.TypeFor[keyset.Options](): "Cursor", reflect.TypeFor[connector.Encryption](): "TLS"}

func settingsTables() string {
	page := "\n## Top level\n" + table("Setting", rows("", reflect.TypeFor[fileSettings]()))
	for _, group := range slices.SortedFunc(maps.Keys(shared), func(a, b reflect.Type) int { return strings.Compare(shared[a], shared[b]) }) {
		page += "\n## " + shared[group] + "\n" + table("Setting", rows("", group))
	}
	done := map[string]bool{}
	for _, c := range connectors {
		if done[c.Kind] {
			continue
		}
		done[c.Kind] = true
		source, sink := sources.rows(&c), sinks.rows(&c)
		both := without(source, without(source, sink))
		page += "\n## " + c.Title + "\n\n" + c.Doc + "\n" +
			table("Source or sink", both) + table("Source", without(source, both)) + table("Sink", without(sink, both))
	}
	return page
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}

// rows leaves out the URL, which the connector's Doc describes.
func (r role[T]) rows(c *connector.Connector) []string {
	if !r.fits(c) {
		return nil
	}
	all := rows("", reflect.TypeOf(r.settings(c)()).Elem())
	return slices.DeleteFunc(all, func(row string) bool { return strings.HasPrefix(row, "| `url` ") })
}

func table(heading string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n| " + heading + " | Default | Meaning |\n|---|---|---|\n" + strings.Join(rows, "")
}

var markdown = strings.NewReplacer("*", `\*`, "|", `\|`, "<", `\<`)

func rows(prefix string, settings reflect.Type) (found []string) {
	for field := range settings.Fields() {
		name, tag := prefix+field.Tag.Get("yaml"), field.Tag.Get
		switch title := shared[field.Type]; {
		case title != "":
			names := config.Names(reflect.New(field.Type).Interface())
			if len(names) > 2 {
				names = []string{names[0], "…"}
			}
			found = append(found, fmt.Sprintf("| `%s%s` | | See [%s](#%s). |\n", prefix, strings.Join(names, ", "), title, strings.ToLower(title)))
		case field.Anonymous && field.Type.Kind() == reflect.Struct:
			found = append(found, rows(prefix, field.Type)...)
		case name != prefix:
			label, fallback := name, markdown.Replace(tag("default"))
			if tag("enum") != "" {
				label += ": " + strings.ReplaceAll(tag("enum"), ",", `\|`)
			}
			if tag("required") != "" {
				fallback = "required"
			}
			found = append(found, fmt.Sprintf("| `%s` | %s | %s |\n", label, fallback, markdown.Replace(tag("doc"))))
			if field.Type.Kind() == reflect.Struct {
				found = append(found, rows(name+".", field.Type)...)
			}
		}
	}
	return found
}
