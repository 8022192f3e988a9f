package address

import (
	"fmt"
	"net/netip"
	"strings"
)

// IsLoopback reports whether a host, without its port, is this machine by its name alone.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Exposure is the error for a secret that would cross a network unencrypted.
func Exposure(secret, host string) error {
	return fmt.Errorf("%s would go to %s in clear: set tls: true, or write tls: false to allow that", secret, host)
}
