package pipefile

import (
	"crypto/tls"
	"path/filepath"
)

// TLS is the tls setting for a command that has no pipeline file. The paths
// name PEM files from the working directory, and may be empty.
func TLS(ca, cert, key string) (*tls.Config, error) {
	return (&tlsSettings{CA: ca, Cert: cert, Key: key, on: true}).config(&File{path: filepath.Clean})
}
