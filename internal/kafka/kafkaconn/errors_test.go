package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/fault"
)

func TestErrorClasses(t *testing.T) {
	c := open(t, Options{URL: "kafka://127.0.0.1:1"}) // never dialed
	for want, causes := range map[string][]error{
		"retry": {
			context.DeadlineExceeded, io.EOF, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, &net.DNSError{},
			kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.CoordinatorLoadInProgress, kerr.KafkaStorageError,
			kerr.BrokerNotAvailable, kerr.ProducerFenced, kerr.InvalidTxnState, kerr.RebalanceInProgress,
			kgo.ErrRecordTimeout, errNothingSent(&cursor{}),
		},
		"reject": {kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord},
		"stop": {
			kerr.SaslAuthenticationFailed, kerr.TopicAuthorizationFailed, kerr.PolicyViolation, kerr.InvalidRequiredAcks,
			kerr.UnsupportedForMessageFormat, kerr.InvalidTransactionTimeout,
		},
		"unknown": {kerr.UnknownServerError, kerr.InvalidRequest, kerr.CorruptMessage, kerr.ErrorForCode(30000), errors.New("a new one")},
	} {
		for _, cause := range causes {
			err, got := c.Explain(t.Context(), "write", fmt.Errorf("partition t/0: %w", cause)), "retry"
			switch {
			case IsRefusedRecord(err):
				got = "reject"
			case reel.IsPermanent(err):
				got = "stop"
			case fault.IsUnknown(err):
				got = "unknown"
			}
			if got != want {
				t.Errorf("%v: the class is %s, want %s", cause, got, want)
			}
		}
	}
}
