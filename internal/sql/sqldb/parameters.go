package sqldb

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// aboutSecurity matches what other clients call their settings for TLS and for
// logging in. A name with a dot is an application's own variable.
var aboutSecurity = regexp.MustCompile(`(?i)^(?:encrypt|gss|pass|pwd|[\w-]*(?:ssl|tls|cert|cipher|trust|verify|keystore|publickey|secret|token))[\w-]*$`)

// CheckVariables refuses those of a URL's parameters that the driver would send as
// session variables, and that were meant to secure the connection. The server would
// refuse them too, but only after a login without that protection.
func CheckVariables(variables map[string]string, known string) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if aboutSecurity.MatchString(name) {
			return fmt.Errorf("reel does not know %s, and will not connect without what it asks for: use %s", name, known)
		}
	}
	return nil
}
