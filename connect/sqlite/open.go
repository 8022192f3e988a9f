// Package sqlite reads and writes SQLite tables, through modernc.org/sqlite.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/sql/sqldb"
)

const (
	busyTimeout = 30 * time.Second
	// A transaction that takes its write lock late can fail without waiting. Outside WAL
	// mode a commit is the removal of the journal, which only EXTRA makes sure of.
	connectionSettings = "_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(EXTRA)&_pragma=foreign_keys(1)"
)

// Open returns a pool for sqlite:PATH, where PATH is a file's name just as it
// stands: nothing in it is escaped. It does not touch the file. A ledger or a
// sink creates a missing file, in WAL mode; an existing one keeps its mode.
// Connecting is refused where it would lock the file's owner out.
func Open(address string) (*sql.DB, error) {
	path, ok := strings.CutPrefix(address, "sqlite:")
	path = strings.TrimPrefix(path, "//")
	if !ok || path == "" || path == ":memory:" {
		return nil, errors.New("a SQLite URL names a file, as in sqlite:shop.db")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fmt.Sprintf(connectionSettings, busyTimeout.Milliseconds()),
	}
	return sqldb.Connector{Connector: fileConnector{path, uri.String()}, Address: "sqlite:" + path, Advise: adviseOnConnecting}.Pool(), nil
}

type fileConnector struct{ path, uri string }

func (fileConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c fileConnector) Connect(ctx context.Context) (driver.Conn, error) {
	file, err := os.Stat(c.path)
	reading := sqldb.IsOnlyReading(ctx)
	if err != nil && (reading || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	uri, isNew := c.uri, !reading && (err != nil || file.Size() == 0)
	if isNew {
		uri += "&_pragma=journal_mode(WAL)"
	}
	opened, err := protectOwner(c.path, isNew)
	if err != nil {
		return nil, err
	}
	conn, err := c.openPatiently(ctx, uri)
	if refusal := opened(); refusal != nil {
		if err == nil {
			conn.Close()
		}
		return nil, refusal
	}
	return conn, err
}

func (c fileConnector) openPatiently(ctx context.Context, uri string) (conn driver.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, busyTimeout)
	defer cancel()
	// Of two processes that turn on WAL at once, one is refused without waiting.
	for range retry.Every(10 * time.Millisecond).Tries(ctx) {
		if conn, err = c.Driver().Open(uri); primaryCode(err) != sqlite3.SQLITE_BUSY {
			break
		}
	}
	return conn, err
}

func adviseOnConnecting(err error) (advice string, cause error) {
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return "check the path", missing.Err
	}
	switch primaryCode(err) {
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY:
		return "check that its folder exists and that this user may use it", errors.New("the file cannot be opened")
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		return "check that the path names a SQLite database", err
	}
	return "", err
}

// primaryCode returns SQLite's result code without its extended part, or 0.
func primaryCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}
