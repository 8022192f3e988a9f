package pipefile

import (
	"crypto/tls"
	"errors"
	"io"
	"path/filepath"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/sql/sqlsettings"
	"github.com/reel/reel/internal/sql/sqlsource"
)

func isDatabase(c *connector.Connector) bool { return sqlsettings.DatabaseOf(c) != nil }

// IsDatabase reports whether text starts as the URL of a SQL database.
func IsDatabase(text string) bool {
	_, err := connectorFor(text, isDatabase)
	return err == nil
}

// OpenRows returns a source for the whole of a table or a query, outside any
// pipeline, and what to close after it. It does not connect. Every error is a
// [connector.RequestError].
func OpenRows(url, table, query string) (reel.Source, io.Closer, error) {
	c, err := connectorFor(url, isDatabase)
	if err != nil {
		return nil, nil, connector.RequestError{Err: err}
	}
	database := sqlsettings.DatabaseOf(c)
	db, err := database.Open(url)
	if err != nil {
		return nil, nil, connector.RequestError{Err: err}
	}
	source, err := database.NewSource(db, sqlsource.Options{Table: table, Query: query, Repeat: true})
	if err != nil {
		db.Close()
		return nil, nil, connector.RequestError{Err: err}
	}
	return source, db, nil
}

// TLS is the tls setting for a command that has no pipeline file. The paths
// name PEM files from the working directory, and may be empty.
func TLS(ca, cert, key string) (*tls.Config, error) {
	c, err := (&connector.TLS{CA: ca, Cert: cert, Key: key, On: true}).Config(&connector.Env{Path: filepath.Clean})
	if blamed, ok := errors.AsType[*blame.Error](err); ok {
		err = blamed.Err
	}
	return c, err
}
