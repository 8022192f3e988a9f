package pipefile

import (
	"database/sql"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pipefile/quoting"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// A database is one of the SQL connectors, which all take the same settings.
type database struct {
	open      func(url string) (*sql.DB, error)
	newSource func(*sql.DB, sqlsource.Options) (reel.Source, error)
	newSink   func(*sql.DB, sqlsink.Options) (reel.Sink, error)
	language  *quoting.Language
	isFile    bool // the URL holds a path
}

func sqlConnector(d database, prefixes ...string) connector {
	return connector{
		kind: "SQL", prefixes: prefixes, database: &d,
		source: func() settings[reel.Source] { return &sqlSource{database: &d} },
		sink:   func() settings[reel.Sink] { return &sqlSink{database: &d} },
	}
}

// locate makes a URL that holds a path independent of where the pipeline file is.
func (d *database) locate(f *File, url string) string {
	scheme, path, _ := strings.Cut(url, ":")
	if !d.isFile || path == ":memory:" { // which is no path, and which open refuses
		return url
	}
	return scheme + ":" + f.path(strings.TrimPrefix(path, "//"))
}

// file returns the path in a located URL, or "" if the database is a server.
func (d *database) file(url string) string {
	if !d.isFile {
		return ""
	}
	_, path, _ := strings.Cut(url, ":")
	return path
}

func (d *database) pool(f *File, url string) (*sql.DB, error) {
	db, err := d.open(d.locate(f, url))
	if err == nil {
		f.closers = append(f.closers, db)
	}
	return db, err
}

type sqlSink struct {
	location
	Table      string   `yaml:"table" required:"the table to write, which is created if it does not exist" doc:"The table to write, which is created if it does not exist."`
	Mode       string   `yaml:"mode" enum:"insert,upsert" doc:"upsert keeps one row for each key. The default is insert."`
	Key        []string `yaml:"key" doc:"The columns that identify a row. The default is the primary key."`
	NewFields  string   `yaml:"new_fields" enum:"fail,add,ignore" doc:"What a field without a column does. The default is fail."`
	StepColumn string   `yaml:"step_column" doc:"The column that gets each row's step number. The default is _reel_step, where the table has it."`
	Round      onOff    `yaml:"round" doc:"true lets a column round a number or a time that has more digits than it keeps. By default the record is a reject."`

	database *database
}

func (s *sqlSink) open(f *File) (reel.Sink, error) {
	f.sinkFile = s.database.file(s.database.locate(f, s.URL))
	db, err := s.database.pool(f, s.URL)
	if err != nil {
		return nil, err
	}
	return s.database.newSink(db, sqlsink.Options{Table: s.Table, Upsert: s.Mode == "upsert", Key: s.Key,
		NewFields: s.NewFields, StepColumn: s.StepColumn, Round: bool(s.Round)})
}
