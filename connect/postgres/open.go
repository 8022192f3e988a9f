// Package postgres reads and writes PostgreSQL tables, through pgx.
package postgres

import (
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// Open returns a pool for a postgres:// or postgresql:// URL, which takes
// libpq's parameters and environment variables. It does not connect. The pool
// keeps no state in its sessions, so it works behind PgBouncer.
func Open(url string) (*sql.DB, error) {
	u, err := address.Parse(url)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return nil, fmt.Errorf("a PostgreSQL URL starts with postgres://, not %s://", u.Scheme)
	}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		// pgx quotes the URL before the cause, and its parameters can be secret.
		_, cause, _ := strings.Cut(err.Error(), "`: ")
		return nil, fmt.Errorf("the parameters of %s are wrong: %s", address.Show(u), cause)
	}
	if err := sqldb.CheckVariables(config.RuntimeParams, "sslmode, sslrootcert, sslcert and sslkey"); err != nil {
		return nil, fmt.Errorf("the parameters of %s are wrong: %w", address.Show(u), err)
	}
	if !u.Query().Has("default_query_exec_mode") {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec // one round trip, no named statement
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "reel"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = sqldb.ConnectTimeout // for each host
	}
	config.DialFunc = sqldb.ReadingAhead(config.DialFunc)
	return sqldb.Connector{Connector: stdlib.GetConnector(*config), Address: address.Show(u), Advise: adviseOnConnecting}.Pool(), nil
}

func adviseOnConnecting(err error) (advice string, cause error) {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "name the server's certificate authority with sslrootcert= in the URL", untrusted
	}
	// In a failover, no host may be what target_session_attrs asks for.
	for _, unfit := range [...]error{pgconn.ErrReadOnlyConnection, pgconn.ErrReadWriteConnection, pgconn.ErrPrimaryConnection, pgconn.ErrStandbyConnection} {
		if errors.Is(err, unfit) {
			return "", sqlerr.Passing(err)
		}
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		// pgx has no type for this. It gives a line for each attempt, and another may say more.
		if strings.Contains(err.Error(), "server refused TLS") && !strings.Contains(err.Error(), "\n") {
			return "turn it on there, or change sslmode= in the URL", errors.New("the server does not offer TLS")
		}
		return "", err
	}
	switch {
	case refusal.Code == "3D000", strings.HasPrefix(refusal.Message, "no such database"): // PgBouncer's words
		return "create it, or correct the name in the URL", refusal
	case strings.HasPrefix(refusal.Code, "28"), strings.Contains(refusal.Message, "authentication failed"): // PgBouncer has no code for it
		return "check the user and password in the URL", refusal
	case refusal.Code == "42501":
		return "grant the user CONNECT on the database", refusal
	case sqlerr.Of(refusal) == sqlerr.Final:
		return "check the parameters in the URL", refusal
	case refusal.Code == "55000", refusal.Code == "XX000": // a database that is closed for now, and hosted poolers' word for a full or absent server
		return "", sqlerr.Passing(refusal)
	}
	return "", refusal
}

// withPgConn runs work on the driver's own connection.
func withPgConn(conn *sql.Conn, work func(*pgconn.PgConn) error) error {
	return conn.Raw(func(raw any) error {
		if c, ok := raw.(*stdlib.Conn); ok {
			return work(c.Conn().PgConn())
		}
		return reel.Permanentf("the pool's connections are of type %T: open it with this connector's driver, pgx's stdlib package", raw)
	})
}
