package pipefile

import (
	"context"
	"fmt"

	"github.com/reel/reel/internal/pipefile/connector"
)

// Draft looks at a source and returns a pipeline file that copies it to the sink.
// Table is the source's table or, for a source that has none, the sink's.
func Draft(ctx context.Context, sourceURL, sinkURL, table string) (string, error) {
	source, err := sources.connector(sourceURL)
	if err != nil {
		return "", connector.RequestError{Err: fmt.Errorf("source: %w", err)}
	}
	sink, err := sinks.connector(sinkURL)
	if err != nil {
		return "", connector.RequestError{Err: fmt.Errorf("sink: %w", err)}
	}
	env := &connector.Env{Path: func(path string) string { return path }}
	defer env.Close()
	d := &connector.Draft{Env: env, SourceURL: sourceURL, Table: table, Subject: "records"}

	d.Begin("source")
	if err := source.Source().Draft(ctx, d, sourceURL); err != nil {
		return "", fmt.Errorf("source: %w", err)
	}
	d.Line("\n# transform: 'select(.id > 0)'  # a jq program over each value\n")
	d.Begin("sink")
	settings := sink.Sink()
	if err = settings.Draft(ctx, d, sinkURL); err == nil {
		_, err = settings.Open(env)
	}
	if err != nil {
		return "", connector.RequestError{Err: fmt.Errorf("sink: %w", err)}
	}
	d.Line("\n# step: {records: 50000, bytes: 16MiB, interval: 1s}  # the defaults")

	var head connector.Draft
	head.Line("# Save this as reel.yaml. `reel run` follows the source; `reel run --until-empty` copies what is there.")
	for _, variable := range d.Variables {
		head.Line("# Set " + variable + " in the environment, percent-encoded as it was in the URL.")
	}
	head.Line("name: " + connector.Scalar(connector.PlainName(d.Subject)))
	head.Line("ledger: " + defaultLedger + "  # where steps are written down; paths are relative to this file\n")
	return head.String() + d.String(), nil
}
