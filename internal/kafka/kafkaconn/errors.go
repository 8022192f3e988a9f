package kafkaconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
)

// Ask runs request, which gets a context that ends when the broker has been
// silent for too long. It repeats the request while the broker answers "not
// yet", as it does during an election, and explains the error that remains.
//
// Where there are several brokers it also waits for one to take over from
// another, which with Kafka's defaults can take a quarter of a minute.
func (c *Client) Ask(ctx context.Context, doing string, request func(context.Context) error) error {
	return c.askWithin(ctx, c.roster.patience, doing, request)
}

func (c *Client) askWithin(ctx context.Context, patience time.Duration, doing string, request func(context.Context) error) error {
	several := c.roster.size() > 1
	if several {
		patience *= 2
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var err error
	for range Backoff.Tries(limited) {
		err = request(limited)
		lost := several && isDisconnected(err)
		if lost {
			// For some requests the client keeps a coordinator until it is no longer listed.
			c.ForceMetadataRefresh()
		}
		again := !reel.IsPermanent(err) && (kerr.IsRetriable(err) || lost)
		if !again {
			break
		}
	}
	return c.Explain(ctx, doing, err)
}

// Explain turns an error of the client into one line that says what to do, and
// gives it its class: an outage is left unmarked, what waiting cannot mend is
// [reel.Permanent], and all else is [reel.Unknown]. Doing completes "cannot …".
func (c *Client) Explain(ctx context.Context, doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case reel.IsPermanent(err):
		return err
	}
	advice, permanent := c.diagnose(err)
	message := fmt.Sprintf("%s: cannot %s: %s", c.name, doing, cmp.Or(advice, err.Error()))
	switch {
	case permanent:
		return reel.Permanent(explained{message: message, cause: err})
	case isOutage(err):
		return explained{message: message, cause: err}
	}
	return reel.Unknown(explained{message: message, cause: err})
}

// explained puts advice in the place of a cause's own words.
type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }

// A passing error is an outage that this package has found by itself.
type passing string

func (e passing) Error() string { return string(e) }

// isOutage reports whether waiting, or a new producer or membership, mends err.
func isOutage(err error) bool {
	return isTimeout(err) || isDisconnected(err) || errors.As(err, new(passing)) ||
		kerr.IsRetriable(err) && !errors.Is(err, kerr.CorruptMessage) ||
		IsAny(err, context.Canceled, kgo.ErrClientClosed, kgo.ErrRecordTimeout, kgo.ErrRecordRetries, kgo.ErrAborting,
			kerr.RebootstrapRequired, kerr.ReassignmentInProgress,
			kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
			kerr.OutOfOrderSequenceNumber, kerr.InvalidTxnState, kerr.ConcurrentTransactions, kerr.TransactionAbortable,
			kerr.TransactionCoordinatorFenced, kerr.OperationNotAttempted,
			kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.MemberIDRequired)
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout() || IsAny(err, context.DeadlineExceeded, os.ErrDeadlineExceeded)
}

// isDisconnected reports whether a request got no answer, as its broker has gone.
func isDisconnected(err error) bool {
	return err != nil && (errors.As(err, new(*net.OpError)) || errors.As(err, new(*net.DNSError)) ||
		IsAny(err, io.EOF, io.ErrUnexpectedEOF) || kgo.IsRetryableBrokerErr(err) || says(err, textUnlisted))
}

