package pipefile

import (
	"errors"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/exec"
	command "github.com/reel/reel/connect/exec/settings"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/pipefile/quoting"
	"github.com/reel/reel/internal/transform/jq"
)

// transformSettings is a jq program, or a group that names a command.
type transformSettings struct {
	command.Program
	jq reel.Transform
}

func (s *transformSettings) UnmarshalText(text []byte) (err error) {
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("the jq program is empty: write one, or remove the setting")
	}
	s.jq, err = jq.Compile(string(text))
	return err
}

// Language is that of the setting transform, when it is text.
func (*fileSettings) Language([]string) *quoting.Language { return quoting.JQ }

func (s *transformSettings) open(env *connector.Env) (reel.Transform, error) {
	if s.Command == nil {
		return s.jq, nil
	}
	return exec.NewTransform(s.Options(env))
}

// checkQuotedProgram catches a jq program such as {id, total}, which YAML reads as a group.
func checkQuotedProgram(top config.Section) error {
	var s struct {
		Transform config.Section `yaml:"transform"`
	}
	isSetting := func(key string) bool { return config.Nearest(key, config.Names(&command.Program{})) != "" }
	if top.Pick(&s) == nil && len(s.Transform.Keys()) > 0 && !slices.ContainsFunc(s.Transform.Keys(), isSetting) {
		return top.Errorf("transform", "give a command, as in {command: [python3, extract.py]}, or put 'quotes' around a jq program that starts with {")
	}
	return nil
}
