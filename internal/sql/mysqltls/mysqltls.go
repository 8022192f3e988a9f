// Package mysqltls reads what the parameters of a MySQL URL say about TLS, with
// the meanings that the mysql client gives its options.
package mysqltls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/reel/reel/internal/blame"
)

// A Mode is a value of ssl-mode.
type Mode string

// The modes, each stricter than the one before.
const (
	Disabled       Mode = "DISABLED"
	Preferred      Mode = "PREFERRED"
	Required       Mode = "REQUIRED"
	VerifyCA       Mode = "VERIFY_CA"
	VerifyIdentity Mode = "VERIFY_IDENTITY"
)

var (
	// sslModes has MySQL's spellings, libpq's, and those of MariaDB's Java driver.
	sslModes = map[string]Mode{
		"disabled": Disabled, "disable": Disabled, "preferred": Preferred, "prefer": Preferred,
		"required": Required, "require": Required, "trust": Required,
		"verifyca": VerifyCA, "verifyidentity": VerifyIdentity, "verifyfull": VerifyIdentity,
	}
	// driverModes has the values of the Go driver's tls.
	driverModes = map[string]Mode{"false": Disabled, "0": Disabled, "preferred": Preferred, "skipverify": Required, "true": VerifyIdentity, "1": VerifyIdentity}
)

// plain drops what spellings differ in.
func plain(word string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(word))
}

// Settings say how to secure a connection.
type Settings struct {
	// Mode is empty if tls names a configuration that was registered with the driver.
	Mode Mode
	// CA, Cert and Key name PEM files.
	CA, Cert, Key string
}

// Take removes the settings from parameters and returns them. Its errors quote no value.
func Take(parameters url.Values) (Settings, error) {
	var s Settings
	var mode string
	targets := map[string]*string{"sslmode": &mode, "sslca": &s.CA, "sslrootcert": &s.CA, "sslcert": &s.Cert, "sslkey": &s.Key}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		target := targets[plain(name)]
		if target == nil && name != "tls" {
			continue
		}
		if len(parameters[name]) > 1 || parameters.Get(name) == "" || target != nil && *target != "" {
			return s, fmt.Errorf("%s is empty or set twice: give it one value", name)
		}
		if target != nil {
			*target = parameters.Get(name)
			parameters.Del(name)
		}
	}
	hasFiles := s != Settings{}
	switch {
	case parameters.Has("tls") && mode != "":
		return s, errors.New("tls and ssl-mode are both set: keep one")
	case parameters.Has("allowFallbackToPlaintext") && !parameters.Has("tls"):
		return s, errors.New("allowFallbackToPlaintext goes only with tls: use ssl-mode=PREFERRED")
	case parameters.Has("tls"):
		if s.Mode = driverModes[plain(parameters.Get("tls"))]; s.Mode == "" && !hasFiles {
			return s, nil
		}
		parameters.Del("tls")
	case mode != "":
		s.Mode = sslModes[plain(mode)]
	case hasFiles:
		s.Mode = Required
	default:
		s.Mode = Preferred
	}
	switch {
	case s.Mode == "":
		return s, errors.New("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	case hasFiles && s.Mode == Disabled, s.CA != "" && s.Mode == Preferred:
		return s, fmt.Errorf("a certificate is named, which ssl-mode=%s would not use: remove one", s.Mode)
	case (s.Cert == "") != (s.Key == ""):
		return s, errors.New("ssl-cert and ssl-key go together: give both")
	case s.CA != "" && s.Mode == Required:
		s.Mode = VerifyCA
	}
	return s, nil
}

// Config reads the files and returns the configuration for host, or nil if the
// mode is Disabled or empty.
func (s Settings) Config(host string) (*tls.Config, error) {
	if s.Mode == Disabled || s.Mode == "" {
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: s.Mode != VerifyIdentity}
	if s.CA != "" {
		authorities, err := os.ReadFile(s.CA)
		if err != nil {
			return nil, fmt.Errorf("ssl-ca cannot be read: %w", blame.WithoutPath(err))
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("ssl-ca holds no certificate in PEM")
		}
	}
	if s.Cert != "" {
		pair, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("ssl-cert and ssl-key cannot be read: %w", blame.WithoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if s.Mode == VerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	if s.Mode == Preferred { // plain text would do, so all that an old server offers will
		config.MinVersion = tls.VersionTLS10
		for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	return config, nil
}

// verifyChain checks who signed the server's certificate, but not whom it names.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
