package pipefile

import (
	"errors"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pipefile/connector"
)

var stdoutConnector = connector.Connector{
	Kind: "stdout", Title: "Standard output", Prefixes: []string{"stdout:"},
	Doc: "`stdout:` prints a line for each record: JSON without its line breaks, other text as a JSON string, other bytes as " +
		"`{\"value_base64\":\"…\"}`, and a tombstone as `null`. A change, which has an `op`, is printed whole, in record form. " +
		"If the pipe closes, the run fails, and the next prints that step again.",
	Sink: func() connector.Sink { return &stdoutSink{} },
}

type stdoutSink struct{ connector.Location }

func (s *stdoutSink) Open(env *connector.Env) (reel.Sink, error) {
	if s.URL != "stdout:" {
		return nil, errors.New("nothing may follow stdout: in the URL; redirect the output to write a file")
	}
	return env.Stdout, nil
}