// These errors can be told only by their text. The client exports no type for the
// first three, and a broker sends the last with the code of a bad replication factor.
const (
	textUnlisted  = "unknown broker" // the cluster has dropped the broker
	textOldBroker = "broker is too old"
	textTLSAlert  = "tls alert"
	textFenced    = "currently fenced"
)

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func (c *Client) diagnose(err error) (advice string, permanent bool) {
	var network *net.OpError
	errors.As(err, &network)
	switch {
	case IsAny(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("the broker refused the login of user %q: check the user, the password, and that sasl: %s is the mechanism set up for that user", c.user, c.mechanism), true
	case IsAny(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("the broker does not offer sasl: %s; set sasl to a mechanism in its sasl.enabled.mechanisms", c.mechanism), true
	case IsAny(err, kerr.IllegalSaslState):
		return "this port takes no SASL login: remove sasl and the user, or use the broker's SASL port", true
	case IsAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Sprintf("access is denied (%v); grant the ACLs that docs/connectors/kafka.md lists", err), true
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Sprintf("the broker's certificate is not trusted (%v): give its CA in the tls setting, and use a host name that it lists", err), true
	case errors.As(err, new(tls.RecordHeaderError)):
		return "this port does not speak TLS: remove the tls setting, or use the broker's TLS port", true
	case network != nil && network.Op == "remote error":
		return fmt.Sprintf("the broker ended the TLS handshake (%v): give a client certificate that it trusts in the tls setting", network.Err), false
	case says(err, textTLSAlert):
		return "this port expects TLS: add the tls setting", true
	case network != nil && network.Op == "dial":
		return fmt.Sprintf("the broker is unreachable (%v): check that it runs, its host and port, and its advertised.listeners", network), false
	case IsAny(err, context.DeadlineExceeded, os.ErrDeadlineExceeded):
		return "the broker did not answer in time: check that it runs, and that the host and port are Kafka's", false
	case network != nil || IsAny(err, io.EOF, io.ErrUnexpectedEOF) || errors.As(err, new(*kgo.ErrFirstReadEOF)):
		return fmt.Sprintf("the broker closed the connection: if it is running, check that the settings tls (%s) and sasl (%s) suit this port", onOff(c.encrypted), onOff(c.mechanism != "")), false
	}
	return "", IsAny(err, kerr.InvalidReplicationFactor, kerr.InvalidPartitions, kerr.InvalidTopicException, kerr.InvalidConfig,
		kerr.PolicyViolation, kerr.UnsupportedVersion, kerr.UnsupportedCompressionType, kerr.InvalidTransactionTimeout,
		kerr.UnsupportedForMessageFormat, kerr.InvalidRequiredAcks, kerr.InvalidGroupID, kerr.InvalidReplicaAssignment)
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// IsAny reports whether err matches one of the targets.
func IsAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// A mendable is a failure, and the command that mends a pipeline after it.
type mendable struct {
	fact   error
	advice string
}

func (e mendable) Error() string { return e.fact.Error() + "; " + e.advice }
func (e mendable) Unwrap() error { return e.fact }

// WithoutPipeline takes out of an error the advice that applies only to pipelines.
func WithoutPipeline(err error) error {
	if e, ok := errors.AsType[mendable](err); ok {
		return reel.Permanent(e.fact)
	}
	return err
}

// Recreated is the error for a topic that is no longer the one that was read.
func Recreated(topic string) error {
	return mendable{
		fmt.Errorf("%w: topic %s was deleted or recreated, so the saved offsets no longer apply", reel.ErrChanged, topic),
		"`reel reset --to-earliest` reads the new topic from its start",
	}
}

// CheckHeld returns an error unless the log [start, end) reaches offset.
func CheckHeld(p Partition, offset, start, end int64) error {
	switch {
	case offset < start:
		return mendable{
			fmt.Errorf("%w: partition %s has lost offsets %d-%d (%d in all) to retention or deletion", reel.ErrRecordsGone, p, offset, start-1, start-offset),
			fmt.Sprintf("`reel rewind --skip-lost` accepts the loss and goes on from %d", start),
		}
	case offset > end:
		return truncated(p, offset, end)
	}
	return nil
}

func truncated(p Partition, offset, end int64) error {
	return reel.Permanent(mendable{
		fmt.Errorf("offset %d of partition %s lies beyond the log's end at %d: the broker has lost records or was restored", offset, p, end),
		"choose where to go on with `reel rewind`",
	})
}
