// Package settings is how a pipeline file names a program. It is for the reel command alone.
package settings

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/exec"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "command", Title: "Commands", Prefixes: []string{"exec:"},
	Doc:  "`exec:` runs your program once for each step, in the pipeline file's folder.",
	Sink: func() connector.Sink { return &sink{} },
}

// Program names a program of the user's, for a sink or a transform.
type Program struct {
	Command []string      `yaml:"command" code:"true" required:"the program and its arguments as a list, such as [python3, extract.py]" doc:"The program and its arguments, as a list. No shell reads it."`
	Timeout time.Duration `yaml:"timeout" revision:"-" default:"10m" doc:"How long it may take for one step."`
}

// Options run the program in the pipeline file's folder.
func (s *Program) Options(env *connector.Env) exec.Options {
	return exec.Options{Command: s.Command, Dir: env.Path("."), Timeout: s.Timeout}
}

var (
	shells       = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}
	scriptOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// Language finds the script in [sh, -c, script]. All other arguments reach the program as text.
func (*Program) Language(before []string) *quoting.Language {
	if len(before) < 2 || !slices.Contains(shells, strings.TrimSuffix(filepath.Base(before[0]), ".exe")) || !scriptOption.MatchString(before[len(before)-1]) {
		return nil
	}
	return quoting.Shell
}

type sink struct {
	connector.Location
	Program
}

func (s *sink) Open(env *connector.Env) (reel.Sink, error) {
	if s.URL != "exec:" {
		return nil, errors.New("nothing may follow exec: in the URL; name the program in command, as in [python3, load.py]")
	}
	return exec.NewSink(s.Options(env))
}

func (s *sink) Draft(_ context.Context, d *connector.Draft, url string) error {
	s.URL, s.Command = url, []string{os.Args[0]} // a program that exists, for the check of the URL
	d.Setting("url", url, "")
	d.Line("  command: [python3, load.py]  # your program, which gets each step's records on its input")
	return nil
}
