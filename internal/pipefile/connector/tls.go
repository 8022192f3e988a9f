package connector

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strconv"

	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/pipefile/config"
)

// Encryption is the tls setting, for a struct of settings to embed.
type Encryption struct {
	TLS TLS `yaml:"tls" revision:"-" doc:"true encrypts the connection, as does any setting under it. Unless you write false, a secret goes in clear only to loopback, and with sasl: plain not at all."`
}

// TLS is true, false, or a group that names PEM files. Any group turns
// encryption on, even one whose paths came out empty.
type TLS struct {
	CA   string `yaml:"ca" default:"the system's" doc:"A PEM file of the authorities to trust."`
	Cert string `yaml:"cert" doc:"A PEM file with the client's certificate."`
	Key  string `yaml:"key" doc:"A PEM file with that certificate's key."`

	// Both are false if the setting is left out.
	On, Off bool
}

// UnmarshalText reads true or false.
func (s *TLS) UnmarshalText(text []byte) (err error) {
	if s.On, err = strconv.ParseBool(string(text)); err != nil {
		return errors.New("must be true, false, or the PEM files {ca: PATH, cert: PATH, key: PATH}")
	}
	s.Off = !s.On
	return nil
}

// Schema describes what UnmarshalText takes.
func (*TLS) Schema() config.Schema { return config.SwitchSchema() }

// Config reads the files. It returns nil if encryption is not on.
func (s *TLS) Config(env *Env) (*tls.Config, error) {
	if !s.On {
		return nil, nil
	}
	if (s.Cert == "") != (s.Key == "") {
		return nil, blame.Setting("tls", "a client certificate needs both tls.cert and tls.key")
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		pem, err := s.ReadCA(env)
		if err != nil {
			return nil, err
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, blame.Setting("tls", "the file that tls.ca names holds no PEM certificate")
		}
	}
	if s.Cert != "" {
		pair, err := tls.LoadX509KeyPair(env.Path(s.Cert), env.Path(s.Key))
		if err != nil {
			return nil, blame.Setting("tls", "cannot read the PEM files that tls.cert and tls.key name: %w", blame.WithoutPath(err))
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

// ReadCA returns the text of the file that tls.ca names.
func (s *TLS) ReadCA(env *Env) ([]byte, error) {
	text, err := os.ReadFile(env.Path(s.CA))
	if err != nil {
		return nil, blame.Setting("tls", "cannot read the file that tls.ca names: %w", blame.WithoutPath(err))
	}
	return text, nil
}
