package pipefile

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/compat"
)

func TestPromisedSettings(t *testing.T) {
	lines := listSettings("file", reflect.TypeFor[fileSettings]())
	lines = append(lines, "file ledger default "+defaultLedger)
	for _, c := range connectors {
		for _, prefix := range c.Prefixes {
			if isDatabase(&c) {
				lines = append(lines, "ledger "+prefix)
			}
			if c.Source != nil {
				lines = append(lines, listSettings("source "+prefix, reflect.TypeOf(c.Source()).Elem())...)
			}
			if c.Sink != nil {
				lines = append(lines, listSettings("sink "+prefix, reflect.TypeOf(c.Sink()).Elem())...)
			}
		}
	}
	compat.CheckPromised(t, "../../api/settings.txt", lines)
}

// listSettings gives each setting and each of its values a line. The required
// ones share a line, since one more of those would break existing files.
func listSettings(group string, settings reflect.Type) (lines []string) {
	var required []string
	for _, field := range reflect.VisibleFields(settings) {
		key := field.Tag.Get("yaml")
		if key == "" {
			continue
		}
		name := group + " " + key
		if field.Tag.Get("required") != "" {
			required = append(required, key)
		}
		if field.Type.Kind() == reflect.Struct {
			lines = append(lines, listSettings(name, field.Type)...)
		}
		if enum := field.Tag.Get("enum"); enum == "" {
			lines = append(lines, fmt.Sprintf("%s (%s)", name, valueKind(field.Type)))
		} else {
			for value := range strings.SplitSeq(enum, ",") {
				lines = append(lines, name+" = "+value)
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	slices.Sort(required)
	return append(lines, group+" requires "+cmp.Or(strings.Join(required, ", "), "nothing"))
}

// forms has the list's names for the forms of value whose Go types are named otherwise.
var forms = map[string]string{
	"bool": "onOff", "time.Duration": "duration", "*time.Duration": "lag", "*time.Location": "zone",
	"connector.TLS": "tlsSettings", "settings.start": "kafkaStart",
}

func valueKind(t reflect.Type) string {
	switch {
	case forms[t.String()] != "":
		return forms[t.String()]
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return t.Name()
	case t.Kind() == reflect.Struct:
		return "group"
	}
	return t.String()
}
