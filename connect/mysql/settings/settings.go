// Package settings is how a pipeline file names a MySQL or MariaDB database. It is for the reel command alone.
package settings

import (
	"cmp"
	"database/sql"
	"net"
	"net/url"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/mysqltls"
	"github.com/reel/reel/internal/sql/sqlsettings"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// Connector is this package's entry in the list of connectors.
var Connector = database.Connector("mysql://", "mariadb://")

var database = sqlsettings.Database{
	Open: mysql.Open, Language: quoting.MySQL, JDBC: jdbc,
	NewSource: func(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
		return mysql.NewSource(db, mysql.SourceOptions(o))
	},
	NewSink: func(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
		return mysql.NewSink(db, mysql.SinkOptions(o))
	},
}

func jdbc(located string, access handoff.Reading) error {
	u, err := address.Parse(located)
	if err != nil {
		return err
	}
	options, properties := access.Options, url.Values{}
	security, err := mysqltls.Take(u.Query())
	if err != nil {
		return err
	}
	if security.Mode == mysqltls.Disabled {
		properties.Set("allowPublicKeyRetrieval", "true") // as reel's own driver does, to log in without TLS
	}
	options["driver"], options["user"] = "com.mysql.cj.jdbc.Driver", u.User.Username()
	for name, value := range map[string]string{
		"sslMode":            string(cmp.Or(security.Mode, mysqltls.VerifyIdentity)),
		"connectionTimeZone": "+00:00", "forceConnectionTimeZoneToSession": "true",
		"tinyInt1isBit": "false", "yearIsDateType": "false", "zeroDateTimeBehavior": "CONVERT_TO_NULL",
		"useCursorFetch": "true", // or the driver holds a task's whole result
	} {
		properties.Set(name, value)
	}
	options["sessionInitStatement"] = "SET sql_mode = 'ALLOW_INVALID_DATES'"
	password, _ := u.User.Password()
	host := net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	sqlsettings.SetJDBC(access, "jdbc:mysql://"+host+u.EscapedPath(), properties, password)
	return nil
}
