// Package settings is how a pipeline file names a PostgreSQL database. It is for the reel command alone.
package settings

import (
	"cmp"
	"database/sql"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/sqlsettings"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// Connector is this package's entry in the list of connectors.
var Connector = database.Connector("postgres://", "postgresql://")

var database = sqlsettings.Database{
	Open: postgres.Open, Language: quoting.Postgres, JDBC: jdbc,
	NewSource: func(db *sql.DB, o sqlsource.Options) (reel.Source, error) {
		return postgres.NewSource(db, postgres.SourceOptions(o))
	},
	NewSink: func(db *sql.DB, o sqlsink.Options) (reel.Sink, error) {
		return postgres.NewSink(db, postgres.SinkOptions(o))
	},
}

func jdbc(located string, access handoff.Reading) error {
	u, err := address.Parse(located)
	if err != nil {
		return err
	}
	options, properties := access.Options, url.Values{}
	config, err := pgconn.ParseConfig(u.String())
	if err != nil {
		return address.ErrMalformed // pgx would quote the URL
	}
	hosts := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	for _, other := range config.Fallbacks {
		if other.Host != config.Host || other.Port != config.Port {
			hosts += "," + net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port)))
		}
	}
	options["driver"], options["user"] = "org.postgresql.Driver", config.User
	options["sessionInitStatement"] = "SET LOCAL TimeZone = 'UTC'"
	authority := cmp.Or(u.Query().Get("sslrootcert"), os.Getenv("PGSSLROOTCERT"))
	if authority == "system" || config.TLSConfig != nil && config.TLSConfig.RootCAs == nil && !config.TLSConfig.InsecureSkipVerify {
		authority = ""
		properties.Set("sslfactory", "org.postgresql.ssl.DefaultJavaSSLFactory") // trusts the JVM's authorities
	}
	for name, value := range map[string]string{
		"ApplicationName": "reel",
		"sslmode":         postgresTLSMode(config),
		"sslrootcert":     authority,
		"options":         config.RuntimeParams["options"],
		"currentSchema":   config.RuntimeParams["search_path"],
	} {
		if value != "" {
			properties.Set(name, value)
		}
	}
	if len(config.Fallbacks) > 0 && u.Query().Get("target_session_attrs") == "read-write" {
		properties.Set("targetServerType", "primary")
	}
	sqlsettings.SetJDBC(access, "jdbc:postgresql://"+hosts+"/"+url.QueryEscape(cmp.Or(config.Database, config.User)), properties, config.Password)
	return nil
}

// postgresTLSMode names what reel's own connections do. Their sslmode alone does
// not tell: a service file may give it, and sslrootcert can make it stricter.
func postgresTLSMode(config *pgconn.Config) string {
	encrypts := config.TLSConfig != nil
	mayDiffer := slices.ContainsFunc(config.Fallbacks, func(other *pgconn.FallbackConfig) bool { return (other.TLSConfig != nil) != encrypts })
	switch {
	case !encrypts && mayDiffer:
		return "allow"
	case !encrypts:
		return "disable"
	case mayDiffer:
		return "prefer"
	case !config.TLSConfig.InsecureSkipVerify:
		return "verify-full"
	case config.TLSConfig.VerifyPeerCertificate != nil:
		return "verify-ca"
	}
	return "require"
}
