// Package settings is how a pipeline file names a SQLite file. It is for the reel command alone.
package settings

import (
	"database/sql"
	"path/filepath"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/sqlsettings"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// Connector is this package's entry in the list of connectors.
var Connector = database.Connector("sqlite:")

var database = sqlsettings.Database{
	Open: sqlite.Open, Language: quoting.SQLite, JDBC: jdbc, IsFile: true,
	NewSource: func(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
		return sqlite.NewSource(db, sqlite.SourceOptions(o))
	},
	NewSink: func(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
		return sqlite.NewSink(db, sqlite.SinkOptions(o))
	},
}

func jdbc(located string, access handoff.Reading) error {
	path, err := filepath.Abs(strings.TrimPrefix(located, "sqlite:")) // an executor runs in another folder
	access.Options["url"], access.Options["driver"] = "jdbc:sqlite:"+path, "org.sqlite.JDBC"
	return err
}
