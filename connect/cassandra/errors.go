package cassandra

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
)

// lostLink matches the driver's words for a connection that failed, most of which it passes on only as text.
var lostLink = regexp.MustCompile(`(?i)time(d )?out|no response|connection|no hosts|no streams|EOF|broken pipe|unreachable|heartbeat|closed`)

// explain gives an error its class, and says what to do about it.
func explain(err error) error {
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return reel.Permanentf("%w; name the authority that signed the server's certificate in tls.ca, and a host that is on it in the URL", err)
	} else if errors.As(err, new(tls.RecordHeaderError)) {
		return reel.Permanentf("%w; the server does not use TLS on this port", err)
	}
	var refusal gocql.RequestError
	switch answered := errors.As(err, &refusal); {
	case !answered && !lostLink.MatchString(err.Error()):
		return reel.Unknown(err)
	case !answered, strings.HasPrefix(refusal.Message(), "Unable to perform auth"): // a server that cannot read its own roles
		return err
	}
	switch refusal.Code() {
	case gocql.ErrCodeCredentials:
		return reel.Permanentf("%w; check the user and the password in the URL", err)
	case gocql.ErrCodeUnauthorized:
		return reel.Permanentf("%w; GRANT SELECT on the table to this user", err)
	case gocql.ErrCodeSyntax, gocql.ErrCodeInvalid, gocql.ErrCodeConfig:
		return reel.Permanent(err)
	case gocql.ErrCodeUnavailable:
		return fmt.Errorf("%w; too few replicas are up (the setting consistency can ask for fewer)", err)
	case gocql.ErrCodeReadFailure:
		return reel.Unknown(fmt.Errorf("%w; the server's log says why, and too many tombstones are the usual cause", err))
	case gocql.ErrCodeOverloaded, gocql.ErrCodeBootstrapping, gocql.ErrCodeReadTimeout:
		return err
	}
	return reel.Unknown(err)
}
