package pipefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// A RequestError means that [Draft] was asked for something that cannot be.
type RequestError struct{ error }

// A draft is a pipeline file in the making.
type draft struct {
	page
	file    *File // owns the connections
	source  string
	table   string // as the user gave it
	subject string // the source's table or topic, after which the rest is named
}

// A sourceDrafter looks at the source, sets d.subject, and writes its settings.
type sourceDrafter interface {
	draft(ctx context.Context, d *draft, url string) error
}

// A sinkDrafter fills itself in and writes its settings.
type sinkDrafter interface {
	draft(d *draft, url string) error
}

// Draft looks at a source and returns a pipeline file that copies it to the sink.
// Table is the source's table or, for a source that has none, the sink's.
func Draft(ctx context.Context, sourceURL, sinkURL, table string) (string, error) {
	source, err := sources.connector(sourceURL)
	if err != nil {
		return "", RequestError{fmt.Errorf("source: %w", err)}
	}
	sink, err := sinks.connector(sinkURL)
	if err != nil {
		return "", RequestError{fmt.Errorf("sink: %w", err)}
	}
	d := &draft{file: &File{path: func(path string) string { return path }}, source: sourceURL, table: table}
	defer d.file.Close()

	d.line("source:")
	if err := source.source().(sourceDrafter).draft(ctx, d, sourceURL); err != nil {
		return "", fmt.Errorf("source: %w", err)
	}
	d.line("\n# transform: 'select(.id > 0)'  # a jq program over each value\n\nsink:")
	settings := sink.sink()
	if err = settings.(sinkDrafter).draft(d, sinkURL); err == nil {
		_, err = settings.open(d.file)
	}
	if err != nil {
		return "", RequestError{fmt.Errorf("sink: %w", err)}
	}
	d.line("\n# step: {records: 50000, bytes: 16MiB, interval: 1s}  # the defaults")

	var head page
	head.line("# Save this as reel.yaml. `reel run` follows the source; `reel run --until-empty` copies what is there.")
	for _, variable := range d.variables {
		head.line("# Set " + variable + " in the environment, percent-encoded as it was in the URL.")
	}
	head.line("name: " + scalar(plainName(d.subject)))
	head.line("ledger: " + defaultLedger + "  # where steps are written down; paths are relative to this file\n")
	return head.text.String() + d.text.String(), nil
}

var oddCharacters = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// plainName makes a name that suits a pipeline and a topic.
func plainName(name string) string {
	name = strings.Trim(oddCharacters.ReplaceAllString(name, "_"), "_.")
	return cmp.Or(name[:min(len(name), longestName)], "records")
}

func (s *sqlSource) draft(ctx context.Context, d *draft, url string) error {
	s.URL, s.Table = url, cmp.Or(d.table, "unknown")
	source, err := s.open(d.file)
	if err != nil {
		return RequestError{err}
	}
	if d.table == "" {
		if s.Table, err = onlyTable(ctx, source); err != nil {
			return err
		}
		if source, err = s.open(d.file); err != nil {
			return err
		}
	}
	table, err := sqlsource.Inspect(ctx, source)
	if err != nil {
		return err
	}
	d.subject, d.table = table.Name, ""
	d.url("SOURCE", url)
	d.setting("table", table.String(), "")
	return s.draftCursor(ctx, d, table)
}

// onlyTable returns the source's one table, or an error that lists the choice.
func onlyTable(ctx context.Context, source reel.Source) (string, error) {
	const mostListed = 50
	tables, err := sqlsource.Tables(ctx, source)
	if err != nil {
		return "", err
	}
	var names []string
	for _, table := range tables {
		if !strings.HasPrefix(table.Name, "reel_") {
			names = append(names, table.String())
		}
	}
	switch {
	case len(names) == 0:
		return "", errors.New("the database has no table that this user can see")
	case len(names) == 1:
		return names[0], nil
	case len(names) > mostListed:
		names = append(names[:mostListed], fmt.Sprintf("and %d more", len(names)-mostListed))
	}
	return "", RequestError{fmt.Errorf("choose a table with --table: %s", strings.Join(names, ", "))}
}

func (s *sqlSink) draft(d *draft, url string) error {
	s.URL, s.Table = url, cmp.Or(d.table, d.subject)
	if d.table == "" && url == d.source {
		s.Table += "_copy"
	}
	if d.table == "" && strings.ContainsAny(s.Table, ".\"`") { // which would read as a schema or as quoting
		s.Table = `"` + strings.ReplaceAll(s.Table, `"`, `""`) + `"`
	}
	d.url("SINK", url)
	d.setting("table", s.Table, "created if it does not exist")
	d.comment("mode: upsert  # keeps one row for each key; the default is insert")
	return nil
}

// draftConnection writes the URL, with topic if it names none, and returns its topic.
func (s *kafkaConnection) draftConnection(d *draft, role, url, topic string) (string, error) {
	parsed, err := address.Parse(url)
	if err != nil {
		return "", RequestError{err}
	}
	if topic = cmp.Or(strings.Trim(parsed.Path, "/"), topic); topic == "" {
		return "", RequestError{errors.New("name the topic in the URL, as in kafka://localhost:9092/orders")}
	}
	parsed.Path = "/" + topic
	s.URL = parsed.String()
	d.url(role, s.URL)
	if parsed.User != nil {
		s.SASL = "scram-sha-512"
		d.setting("sasl", s.SASL, "a guess; or scram-sha-256, or plain")
		d.comment("tls: true")
	}
	return topic, nil
}

func (s *kafkaSource) draft(ctx context.Context, d *draft, url string) (err error) {
	if d.subject, err = s.draftConnection(d, "SOURCE", url, ""); err != nil {
		return err
	}
	d.comment("start: latest  # or a time; the default is earliest")
	source, err := s.open(d.file)
	if err != nil {
		return RequestError{err}
	}
	if s.SASL == "" { // a password is not sent on a guess at how the broker wants it
		_, err = source.Describe(ctx)
	}
	return err
}

func (s *kafkaSink) draft(d *draft, url string) error {
	_, err := s.draftConnection(d, "SINK", url, plainName(d.subject))
	if err == nil && s.URL == d.source {
		return errors.New("this is the source's own topic: name another")
	}
	d.comment("partitions: 6  # if the topic is yet to be created")
	return err
}

func (s *stdoutSink) draft(d *draft, url string) error {
	s.URL = url
	d.setting("url", url, "")
	return nil
}
