package pipefile

import (
	"crypto/tls"
	"errors"
	"path/filepath"

	"github.com/reel/reel/internal/blame"
	"github.com/reel/reel/internal/pipefile/connector"
)

// TLS is the tls setting for a command that has no pipeline file. The paths
// name PEM files from the working directory, and may be empty.
func TLS(ca, cert, key string) (*tls.Config, error) {
	c, err := (&connector.TLS{CA: ca, Cert: cert, Key: key, On: true}).Config(&connector.Env{Path: filepath.Clean})
	if blamed, ok := errors.AsType[*blame.Error](err); ok {
		err = blamed.Err
	}
	return c, err
}
