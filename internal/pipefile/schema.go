package pipefile

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"

	spark "github.com/reel/reel/connect/spark/settings"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
)

// WriteSchema writes the JSON Schema of a pipeline file. It knows each setting's
// name and form, and leaves it to [Load] to say which ones go together.
func WriteSchema(out io.Writer) error {
	definitions := config.Schema{}
	file := config.SchemaOf(&fileSettings{}).With(config.Schema{"$schema": "http://json-schema.org/draft-07/schema#", "definitions": definitions})
	file.Setting("ledger").With(urlSchema(isDatabase))
	file.Setting("source").With(sources.schema(definitions))
	file.Setting("sink").With(sinks.schema(definitions))
	file.Setting("engine").Setting("url").With(config.Schema{"examples": spark.Connector.Prefixes})

	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file)
}

// unknownKind matches a URL whose start is left to a variable.
const unknownKind = `^[^:]*\$\{`

// schema describes a source or a sink, and adds each kind's settings to definitions.
func (r role[T]) schema(definitions config.Schema) config.Schema {
	var rules, kinds []config.Schema
	when := func(url string, then config.Schema) {
		rules = append(rules, config.Schema{"then": then, "if": config.Schema{
			"required": []string{"url"}, "properties": config.Schema{"url": config.Schema{"type": "string", "pattern": url}},
		}})
	}
	for _, c := range connectors {
		if !r.fits(&c) {
			continue
		}
		name := c.Kind + "-" + r.name
		kind := config.Schema{"$ref": "#/definitions/" + name}
		if definitions[name] == nil {
			definitions[name], kinds = config.SchemaOf(r.settings(&c)()).With(config.Schema{"description": c.Doc}), append(kinds, kind)
		}
		when(startsWith(c.Prefixes), kind)
	}
	when(unknownKind, config.Schema{"anyOf": kinds})

	section := config.SchemaOf(&connector.Location{})
	section.Setting("url").With(urlSchema(r.fits))
	return section.With(config.Schema{"additionalProperties": true, "allOf": rules})
}

func urlSchema(fits func(*connector.Connector) bool) config.Schema {
	prefixes := prefixesOf(fits)
	_, fault := connectorFor("", fits)
	return config.Schema{"type": "string", "pattern": startsWith(prefixes) + "|" + unknownKind, "patternErrorMessage": fault.Error(), "examples": prefixes}
}

func startsWith(prefixes []string) string {
	quoted := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		quoted[i] = regexp.QuoteMeta(prefix)
	}
	return "^(" + strings.Join(quoted, "|") + ")"
}
