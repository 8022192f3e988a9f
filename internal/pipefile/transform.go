package pipefile

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/exec"
	command "github.com/reel/reel/connect/exec/settings"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/transform/jq"
)

// transformSettings is a jq program over values, or a group that has one over records
// or names a command.
type transformSettings struct {
	Record     string        `yaml:"record" code:"jq" doc:"A jq program over each whole record, in record form."`
	Command    []string      `yaml:"command" code:"true" doc:"A program that each step passes through, and its arguments, as a list. No shell reads it."`
	Timeout    time.Duration `yaml:"timeout" revision:"-" default:"10m" doc:"How long the command may take for one step."`
	KeepBefore bool          `yaml:"keep_before" default:"false" doc:"Keep the old rows that the command prints. Set it only if the command removes from before what it removes from value."`

	text string
}

var errEmptyProgram = errors.New("the jq program is empty: write one, or remove the setting")

func (s *transformSettings) UnmarshalText(text []byte) error {
	if s.text = string(text); strings.TrimSpace(s.text) == "" {
		return errEmptyProgram
	}
	return nil
}

// Language is that of an item of the command.
func (*transformSettings) Language(before []string) *quoting.Language {
	return new(command.Program).Language(before)
}

func (s *transformSettings) open(env *connector.Env, top config.Section) (t reel.Transform, err error) {
	group := top.Group("transform")
	switch {
	case s.Record != "" && s.Command != nil:
		return nil, group.Errorf("record", "cannot go with command: remove one")
	case s.Command != nil:
		options := (&command.Program{Command: s.Command, Timeout: s.Timeout}).Options(env)
		options.KeepBefore = s.KeepBefore
		t, err = exec.NewTransform(options)
	case s.Record != "":
		return s.openRecord(env, group)
	case top.IsGroup("transform"):
		err = errors.New("missing: give record a jq program, or command the program and its arguments as a list, such as [python3, extract.py]")
	case s.text != "":
		t, err = jq.Compile(s.text, jq.Options{Vars: env.Vars})
	}
	if err != nil {
		return nil, top.Errorf("transform", "%w", err)
	}
	return t, nil
}

func (s *transformSettings) openRecord(env *connector.Env, group config.Section) (reel.Transform, error) {
	if others := slices.DeleteFunc(group.Keys(), func(key string) bool { return key == "record" }); len(others) > 0 {
		return nil, group.Errorf(others[0], "is for a command, and cannot go with record: remove it")
	} else if strings.TrimSpace(s.Record) == "" {
		return nil, group.Errorf("record", "%w", errEmptyProgram)
	}
	program, err := jq.Compile(s.Record, jq.Options{Record: true, Vars: env.Vars})
	if err != nil {
		return nil, group.Errorf("record", "%w", err)
	}
	return program, nil
}

// checkQuotedProgram catches a jq program such as {id, total}, which YAML reads as a group.
func checkQuotedProgram(top config.Section) error {
	keys := top.Group("transform").Keys()
	isSetting := func(key string) bool { return config.Nearest(key, config.Names(&transformSettings{})) != "" }
	if len(keys) > 0 && !slices.ContainsFunc(keys, isSetting) {
		return top.Errorf("transform", "give a command, as in {command: [python3, extract.py]}, or put 'quotes' around a jq program that starts with {")
	}
	return nil
}

// vars are the values that jq knows as $name, and queries as :name.
type vars map[string]any

func (v *vars) SetValue(name string, value any) error {
	if *v == nil {
		*v = vars{}
	}
	(*v)[name] = value
	return jq.CheckName(name)
}
