// Package config reads a YAML file of settings into tagged structs.
//
// Any value may hold a password, so errors name the file, the line and the
// setting, and quote neither a value nor a source line.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/limit"
)

// An Error is a fault in the file.
type Error struct {
	Path string
	Line int // 0 if the fault lies on no one line
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Blame returns err as an error about the setting that it blames, or else about the section.
func (s Section) Blame(err error) error {
	if blamed, ok := errors.AsType[*blame.Error](err); ok {
		return s.Errorf(blamed.Setting, "%w", blamed.Err)
	}
	return s.Errorf("", "%w", err)
}

// A document is what the sections of one file share.
type document struct {
	path    string
	anchors map[string]ast.Node
	// undigested has the full names of the settings decoded so far that are tagged revision:"-".
	undigested map[string]bool
	// mappings has the names and values of each [Mapping] and [Data] decoded so far.
	mappings map[string][]string
	text     int // bytes of values decoded so far
}

func (d *document) errorf(line int, format string, args ...any) error {
	return &Error{Path: d.path, Line: line, Err: fmt.Errorf(format, args...)}
}

// Read parses a file and returns its top level. Every error is an [*Error].
func Read(path string) (Section, error) {
	d := &document{path: path, anchors: map[string]ast.Node{}, undigested: map[string]bool{}, mappings: map[string][]string{}}
	text, err := d.read()
	if err != nil {
		return Section{}, err
	}
	body, err := d.parse(text)
	if err != nil {
		return Section{}, err
	}
	for _, node := range ast.Filter(ast.AnchorType, body) {
		anchor := node.(*ast.AnchorNode)
		name := anchor.Name.GetToken().Value
		if d.anchors[name] != nil {
			return Section{}, d.errorf(lineOf(anchor), "an earlier anchor has the same name: rename one")
		}
		d.anchors[name] = anchor.Value
	}
	return d.section("", 0, body)
}

func (d *document) read() (string, error) {
	file, err := os.Open(d.path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), limit.PipelineFile+1))
	}
	if err != nil {
		return "", d.errorf(0, "%w", blame.WithoutPath(err))
	}
	if len(data) > limit.PipelineFile {
		return "", d.errorf(0, "the file is larger than the limit of %s: is it the pipeline file?", limit.Size(limit.PipelineFile))
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if i := strings.IndexAny(text, "\x00"+string(utf8.RuneError)); i >= 0 {
		return "", d.errorf(1+strings.Count(text[:i], "\n"), "this is not UTF-8 text: save the file as UTF-8")
	}
	return text, nil
}

// bareScheme matches `url: stdout:`. People type it, but YAML takes the last
// colon for the start of a mapping unless the value is quoted.
var bareScheme = regexp.MustCompile(`(?m)^( *(?:\w+: *\{ *)?url: +)([a-z]+:)( *\}? *(?: #.*)?)$`)

// quotedText matches the parts of the parser's messages that repeat the file.
var quotedText = regexp.MustCompile(` ?(".*"|'.{2,}')`)

func (d *document) parse(text string) (ast.Node, error) {
	tokens := lexer.Tokenize(bareScheme.ReplaceAllString(text, `$1"$2"$3`))
	if len(tokens) > limit.PipelineTokens {
		return nil, d.errorf(0, "the file has more than the limit of %d YAML tokens: is it the pipeline file?", limit.PipelineTokens)
	}
	// Sections refuse duplicates themselves, with both lines.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, cause := 0, "it cannot be parsed"
		if syntax := new(yaml.Error); errors.As(err, syntax) && (*syntax).GetToken() != nil {
			line, cause = (*syntax).GetToken().Position.Line, quotedText.ReplaceAllString((*syntax).GetMessage(), "")
		}
		return nil, d.errorf(line, "not valid YAML (%s): use plain spaces (no tabs or no-break spaces), and put 'quotes' around a value that holds any of : # { [ ,", cause)
	}
	var body ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, d.errorf(lineOf(doc.Body), "a second YAML document: give each pipeline a file of its own")
		}
		body = doc.Body
	}
	if body == nil {
		return nil, d.errorf(0, "the file is empty")
	}
	return body, nil
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

// Path returns a path from the file as one that the process can open: a relative
// path starts at the file's folder.
func (s Section) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.doc.path), path)
}
