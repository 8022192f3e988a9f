package sparkconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// An Error is a failure that Spark reported.
type Error struct {
	// Class, such as TABLE_OR_VIEW_NOT_FOUND, and SQLState may be empty.
	Class, SQLState string
	// Message is one line, with the position in the SQL if Spark gave one.
	Message string
}

func (e *Error) Error() string { return "Spark: " + e.Message }

// explain words and classes the error of a call, and gives up the link if it is lost.
func (l *link) explain(ctx context.Context, err error, request proto.Message) error {
	if ctx.Err() != nil {
		return ctx.Err()
	} else if l.life.Err() != nil {
		return context.Cause(l.life)
	}
	status, ok := errors.AsType[*connect.Error](err)
	if !ok {
		status = connect.NewError(connect.CodeUnknown, err)
	}
	info := errorInfo(status)
	if info == nil {
		err = l.unreached(status)
		if !reel.IsPermanent(err) {
			l.lose(err)
		}
		return err
	}
	failure := &Error{Class: info.Metadata["errorClass"], SQLState: info.Metadata["sqlState"]}
	if strings.HasPrefix(failure.Class, "INVALID_HANDLE.SESSION_") {
		err = fmt.Errorf("%s has lost the session: the server restarted, or the session was idle for too long", l.owner.Address())
		l.lose(err)
		return err
	}
	chain := l.causes(ctx, status, info)
	failure.Message = chain.summary(&l.owner.secrets)
	if advice := chain.missingPackage(request, l.version); advice != "" {
		failure.Message = strings.TrimSuffix(failure.Message, ".") + ": " + advice
	} else if chain.isOutage(failure.SQLState) {
		return failure
	} else if !chain.permanent(failure.SQLState) {
		return reel.Unknown(failure)
	}
	return reel.Permanent(failure)
}

// errorInfo is nil unless the status comes from an exception in Spark.
func errorInfo(status *connect.Error) *wire.ErrorInfo {
	for _, detail := range status.Details() {
		if info := new(wire.ErrorInfo); detail.Type() == "google.rpc.ErrorInfo" && proto.Unmarshal(detail.Bytes(), info) == nil {
			return info
		}
	}
	return nil
}

// causes fetches the whole exception, of which a status has only the start. Spark
// cannot give it if a cause has no message, as when a database hangs up. The outer
// exception's class would then mislead, so it is left out and the SQL state decides.
func (l *link) causes(ctx context.Context, status *connect.Error, info *wire.ErrorInfo) exceptions {
	if id := info.Metadata["errorId"]; id != "" {
		ctx, cancel := context.WithTimeout(ctx, l.owner.patience)
		defer cancel()
		response, err := send[wire.CausesResponse](ctx, l, "FetchErrorDetails", &wire.CausesRequest{Session: l.id, User: user, Error: id})
		if err == nil && len(response.Exceptions) > 0 {
			return response.Exceptions
		}
	}
	message := status.Message()
	if strings.HasSuffix(message, "...") { // perhaps in the middle of a secret
		message = message[:strings.LastIndexAny(message, " \n")+1] + "..."
	}
	return exceptions{{Message: message}}
}

// unreached explains a failure of the connection or of gRPC.
func (l *link) unreached(status *connect.Error) error {
	server, text := l.owner.Address(), oneLine(l.owner.secrets.hide(status.Message()))
	alert, _ := errors.AsType[*net.OpError](status)
	switch code := status.Code(); {
	case errors.As(status, new(*tls.CertificateVerificationError)):
		return reel.Permanentf("%s: %s: name the authority that signed the certificate in tls.ca, and use a host name that it lists", server, text)
	case errors.As(status, new(tls.RecordHeaderError)):
		return reel.Permanentf("%s does not speak TLS: remove the setting tls, or check the port", server)
	case alert != nil && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate"): // crypto/tls exports no type for alerts
		return reel.Permanentf("%s: %s: set tls.cert and tls.key to a certificate that the server accepts", server, text)
	case code == connect.CodeUnauthenticated || code == connect.CodePermissionDenied:
		return reel.Permanentf("%s refused access (%s): check the setting token", server, text)
	case code == connect.CodeUnimplemented:
		return reel.Permanentf("%s is not a Spark Connect server (%s): check the port, which is usually 15002", server, text)
	case code == connect.CodeResourceExhausted && !connect.IsWireError(status) && strings.Contains(text, "larger than"):
		return reel.Permanentf("%s sent a batch of rows over the limit of %d MiB: leave out or shorten the largest columns", server, limit.Piece>>20)
	case connect.IsWireError(status) && slices.Contains([]connect.Code{connect.CodeUnknown, connect.CodeInternal, connect.CodeInvalidArgument,
		connect.CodeNotFound, connect.CodeFailedPrecondition, connect.CodeOutOfRange, connect.CodeDataLoss}, code):
		return reel.Unknown(fmt.Errorf("%s: %s", server, text))
	case l.version != "" || connect.IsWireError(status) || alert != nil && alert.Op == "dial":
		return fmt.Errorf("%s: %s", server, text)
	}
	return fmt.Errorf("%s did not answer as Spark Connect (%s): check the setting tls, and that the port is the Connect server's and not the master's", server, text)
}

var syntaxExcerpt = lazyPattern(` at or near '.*'`)

// withoutExcerpt takes the quoted word out of a syntax error. In a statement that
// cannot be parsed, there is no telling which words are secret.
func withoutExcerpt(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Class == "PARSE_SYNTAX_ERROR" {
		failure.Message = syntaxExcerpt().ReplaceAllString(failure.Message, "")
	}
	return err
}

// firstLine matches a position in a statement's own first line, and none in a view's.
var firstLine = lazyPattern(`(VIEW \S+ \()?(line 1,? pos(?:ition)? )(\d+)`)

// Unindent corrects the position in an error from Spark, for a statement that has
// so many characters before the user's own text. An error that has been put into
// words, as one of the setup has, stays as it is.
func Unindent(err error, by int) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Message = firstLine().ReplaceAllStringFunc(failure.Message, func(position string) string {
			parts := firstLine().FindStringSubmatch(position)
			if at, _ := strconv.Atoi(parts[3]); parts[1] == "" && at >= by {
				return parts[2] + strconv.Itoa(at-by)
			}
			return position
		})
	}
	return err
}
