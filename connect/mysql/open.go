// Package mysql reads and writes MySQL and MariaDB tables, through
// go-sql-driver/mysql.
package mysql

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/sql/mysqltls"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// Open returns a pool for a mysql:// or mariadb:// URL, which takes the driver's
// parameters, and ssl-mode, ssl-ca, ssl-cert and ssl-key as the mysql client does:
// by default it uses TLS if the server offers it. It does not connect. Sessions use
// utf8mb4 and UTC, and the server ends those that are idle for 20 seconds.
func Open(rawURL string) (*sql.DB, error) {
	u, err := address.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "mysql" && u.Scheme != "mariadb" {
		return nil, fmt.Errorf("a MySQL URL starts with mysql:// or mariadb://, not %s://", u.Scheme)
	}
	database := strings.TrimPrefix(u.Path, "/")
	if database == "" {
		return nil, fmt.Errorf("%s names no database: end it with /NAME", address.Show(u))
	}
	config, err := configure(u)
	if err != nil {
		return nil, fmt.Errorf("the parameters of %s are wrong: %w", address.Show(u), err)
	}
	config.User, config.DBName = u.User.Username(), database
	config.Passwd, _ = u.User.Password()
	config.ParseTime = false
	config.Logger = &mysql.NopLogger{} // it would print each dropped idle connection
	config.DialFunc = sqldb.ReadingAhead(new(net.Dialer).DialContext)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("the parameters of %s are wrong: %w", address.Show(u), err)
	}
	bounded := boundedConnector{connector, cmp.Or(config.Timeout, sqldb.ConnectTimeout)}
	db := sqldb.Connector{Connector: bounded, Address: address.Show(u), Advise: adviseOnConnecting}.Pool()
	db.SetConnMaxIdleTime(sqldb.IdleTransactionTimeout / 2)
	return db, nil
}

// configure reads the URL's host and parameters.
func configure(u *url.URL) (*mysql.Config, error) {
	parameters, err := url.ParseQuery(u.RawQuery)
	if err != nil { // which may quote a secret
		return nil, errors.New("they are malformed: join them with &, and write ; as %3B and % as %25")
	}
	if parameters.Has("strict") { // on which the driver panics
		return nil, errors.New("the driver has no strict any more, so remove it")
	}
	// Interpolating saves a round trip, and is safe because the charset is UTF-8.
	parameters.Del("charset")
	parameters.Del("collation")
	if !parameters.Has("interpolateParams") {
		parameters.Set("interpolateParams", "true")
	}
	security, err := mysqltls.Take(parameters)
	if err != nil {
		return nil, err
	}
	host := cmp.Or(u.Hostname(), "localhost")
	config, err := mysql.ParseDSN("tcp(" + net.JoinHostPort(host, cmp.Or(u.Port(), "3306")) + ")/?" + parameters.Encode())
	if err != nil {
		return nil, err
	}
	if security.Mode != "" {
		config.AllowFallbackToPlaintext = config.AllowFallbackToPlaintext || security.Mode == mysqltls.Preferred
		if config.TLS, err = security.Config(host); err != nil {
			return nil, err
		}
	}
	return config, sqldb.CheckVariables(config.Params, "ssl-mode, ssl-ca, ssl-cert and ssl-key")
}

// prepareSession uses wait_timeout since MySQL has no limit for idle transactions alone.
var prepareSession = fmt.Sprintf("SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, wait_timeout = CAST(LEAST(@@session.wait_timeout, %.0f) AS UNSIGNED)",
	sqldb.IdleTransactionTimeout.Seconds())

func adviseOnConnecting(err error) (advice string, cause error) {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "name the server's certificate authority with ssl-ca= in the URL, and use a host that the certificate names or ssl-mode=VERIFY_CA", err
	}
	if errors.Is(err, mysql.ErrNoTLS) {
		return "turn TLS on there, or change ssl-mode= in the URL", err
	}
	// crypto/tls exports no type for a peer's alert, or for a version that it refuses.
	if strings.Contains(err.Error(), "tls: handshake failure") || strings.Contains(err.Error(), "protocol version") {
		return "let the server use TLS 1.2 or later, or change ssl-mode= in the URL", err
	}
	switch errorNumber(err) {
	case 1045, 1698, 1130, 1862, 3118, 4151:
		return "check the user and password in the URL", err
	case 1044:
		return "check the database in the URL, and the user's grants", err
	case 1049:
		return "create it, or correct the name in the URL", err
	case 3159:
		return "the server wants TLS: change ssl-mode= in the URL", err
	}
	if sqlerr.Of(err) == sqlerr.Final {
		return "check the parameters in the URL", err
	}
	return "", err
}

// errorNumber returns the number of the server's error, or 0 if err is no such error.
func errorNumber(err error) int {
	answer, _ := sqlerr.AnswerIn(err)
	return answer.MySQL
}

// baseSettings fix the text of values, let a result have all its rows, and leave no transaction open.
func baseSettings() []string {
	return []string{
		"time_zone = '+00:00'", "character_set_client = 'utf8mb4'", "character_set_results = 'utf8mb4'",
		"sql_select_limit = 18446744073709551615", "autocommit = 1",
	}
}

// setVariables keeps the owner's values in user variables meanwhile.
func setVariables(assignments ...string) sqldb.Session {
	var save, restore []string
	for _, assignment := range assignments {
		name, _, _ := strings.Cut(assignment, " = ")
		save, restore = append(save, "@reel_"+name+" = @@session."+name), append(restore, name+" = @reel_"+name)
	}
	return sqldb.Session{Enter: "SET " + strings.Join(append(save, assignments...), ", "), Leave: "SET " + strings.Join(restore, ", ")}
}
