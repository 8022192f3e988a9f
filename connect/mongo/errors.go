package mongo

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/reel/reel"
)

// The server's error codes.
const (
	codeUnauthorized         = 13
	codeAuthenticationFailed = 18
	codeMechanismUnavailable = 334
	codeAtlas                = 8000 // what Atlas's proxy gives for every refusal of its own
)

// badQuery names the refusals of a filter or a view. Those without a name of their own start with Location.
var badQuery = []string{"BadValue", "FailedToParse", "TypeMismatch", "InvalidNamespace", "InvalidPipelineOperator", "ConversionFailure",
	"IndexNotFound", "NoQueryExecutionPlans", "QueryExceededMemoryLimitNoDiskUseAllowed", "QueryFeatureNotAllowed", "BSONObjectTooLarge", "JSInterpreterFailure"}

// passing names the refusals of a server that is stopping, starting, changing its
// role, out of reach of others or short of room, and of a query that was killed.
var passing = []string{"HostUnreachable", "HostNotFound", "NetworkTimeout", "SocketException", "ShutdownInProgress", "InterruptedAtShutdown",
	"PrimarySteppedDown", "NotWritablePrimary", "NotPrimaryNoSecondaryOk", "NotPrimaryOrSecondary", "InterruptedDueToReplStateChange",
	"NotYetInitialized", "ReadConcernMajorityNotAvailableYet", "FailedToSatisfyReadPreference", "StaleConfig", "KeyNotFound",
	"ExceededTimeLimit", "MaxTimeMSExpired", "NetworkInterfaceExceededTimeLimit", "LockTimeout", "LockBusy", "TemporarilyUnavailable",
	"IngressRequestRateLimitExceeded", "OutOfDiskSpace", "Interrupted", "CursorNotFound", "CursorKilled", "QueryPlanKilled"}

// Atlas's proxy tells its refusals apart by their words alone.
var (
	atlasDenial = regexp.MustCompile(`(?i)not allowed to do action|not authorized|unauthorized`)
	atlasLogin  = regexp.MustCompile(`(?i)bad auth|authentication fail`)
)

// refusalOf returns the server's answer, which is zero if err is not one.
func refusalOf(err error) mongo.CommandError {
	if refusal, ok := errors.AsType[mongo.CommandError](err); ok {
		return refusal
	}
	handshake, _ := errors.AsType[driver.Error](err)
	return mongo.CommandError{Code: handshake.Code, Name: handshake.Name, Message: handshake.Message}
}

// codeOf gives for a refusal by Atlas the code that a server would.
func codeOf(err error) int32 {
	switch refusal := refusalOf(err); {
	case refusal.Code != codeAtlas:
		return refusal.Code
	case atlasDenial.MatchString(refusal.Message):
		return codeUnauthorized
	case atlasLogin.MatchString(refusal.Message):
		return codeAuthenticationFailed
	}
	return codeAtlas
}

func isOutage(err error) bool {
	var pooled driver.RetryablePoolError
	return mongo.IsNetworkError(err) || mongo.IsTimeout(err) || errors.Is(err, errNotPrimary) || slices.Contains(passing, refusalOf(err).Name) ||
		errors.As(err, &pooled) && pooled.Retryable() || refusalOf(err).Code == 0 && errors.As(err, new(topology.ConnectionError))
}

// explain gives an error its class, and says what mends it.
func (c *collection) explain(err error) error {
	if err == nil || reel.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		return explainSelection(selection)
	}
	switch refusal, code := refusalOf(err), codeOf(err); {
	case code == codeAuthenticationFailed, code == codeMechanismUnavailable:
		return reel.Permanentf("MongoDB refused the login (%s): check the user and password in the URL, and that authSource= names the user's database, which is often admin", refusal.Message)
	case code == codeUnauthorized && refusal.Code == codeAtlas:
		return reel.Permanentf("not authorized to read %s (%s): in Atlas, give the user the role read on database %q", c, refusal.Message, c.documents.Database().Name())
	case code == codeUnauthorized:
		return reel.Permanentf("not authorized to read %s: put a user in the URL, and run db.grantRolesToUser(USER, [{role: \"read\", db: %q}])", c, c.documents.Database().Name())
	case slices.Contains(badQuery, refusal.Name), strings.HasPrefix(refusal.Name, "Location"):
		return reel.Permanentf("MongoDB refuses to read %s: %w; check filter and cursor", c, err)
	case isOutage(err):
		return err
	}
	return reel.Unknown(err)
}

// explainSelection finds the cause in the driver's account of all the servers.
func explainSelection(err topology.ServerSelectionError) error {
	var causes []string
	for _, server := range err.Desc.Servers {
		if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](server.LastError); ok {
			return reel.Permanentf("MongoDB at %s: %w; name the server's certificate authority with tlsCAFile= in the URL", server.Addr, untrusted)
		} else if reel.IsPermanent(server.LastError) {
			return server.LastError
		} else if server.LastError != nil {
			causes = append(causes, fmt.Sprintf("%s: %v", server.Addr, server.LastError))
		} else {
			causes = append(causes, fmt.Sprintf("%s is %s", server.Addr, server.Kind))
		}
	}
	return fmt.Errorf("no MongoDB primary answers (%s): check the hosts, tls= and replicaSet= in the URL", strings.Join(causes, "; "))
}
