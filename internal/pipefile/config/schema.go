package config

import (
	"encoding"
	"maps"
	"math"
	"reflect"
	"strings"
	"time"
)

// A Schema is a JSON Schema of draft 7, the newest that editors all know.
type Schema map[string]any

// A describer is a setting's type that says what text it takes. Any other takes all text.
type describer interface{ Schema() Schema }

// SchemaOf describes what [Section.Decode] takes for the struct that v points to.
// It is stricter in that a setting must have a value, and true or false must be in
// quotes where it is text: otherwise editors would offer those for every setting.
func SchemaOf(v any) Schema {
	properties, required := Schema{}, []string{}
	for _, setting := range settingsOf(v) {
		key, s := setting.Tag.Get("yaml"), valueSchema(reflect.New(setting.Type).Interface(), setting.Tag)
		description := setting.Tag.Get("doc")
		if fallback := setting.Tag.Get("default"); fallback != "" {
			description += " The default is " + fallback + "."
		}
		s["description"] = description
		if properties[key] = s; setting.Tag.Get("required") != "" {
			required = append(required, key)
		}
	}
	return Schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// SwitchSchema describes the text form of a switch: true or false.
func SwitchSchema() Schema { return valueSchema(new(bool), "") }

// Setting returns the part of a group's schema that is about one setting.
func (s Schema) Setting(key string) Schema { return s["properties"].(Schema)[key].(Schema) }

func valueSchema(target any, tag reflect.StructTag) Schema {
	if enum := tag.Get("enum"); enum != "" {
		return Schema{"anyOf": []Schema{{"enum": strings.Split(enum, ",")}, Text("", notAmong(enum).Error())}}
	}
	text := Schema{"type": []string{"string", "number"}}
	switch target := target.(type) {
	case *string, **time.Location:
		return text
	case *[]string:
		return Schema{"type": []string{"string", "number", "array"}, "items": text}
	case *int:
		return Text(`^[0-9_]+$`, errNotWhole.Error()).With(Schema{"type": []string{"integer", "string"}, "minimum": 1, "maximum": math.MaxInt32})
	case **int:
		return valueSchema(new(int), "").With(Schema{"minimum": 0, "patternErrorMessage": errNotCount.Error()})
	case *float64:
		return Text(`^[0-9_.]+$`, errNotNumber.Error()).With(Schema{"type": []string{"number", "string"}, "exclusiveMinimum": 0})
	case *bool:
		return Text(`^(true|false)$`, errNotBool.Error()).With(Schema{"type": []string{"boolean", "string"}})
	case *time.Duration:
		return Text(`^([0-9.]+(ns|us|µs|ms|s|m|h|d))+$`, setScalar(target, "?").Error())
	case **time.Duration:
		return Schema{"anyOf": []Schema{valueSchema(new(time.Duration), ""), {"const": 0}}}
	case Mapping:
		return Schema{"type": "object", "additionalProperties": text}
	case *Section, Data:
		return Schema{"type": "object"}
	case encoding.TextUnmarshaler:
		if d, ok := target.(describer); ok {
			text = d.Schema()
		}
		if reflect.TypeOf(target).Elem().Kind() == reflect.Struct && len(Names(target)) > 0 {
			return Schema{"anyOf": []Schema{text, SchemaOf(target)}}
		}
		return text
	}
	return SchemaOf(target)
}

// Text describes a string that matches the pattern, unless that is empty, or holds
// a variable, and so could come to anything. An editor shows fault for any other.
func Text(pattern, fault string) Schema {
	return Schema{"type": "string", "pattern": strings.TrimPrefix(pattern+"|"+variable, "|"), "patternErrorMessage": fault}
}

// With adds keywords to s, or replaces them, and returns s.
func (s Schema) With(keywords Schema) Schema {
	maps.Copy(s, keywords)
	return s
}
