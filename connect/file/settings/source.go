package settings

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/format/input"
	"github.com/reel/reel/internal/pipefile/connector"
)

type source struct {
	connector.Location
	options
}

// options become [file.SourceOptions].
type options struct {
	Key        []string       `yaml:"key" doc:"The fields of the record's key."`
	Time       string         `yaml:"time" default:"when it was read" doc:"The field of the record's time."`
	TimeFormat string         `yaml:"time_format" doc:"For unclear times: dmy, mdy, unix, unix-ms, unix-us, unix-ns or a strftime pattern."`
	Timezone   *time.Location `yaml:"timezone" default:"UTC" doc:"The zone of times without an offset."`
	Format     string         `yaml:"format" enum:"jsonl,csv" doc:"Overrides the file's extension and first line."`
	Encoding   string         `yaml:"encoding" default:"UTF-8" doc:"A name that browsers know, such as windows-1252. A byte order mark overrides it."`
	Delimiter  string         `yaml:"delimiter" default:"comma, semicolon or tab, by the header" doc:"The ASCII character between a CSV's cells, or tab."`
	Decimal    string         `yaml:"decimal" enum:"point,comma" default:"point" doc:"A CSV's decimal mark."`
	Thousands  string         `yaml:"thousands" enum:"point,comma,space,apostrophe" doc:"A CSV's mark between thousands. point implies decimal commas."`
	HeaderLine *int           `yaml:"header_line" doc:"The line of a CSV's header, from 1. With 0 it has none, and columns names them all."`
	Columns    reel.Columns   `yaml:"columns" doc:"The types of fields, as in {zip: text, at: timestamptz}."`
}

func (s options) convert() file.SourceOptions {
	o := file.SourceOptions{
		Key: s.Key, Time: s.Time, TimeFormat: s.TimeFormat, Timezone: s.Timezone, Format: s.Format, Encoding: s.Encoding,
		Delimiter: s.Delimiter, Decimal: s.Decimal, Thousands: s.Thousands, Columns: s.Columns,
	}
	if s.HeaderLine != nil {
		o.HeaderLine = cmp.Or(*s.HeaderLine, file.NoHeader)
	}
	return o
}

func (s *source) Open(env *connector.Env) (source reel.Source, err error) {
	o := s.convert()
	switch path := pathIn(s.URL); path {
	case "":
		return nil, blame.Setting("url", "name a file, as in file:orders.csv, or standard input, as file:-")
	case "-":
		source, err = file.NewReaderSource(standardInput{env}, o)
	default:
		source, err = file.NewSource(env.Path(path), o)
	}
	if err == nil {
		env.Own(source.(io.Closer))
	}
	return source, err
}

// standardInput belongs to the first pipeline that reads it. Two would each get a part.
type standardInput struct{ reader *connector.Env }

var standardInputOwner atomic.Pointer[connector.Env]

func (s standardInput) Read(p []byte) (int, error) {
	if standardInputOwner.CompareAndSwap(nil, s.reader); standardInputOwner.Load() != s.reader {
		return 0, errors.New("another pipeline of this run is reading it: give each a run of its own")
	}
	return os.Stdin.Read(p)
}

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) error {
	s.URL = url
	source, err := s.Open(d.Env)
	if err != nil {
		return connector.RequestError{Err: err}
	}
	if d.Subject = input.NameOf(pathIn(url)); d.Subject == "-" || d.Subject == "" {
		d.Subject = "records"
	}
	d.Setting("url", url, "")
	d.Comment("key: id  # the field of each record's key")
	d.Comment("time: created_at  # the field of its time; the default is when it was read")
	info, err := source.Describe(ctx)
	if reel.IsPermanent(err) && errors.As(err, new(*input.LineError)) {
		// What mends this is a setting, which needs a pipeline file to stand in.
		info.Warnings, err = []string{err.Error()}, nil
	}
	for _, warning := range info.Warnings {
		d.Comment("Note: " + warning + ".")
	}
	return err
}
