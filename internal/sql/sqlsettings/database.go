// Package sqlsettings has the settings that all SQL connectors take in a pipeline file.
package sqlsettings

import (
	"context"
	"database/sql"
	"net/url"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// A Database is one of the SQL connectors.
type Database struct {
	Open      func(url string) (*sql.DB, error)
	NewSource func(*sql.DB, sqlsource.Options) (reel.Source, error)
	NewSink   func(*sql.DB, sqlsink.Options) (reel.Sink, error)
	Language  *quoting.Language
	// JDBC adds to access how Spark reaches the database at a located URL, in a
	// session that treats values as reel's own does.
	JDBC   func(located string, access handoff.Reading) error
	IsFile bool // the URL holds a path
}

// Connector returns the database's entry in the list of connectors.
func (d *Database) Connector(prefixes ...string) connector.Connector {
	return connector.Connector{
		Kind: "SQL", Title: "SQL", Prefixes: prefixes,
		Doc:    "`postgres://` or `postgresql://`, `mysql://` or `mariadb://`, or `sqlite:PATH`.",
		Source: func() connector.Source { return &source{database: d} },
		Sink:   func() connector.Sink { return &sink{database: d} },
	}
}

// DatabaseOf returns the database that c is for, or nil.
func DatabaseOf(c *connector.Connector) *Database {
	if c.Source != nil {
		if s, ok := c.Source().(*source); ok {
			return s.database
		}
	}
	return nil
}

// Locate makes a URL that holds a path independent of where the pipeline file is.
func (d *Database) Locate(env *connector.Env, url string) string {
	scheme, path, _ := strings.Cut(url, ":")
	if !d.IsFile || path == ":memory:" { // which is no path, and which Open refuses
		return url
	}
	return scheme + ":" + env.Path(strings.TrimPrefix(path, "//"))
}

// File returns the path in a located URL, or "" if the database is a server.
func (d *Database) File(url string) string {
	if !d.IsFile {
		return ""
	}
	_, path, _ := strings.Cut(url, ":")
	return path
}

// Pool opens a pool that env owns. It does not connect.
func (d *Database) Pool(env *connector.Env, url string) (*sql.DB, error) {
	db, err := d.Open(d.Locate(env, url))
	if err == nil {
		env.Own(db)
	}
	return db, err
}

// SparkAccess says how Spark's JDBC source or sink reaches the database at a located URL.
func (d *Database) SparkAccess(located string) (handoff.Reading, error) {
	options := map[string]string{"preferTimestampNTZ": "true", "fetchsize": "10000"}
	access := handoff.Reading{Format: handoff.JDBC, Options: options, Secrets: map[string]string{}}
	return access, d.JDBC(located, access)
}

// SetJDBC completes access to a server. The driver's properties go into the URL, since
// Spark Connect lowers the case of options' names, and the drivers then ignore them.
func SetJDBC(access handoff.Reading, address string, properties url.Values, password string) {
	access.Options["url"] = address + "?" + properties.Encode()
	if password != "" {
		access.Secrets["password"] = password
	}
}

func (d *Database) locator(located string, query handoff.Query) handoff.Locator {
	return func(ctx context.Context, ranges []reel.Range, tasks int) (handoff.Reading, error) {
		reading, err := d.SparkAccess(located)
		if err != nil {
			return reading, err
		}
		rows, err := query.Locate(ctx, ranges, tasks)
		reading.Query, reading.Predicates, reading.Options["dbtable"] = rows.Query, rows.Predicates, "("+rows.Query+") t"
		return reading, err
	}
}
