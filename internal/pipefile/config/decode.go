package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"

	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/limit"
)

// Names returns the settings of the struct that v points to.
func Names(v any) []string {
	var names []string
	for _, field := range settingsOf(v) {
		names = append(names, field.Tag.Get("yaml"))
	}
	return names
}

func settingsOf(v any) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(reflect.TypeOf(v).Elem()), func(f reflect.StructField) bool {
		return f.Tag.Get("yaml") == ""
	})
}

// Decode fills the struct that into points to, and refuses settings it lacks.
// A field's tags describe its setting:
//
//	yaml:"name"       what it is called
//	required:"hint"   it must be given; the hint says with what
//	enum:"a,b"        the values it may take; those of a bool stand for false and true
//	doc:"sentence"    what an editor and the reference page say about it
//	default:"words"   what holds if it is left out; this describes, and sets nothing
//	code:"true"       it holds a program or a query, and the struct is [Coded]
//	code:"jq"         it holds a jq program
//	revision:"-"      it does not shape the output, so [Section.Digest] leaves it out
//
// A field is a string, a bool, a positive int, float64 or [time.Duration], a
// *int or *time.Duration (which may be zero), a *time.Location, a []string (for which one
// string will do), a [Section], a [Mapping], [Data], an [encoding.TextUnmarshaler], or a struct of
// such fields. A struct that also takes text is a switch: true, false, or its
// fields, which imply true. A setting with no value counts as left out.
func (s Section) Decode(into any) error {
	known := Names(into)
	for _, e := range s.entries {
		if !slices.Contains(known, e.key) {
			return s.Unknown(e.key, known)
		}
	}
	return s.Pick(into)
}

// Pick is like Decode, but passes over the settings that the struct lacks.
func (s Section) Pick(into any) error {
	for _, setting := range settingsOf(into) {
		key, field := setting.Tag.Get("yaml"), reflect.ValueOf(into).Elem().FieldByIndex(setting.Index)
		if setting.Tag.Get("revision") == "-" {
			s.doc.undigested[s.qualify(key)] = true
		}
		in := plainText
		switch setting.Tag.Get("code") {
		case "true":
			in = into.(Coded).Language
		case "jq":
			in = func([]string) *quoting.Language { return quoting.JQ }
		}
		if e, found := s.find(key); found && e.value.Type() != ast.NullType {
			if err := s.decode(e, field, setting.Tag, in); errors.As(err, new(*Error)) {
				return err
			} else if err != nil {
				return s.Errorf(key, "%w", err)
			}
		}
		if hint := setting.Tag.Get("required"); hint != "" && field.IsZero() {
			return s.missing(key, hint, Names(into))
		}
	}
	return nil
}

// A language gives that of a setting's value, or of the item that comes after before.
type language func(before []string) *quoting.Language

func plainText([]string) *quoting.Language { return nil }

// missing blames a misspelling of the required setting, if there is one.
func (s Section) missing(key, hint string, known []string) error {
	for _, e := range s.entries {
		if !slices.Contains(known, e.key) && Nearest(e.key, []string{key}) != "" {
			return s.Unknown(e.key, []string{key})
		}
	}
	return s.Errorf(key, "missing: give %s", hint)
}

func (s Section) decode(e entry, field reflect.Value, tag reflect.StructTag, in language) (err error) {
	target := field.Addr().Interface()
	if mapping, ok := target.(Mapping); ok {
		return s.decodeMapping(e, mapping)
	} else if data, ok := target.(Data); ok {
		return s.decodeData(e, data)
	}
	unmarshaler, takesText := target.(encoding.TextUnmarshaler)
	if field.Kind() == reflect.Struct && (!takesText || e.value.Type() == ast.MappingType && len(Names(target)) > 0) {
		section, err := s.doc.section(s.qualify(e.key), e.line, e.value)
		if err != nil {
			return err
		}
		if later, ok := target.(*Section); ok {
			*later = section
			return nil
		}
		if takesText {
			if err := unmarshaler.UnmarshalText([]byte("true")); err != nil {
				return err
			}
		}
		return section.Decode(target)
	}
	if list, ok := target.(*[]string); ok {
		*list, err = s.doc.list(e.value, in)
		return err
	}
	text, err := s.doc.scalar(e.value, in(nil))
	if err != nil {
		return err
	}
	if enum := tag.Get("enum"); enum != "" {
		choice := slices.Index(strings.Split(enum, ","), text)
		if choice < 0 {
			return notAmong(enum)
		} else if field.Kind() == reflect.Bool {
			text = strconv.Itoa(choice)
		}
	}
	if takesText {
		return unmarshaler.UnmarshalText([]byte(text))
	}
	return setScalar(target, text)
}

