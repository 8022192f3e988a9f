package pipefile

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/sql/mysqltls"
)

// jdbcAccess says how Spark's JDBC source or sink reaches the database at a
// located URL, in a session that treats values as reel's own does.
func (d *database) jdbcAccess(located string) (handoff.Reading, error) {
	options := map[string]string{"preferTimestampNTZ": "true", "fetchsize": "10000"}
	access := handoff.Reading{Format: handoff.JDBC, Options: options, Secrets: map[string]string{}}
	if d.isFile {
		path, err := filepath.Abs(d.file(located)) // an executor runs in another folder
		options["url"], options["driver"] = "jdbc:sqlite:"+path, "org.sqlite.JDBC"
		return access, err
	}
	u, err := address.Parse(located)
	if err != nil {
		return access, err
	}
	describe := describeMySQL
	if strings.HasPrefix(u.Scheme, "postgres") {
		describe = describePostgres
	}
	// Spark Connect lowers the case of options' names, and the drivers then ignore them.
	properties := url.Values{}
	password, err := describe(u, options, properties)
	options["url"] += "?" + properties.Encode()
	if password != "" {
		access.Secrets["password"] = password
	}
	return access, err
}

func describePostgres(u *url.URL, options map[string]string, properties url.Values) (password string, err error) {
	config, err := pgconn.ParseConfig(u.String())
	if err != nil {
		return "", address.ErrMalformed // pgx would quote the URL
	}
	hosts := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	for _, other := range config.Fallbacks {
		if other.Host != config.Host || other.Port != config.Port {
			hosts += "," + net.JoinHostPort(other.Host, strconv.Itoa(int(other.Port)))
		}
	}
	options["url"] = "jdbc:postgresql://" + hosts + "/" + url.QueryEscape(cmp.Or(config.Database, config.User))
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
	return config.Password, nil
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

func describeMySQL(u *url.URL, options map[string]string, properties url.Values) (password string, _ error) {
	security, err := mysqltls.Take(u.Query())
	if err != nil {
		return "", err
	}
	if security.Mode == mysqltls.Disabled {
		properties.Set("allowPublicKeyRetrieval", "true") // as reel's own driver does, to log in without TLS
	}
	options["url"] = "jdbc:mysql://" + net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306")) + u.EscapedPath()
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
	password, _ = u.User.Password()
	return password, nil
}

func (d *database) locator(located string, query handoff.Query) handoff.Locator {
	return func(ctx context.Context, ranges []reel.Range, tasks int) (handoff.Reading, error) {
		reading, err := d.jdbcAccess(located)
		if err != nil {
			return reading, err
		}
		rows, err := query.Locate(ctx, ranges, tasks)
		reading.Query, reading.Predicates, reading.Options["dbtable"] = rows.Query, rows.Predicates, "("+rows.Query+") t"
		return reading, err
	}
}
