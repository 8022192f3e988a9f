// Package address reads the URLs that name servers, without ever repeating a
// password in an error.
package address

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// ErrMalformed is returned for every URL that cannot be read. It quotes no part
// of the URL, since any part of a broken one may be the password.
var ErrMalformed = errors.New("the URL is malformed: write it as scheme://user:password@host:port/name, " +
	"and percent-encode special characters in the password (@ as %40, / as %2F, # as %23, ? as %3F, % as %25)")

// Parse reads a URL that has a host. A password with a raw /, ? or # can parse
// as a host and path, which would then be shown; the @ left over gives it away.
func Parse(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Scheme == "" || u.Opaque != "" || strings.Contains(raw, "#") ||
		strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, ErrMalformed
	}
	return u, nil
}

// Show returns the URL without its password and its parameters, which can hold
// secrets too.
func Show(u *url.URL) string {
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	if u.User != nil {
		shown.User = url.User(u.User.Username())
	}
	return shown.String()
}

// IsLoopback reports whether a host, without its port, is this machine by its name alone.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Exposure is the error for a secret that would cross a network unencrypted.
func Exposure(secret, host string) error {
	return fmt.Errorf("%s would go to %s in clear: set tls: true, or write tls: false to allow that", secret, host)
}
