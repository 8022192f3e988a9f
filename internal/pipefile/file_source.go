package pipefile

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/internal/format/input"
)

type fileSource struct {
	location
	Key        []string `yaml:"key" doc:"The fields of the record's key."`
	Time       string   `yaml:"time" doc:"The field of the record's time. The default is when it was read."`
	TimeFormat string   `yaml:"time_format" doc:"For times that do not speak for themselves: dmy, mdy, unix, unix-ms, unix-us, unix-ns or a strftime pattern."`
	Timezone   zone     `yaml:"timezone" doc:"The zone of times without an offset, such as Europe/Berlin. The default is UTC."`
	Format     string   `yaml:"format" enum:"jsonl,csv" doc:"The default goes by the file's extension, or else its first line."`
	Encoding   string   `yaml:"encoding" doc:"The file's encoding, such as windows-1252. The default is UTF-8."`
	Delimiter  string   `yaml:"delimiter" doc:"The character between a CSV's cells, or tab. The default goes by the header."`
	Decimal    string   `yaml:"decimal" enum:"point,comma" doc:"The decimal mark of a CSV's numbers."`
	Thousands  string   `yaml:"thousands" enum:"point,comma,space,apostrophe" doc:"The mark between thousands in a CSV's numbers."`
	HeaderLine int      `yaml:"header_line" doc:"The line of a CSV's header, from 1."`
}

func (s *fileSource) open(f *File) (source reel.Source, err error) {
	o := file.SourceOptions{
		Key: s.Key, Time: s.Time, TimeFormat: s.TimeFormat, Timezone: s.Timezone.given, Format: s.Format,
		Encoding: s.Encoding, Delimiter: s.Delimiter, Decimal: s.Decimal, Thousands: s.Thousands, HeaderLine: s.HeaderLine,
	}
	switch path := pathIn(s.URL); path {
	case "":
		return nil, errors.New("url: name a file, as in file:orders.csv, or standard input, as file:-")
	case "-":
		source, err = file.NewReaderSource(standardInput{f}, o)
	default:
		source, err = file.NewSource(f.path(path), o)
	}
	if err == nil {
		f.closers = append(f.closers, source.(io.Closer))
	}
	return source, err
}

// standardInput belongs to the first pipeline that reads it. Two would each get a part.
type standardInput struct{ reader *File }

var standardInputOwner atomic.Pointer[File]

func (s standardInput) Read(p []byte) (int, error) {
	if standardInputOwner.CompareAndSwap(nil, s.reader); standardInputOwner.Load() != s.reader {
		return 0, errors.New("another pipeline of this run is reading it: give each a run of its own")
	}
	return os.Stdin.Read(p)
}

func (s *fileSource) draft(ctx context.Context, d *draft, url string) error {
	s.URL = url
	source, err := s.open(d.file)
	if err != nil {
		return RequestError{err}
	}
	name := strings.TrimSuffix(filepath.Base(pathIn(url)), ".gz")
	if d.subject = strings.TrimSuffix(name, filepath.Ext(name)); d.subject == "-" || d.subject == "" {
		d.subject = "records"
	}
	d.setting("url", url, "")
	d.comment("key: id  # the field of each record's key")
	d.comment("time: created_at  # the field of its time; the default is when it was read")
	info, err := source.Describe(ctx)
	if reel.IsPermanent(err) && errors.As(err, new(*input.LineError)) {
		// What mends this is a setting, which needs a pipeline file to stand in.
		info.Warnings, err = []string{err.Error()}, nil
	}
	for _, warning := range info.Warnings {
		d.comment("Note: " + warning + ".")
	}
	return err
}
