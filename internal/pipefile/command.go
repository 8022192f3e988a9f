package pipefile

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/exec"
	"github.com/reel/reel/internal/pipefile/config"
	"github.com/reel/reel/internal/transform/jq"
)

// commandSettings name a program of the user's, which runs in the file's folder.
type commandSettings struct {
	Command []string `yaml:"command" required:"the program and its arguments as a list, such as [python3, extract.py]" doc:"The program and its arguments, as a list. No shell reads it."`
	Timeout duration `yaml:"timeout" doc:"How long the program may take for one step."`
}

func (s *commandSettings) options(f *File) exec.Options {
	return exec.Options{Command: s.Command, Dir: f.path("."), Timeout: time.Duration(s.Timeout)}
}

type execSink struct {
	location
	commandSettings
}

func (s *execSink) open(f *File) (reel.Sink, error) {
	if s.URL != "exec:" {
		return nil, errors.New("nothing may follow exec: in the URL; name the program in command, as in [python3, load.py]")
	}
	return exec.NewSink(s.options(f))
}

func (s *execSink) draft(d *draft, url string) error {
	s.URL, s.Command = url, []string{os.Args[0]} // a program that exists, for the check of the URL
	d.setting("url", url, "")
	d.line("  command: [python3, load.py]  # your program, which gets each step's records on its input")
	return nil
}

// transformSettings is a jq program, or a group that names a command.
type transformSettings struct {
	commandSettings
	program reel.Transform
}

func (s *transformSettings) UnmarshalText(text []byte) (err error) {
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("the jq program is empty: write one, or remove the setting")
	}
	s.program, err = jq.Compile(string(text))
	return err
}

func (s *transformSettings) open(f *File) (reel.Transform, error) {
	if s.Command == nil {
		return s.program, nil
	}
	return exec.NewTransform(s.options(f))
}

// checkQuotedProgram catches a jq program such as {id, total}, which YAML reads as a group.
func checkQuotedProgram(top config.Section) error {
	var s struct {
		Transform config.Section `yaml:"transform"`
	}
	isSetting := func(key string) bool { return config.Nearest(key, config.Names(&commandSettings{})) != "" }
	if top.Pick(&s) == nil && len(s.Transform.Keys()) > 0 && !slices.ContainsFunc(s.Transform.Keys(), isSetting) {
		return top.Errorf("transform", "give a command, as in {command: [python3, extract.py]}, or put 'quotes' around a jq program that starts with {")
	}
	return nil
}
