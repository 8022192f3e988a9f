//go:build unix

package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/internal/format/address"
)

// A server is a kind of database, and the SQL that differs on it.
type server struct {
	name, variable string
	open           func(url string) (*sql.DB, error)
	// drop removes a database even if an interrupted statement still runs in it.
	drop func(admin *sql.DB, name string) error
	// columns define a table whose id and updated_at the server gives.
	columns string
	// fill inserts a number of rows in one statement, and so with one time.
	fill, analyze string
}

var postgresServer = server{
	name: "PostgreSQL", variable: "REEL_TEST_POSTGRES", open: postgres.Open,
	drop: func(admin *sql.DB, name string) error {
		_, err := admin.Exec("DROP DATABASE " + name + " WITH (FORCE)")
		return err
	},
	columns: "id bigserial PRIMARY KEY, updated_at timestamptz NOT NULL DEFAULT now(), n bigint, note text",
	fill:    "INSERT INTO %s (n, note) SELECT i, md5(i::text) FROM generate_series(1, %d) i",
	analyze: "VACUUM ANALYZE ",
}

var mysqlServer = server{
	name: "MySQL", variable: "REEL_TEST_MYSQL", open: mysql.Open,
	drop: func(admin *sql.DB, name string) error {
		var sessions string
		if err := admin.QueryRow("SELECT COALESCE(GROUP_CONCAT(id SEPARATOR ' '), '') FROM information_schema.processlist WHERE db = ?", name).Scan(&sessions); err != nil {
			return err
		}
		for id := range strings.FieldsSeq(sessions) {
			_, _ = admin.Exec("KILL " + id) // it may have ended by itself
		}
		_, err := admin.Exec("DROP DATABASE " + name)
		return err
	},
	columns: "id BIGINT AUTO_INCREMENT PRIMARY KEY, updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6), n BIGINT, note TEXT",
	fill: `INSERT INTO %s (n, note) WITH RECURSIVE k(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM k WHERE i < 999)
		SELECT a.i, HEX(RANDOM_BYTES(16)) FROM k a, k b, k c LIMIT %d`,
	analyze: "ANALYZE TABLE ",
}

var (
	servers = []server{postgresServer, mysqlServer}
	cursors = []string{"id", "updated_at"}
)

func serverURL(variable string) (string, error) {
	url := os.Getenv(variable)
	if url == "" {
		return "", fmt.Errorf(`%s is not set: run scripts/servers up, then eval "$(scripts/servers env)"`, variable)
	}
	return url, nil
}

// A database lasts until the workload is closed.
type database struct {
	*sql.DB
	url     string
	address *url.URL
}

func (d database) name() string { return strings.TrimPrefix(d.address.Path, "/") }

func (d database) password() string {
	password, _ := d.address.User.Password()
	return password
}

func (d database) table(name string) settings { return settings{"url": d.url, "table": name} }

func (d database) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := d.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// asks returns a probe from a query for one truth value.
func (d database) asks(query string, args ...any) probe {
	return func(ctx context.Context) (answer bool, err error) {
		err = d.QueryRowContext(ctx, query, args...).Scan(&answer)
		return answer, err
	}
}

func (w *workload) newDatabase(ctx context.Context, s server) (database, error) {
	at, err := serverURL(s.variable)
	if err != nil {
		return database{}, err
	}
	return w.newDatabaseAt(ctx, s, at)
}

func (w *workload) newDatabaseAt(ctx context.Context, s server, at string) (d database, err error) {
	if d.address, err = address.Parse(at); err != nil {
		return d, err
	}
	admin, err := s.open(at)
	if err != nil {
		return d, err
	}
	w.atEnd(admin.Close)
	name := uniqueName()
	// An interrupted request could still make a database, which nothing would remove.
	if _, err := admin.ExecContext(context.WithoutCancel(ctx), "CREATE DATABASE "+name); err != nil {
		return d, err
	}
	w.atEnd(func() error { return s.drop(admin, name) })
	d.address.Path = "/" + name
	d.url = d.address.String()
	if d.DB, err = s.open(d.url); err == nil {
		w.atEnd(d.Close)
	}
	return d, err
}

// newTable makes a table anew, with an index for each cursor. It is filled with some rows.
func (s server) newTable(ctx context.Context, db database, name string, rows int) error {
	return db.run(ctx,
		"DROP TABLE IF EXISTS "+name,
		"CREATE TABLE "+name+" ("+s.columns+")",
		fmt.Sprintf(s.fill, name, rows),
		"CREATE INDEX "+name+"_by_time ON "+name+" (updated_at, id)",
		s.analyze+name,
	)
}
