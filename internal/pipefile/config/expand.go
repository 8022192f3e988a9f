package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/limit"
)

// reference matches an escaped "${", a variable, or a "${" that is neither.
var reference = regexp.MustCompile(`\$\$\{|` + variable + `|\$\{`)

const variable = `\$\{[A-Za-z_]\w*\}`

var errTooMuchText = fmt.Errorf("the file's values come to more than the limit of %s once aliases and variables are expanded: use fewer or shorter ones",
	limit.Size(limit.PipelineValues))

// Coded is a struct with settings that hold programs or queries.
type Coded interface {
	// Language returns the language of those, or nil for plain text. For an item of a
	// list, before has the items before it.
	Language(before []string) *quoting.Language
}

// expand replaces each ${NAME} by that environment variable, whose value is not
// expanded in turn, and stays within the language's quotes. A $ without a brace, as
// in jq's $x, stays. The result is refused as soon as it is longer than room.
func expand(text string, language *quoting.Language, room int) (string, error) {
	references := reference.FindAllStringIndex(text, -1)
	if len(references) == 0 || len(references) == 1 && strings.TrimSpace(text) == text[references[0][0]:references[0][1]] {
		language = nil // no variable, or one that is the whole program
	}
	program, done := quoting.Start(language), 0
	for _, at := range references {
		match := text[at[0]:at[1]]
		if match == "$${" {
			continue
		} else if match == "${" {
			return "", errors.New("write a variable as ${NAME}, and a literal ${ as $${")
		}
		name := match[2 : len(match)-1]
		value, set := os.LookupEnv(name)
		if !set {
			return "", fmt.Errorf("the environment variable %s is not set", name)
		}
		if program.Add(unescape(text[done:at[0]])); len(program.String())+len(value) > room {
			return "", errTooMuchText
		}
		if err := program.Insert(name, value); err != nil {
			return "", err
		}
		done = at[1]
	}
	expanded := program.String() + unescape(text[done:])
	if len(expanded) > room {
		return "", errTooMuchText
	}
	return expanded, nil
}

// Escape returns what to write in a file for a value to be read as text.
func Escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

func unescape(text string) string { return strings.ReplaceAll(text, "$${", "${") }