func notAmong(enum string) error {
	return fmt.Errorf("must be one of %s", strings.ReplaceAll(enum, ",", ", "))
}

var (
	errNotWhole  = errors.New("must be a whole number from 1 to 2147483647, in digits alone")
	errNotCount  = errors.New("must be a whole number from 0 to 2147483647, in digits alone")
	errNotNumber = errors.New("must be a number above 0, such as 1000 or 0.5")
	errNotBool   = errors.New("must be true or false")
	errNotZone   = errors.New("must name a zone, such as Europe/Berlin or UTC")
)

func setScalar(target any, text string) (err error) {
	digits := strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	switch target := target.(type) {
	case *string:
		*target = text
	case *int:
		if *target, err = strconv.Atoi(digits); err != nil || *target <= 0 || *target > math.MaxInt32 {
			return errNotWhole
		}
	case **int: // 0 is a choice, and differs from none
		*target = new(int)
		if **target, err = strconv.Atoi(digits); err != nil || **target < 0 || **target > math.MaxInt32 {
			return errNotCount
		}
	case *float64:
		if *target, err = strconv.ParseFloat(digits, 64); err != nil || !(*target > 0) || math.IsInf(*target, 0) {
			return errNotNumber
		}
	case *bool:
		if *target, err = strconv.ParseBool(text); err != nil {
			return errNotBool
		}
	case *time.Duration:
		if *target, err = units.ParseDuration(text); err == nil && *target <= 0 {
			return errors.New("must be above 0")
		}
	case **time.Duration: // 0s is a choice, and differs from none
		*target = new(time.Duration)
		if **target, err = units.ParseDuration(text); err == nil && **target < 0 {
			return errors.New("cannot be negative")
		}
	case **time.Location: // Local would give positions another meaning on another machine
		if *target, err = time.LoadLocation(text); err != nil || text == "" || *target == time.Local {
			return errNotZone
		}
	default:
		panic(fmt.Sprintf("config: a setting cannot have type %T", target))
	}
	return err
}

func (d *document) list(node ast.Node, in language) ([]string, error) {
	items := []ast.Node{node}
	if sequence, ok := node.(*ast.SequenceNode); ok {
		items = sequence.Values
	}
	var list []string
	for _, item := range items {
		item, err := d.resolve(item)
		if err != nil {
			return nil, err
		}
		text, err := d.scalar(item, in(list))
		if errors.Is(err, errNotScalar) || err == nil && text == "" {
			return nil, errors.New("must be one value that is not empty, or a list such as [a, b]")
		} else if err != nil {
			return nil, err
		}
		list = append(list, text)
	}
	return list, nil
}

var errNotScalar = errors.New("must be a single value: put 'quotes' around one that starts with { or [ or holds a colon")

// scalar returns a value as it was typed, so that a table named 007 or true
// keeps its name, with variables expanded.
func (d *document) scalar(node ast.Node, in *quoting.Language) (string, error) {
	var text string
	switch n := node.(type) {
	case *ast.LiteralNode:
		text = n.Value.Value
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		text = n.GetToken().Value
	default:
		return "", errNotScalar
	}
	text, err := expand(text, in, limit.PipelineValues-d.text)
	d.text += len(text)
	return text, err
}
