package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/feed"
	"github.com/reel/reel/internal/format/recordform"
	"github.com/reel/reel/internal/test/compat"
	"github.com/reel/reel/series"
)

func allCommands() iter.Seq[*cobra.Command] {
	root := rootCommand("v1")
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	all := []*cobra.Command{root}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return slices.Values(all)
}

func TestPromisedCommands(t *testing.T) {
	lines := []string{fmt.Sprintf("exit status: done %d, failed %d, usage %d, taken over %d", exitDone, exitFailed, exitUsage, exitTakenOver),
		"default file: " + defaultFile}
	for cmd := range allCommands() {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+" alias "+alias)
		}
		// The required flags share a line, since one more would break existing scripts.
		var required []string
		cmd.Flags().AddFlagSet(cmd.InheritedFlags())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", path, f.Name, f.Value.Type(), f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s shorthand -%s", path, f.Name, f.Shorthand))
			}
			if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				required = append(required, "--"+f.Name)
			}
		})
		lines = append(lines, path+" requires "+cmp.Or(strings.Join(required, " "), "no flag"))
	}
	compat.CheckPromised(t, "../../api/commands.txt", lines)
}

// printed is what each command with --json gives to console.PrintJSON.
var printed = map[string]any{
	"reel check":           checkReport{},
	"reel status":          statusReport{},
	"reel steps":           reel.Step{},
	"reel rejects":         rejectReport{},
	"reel rewind":          planReport{},
	"reel redo":            planReport{},
	"reel reset":           planReport{},
	"reel series status":   series.Status{},
	"reel series write":    series.Summary{},
	"reel series backfill": series.Summary{},
	"reel series record":   series.Summary{},
	"reel series splice":   series.Summary{},
}

func TestPromisedJSON(t *testing.T) {
	lines := recordFormFields(t)
	for name, message := range feed.Messages {
		lines = append(lines, jsonFields("reel feed "+name+" ", reflect.TypeOf(message))...)
	}
	for cmd := range allCommands() {
		if cmd.Flags().Lookup("json") == nil {
			continue
		}
		report, ok := printed[cmd.CommandPath()]
		if !ok {
			t.Fatalf("`%s` takes --json: add what it prints to the table in this file", cmd.CommandPath())
		}
		lines = append(lines, jsonFields(cmd.CommandPath()+" ", reflect.TypeOf(report))...)
	}
	compat.CheckPromised(t, "../../api/json.txt", lines)
}

// jsonFields lists what lies below a path, in jq's notation.
func jsonFields(path string, t reflect.Type) (lines []string) {
	switch {
	case t.Kind() == reflect.Pointer:
		return jsonFields(path, t.Elem())
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return nil
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return append(jsonFields(path+"[]", t.Elem()), path+"[] "+jsonKind(t.Elem()))
	case t.Kind() != reflect.Struct:
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || name == "" && field.Anonymous {
			continue
		}
		at := path + "." + cmp.Or(name, field.Name)
		line := at + " " + jsonKind(field.Type)
		if strings.Contains(options, "omit") {
			line += ", optional"
		} else if field.Type.Kind() == reflect.Pointer {
			line += " or null"
		}
		lines = append(append(lines, line), jsonFields(at, field.Type)...)
	}
	return lines
}

func jsonKind(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return jsonKind(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return "any"
	case zero.CanInt() || zero.CanUint():
		return "integer"
	case zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice:
		return "array"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "object"
	}
	return t.Kind().String()
}

// recordFormFields goes by samples, as no struct describes the record form.
func recordFormFields(t *testing.T) (lines []string) {
	for _, data := range [][]byte{[]byte("text"), []byte(`"JSON"`), {0xff}} {
		line := recordform.Append(nil, &reel.Record{Key: data, Value: data, Headers: []reel.Header{{Key: string(data), Value: data}}})
		var fields map[string]any
		if err := json.Unmarshal(line, &fields); err != nil {
			t.Fatal(err)
		}
		for name := range fields {
			lines = append(lines, "record form ."+name)
		}
		for name := range fields["headers"].([]any)[0].(map[string]any) {
			lines = append(lines, "record form .headers[]."+name)
		}
	}
	return lines
}
