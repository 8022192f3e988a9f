package sparkconn

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
	"github.com/reel/reel/internal/watchdog"
)

const (
	service        = "/spark.connect.SparkConnectService/"
	connectTimeout = 10 * time.Second
	// courtesy bounds a call that only tidies up.
	courtesy = 3 * time.Second
)

var user = &wire.User{Id: "reel"}

// A link is one session on the server, and the connection to it. They are given up
// together, so that a new session never inherits a dead connection.
type link struct {
	owner     *Session
	transport *http.Transport
	base      string
	id        string

	life context.Context
	lose context.CancelCauseFunc

	// serverID goes with each request. A server that has restarted then refuses the
	// request, where it would else run it in a blank session.
	serverID *string
	version  string
	scripts  int // how many of the owner's have run

	refreshed sync.Map // the names of the views that Refresh has made
}

func newLink(s *Session) *link {
	l := &link{owner: s, id: uuid.NewString(), base: "http://" + s.host}
	l.life, l.lose = context.WithCancelCause(s.life)
	l.transport = &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
		TLSClientConfig: s.config.TLS.Clone(), Protocols: new(http.Protocols), DisableCompression: true,
		IdleConnTimeout: time.Minute,
	}
	if s.config.TLS == nil {
		l.transport.Protocols.SetUnencryptedHTTP2(true)
	} else {
		l.transport.Protocols.SetHTTP2(true)
		l.base = "https://" + s.host
	}
	return l
}

func (l *link) hangUp() { l.transport.CloseIdleConnections() }

// Do makes a link a [connect.HTTPClient]. It follows no redirect, so that the
// token goes to one host alone.
func (l *link) Do(request *http.Request) (*http.Response, error) {
	if token := l.owner.config.Token; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return l.transport.RoundTrip(request)
}

func method[Request, Response any](l *link, name string) *connect.Client[Request, Response] {
	return connect.NewClient[Request, Response](l, l.base+service+name, connect.WithGRPC(),
		connect.WithReadMaxBytes(limit.Piece), connect.WithAcceptCompression("gzip", nil, nil))
}

// send makes a bare call, with no watch on the server and no explanation of errors.
func send[Response, Request any](ctx context.Context, l *link, name string, request *Request) (*Response, error) {
	response, err := method[Request, Response](l, name).CallUnary(ctx, connect.NewRequest(request))
	if err != nil {
		return nil, err
	}
	return response.Msg, nil
}

// ask makes a call that has one response.
func ask[Response, Request any](ctx context.Context, l *link, name string, request *Request) (*Response, error) {
	watched, stop := l.watch(ctx)
	defer stop()
	response, err := send[Response](watched, l, name, request)
	if err != nil {
		return nil, l.explain(ctx, err, any(request).(proto.Message))
	}
	return response, nil
}

// watch returns a context that also ends when the link is lost. A job may rightly
// be silent for hours, so the server is asked from time to time whether it is there.
// HTTP/2 pings cannot do that: gRPC servers hang up on a client that sends many.
func (l *link) watch(ctx context.Context) (context.Context, func()) {
	ctx, stop := watchdog.Watchdog{Every: l.owner.quiet, Checks: 1, Probe: l.answers}.Watch(ctx, func() error {
		l.lose(fmt.Errorf("%s has not answered for %s", l.owner.Address(), l.owner.patience))
		return context.Cause(l.life)
	})
	detach := context.AfterFunc(l.life, stop)
	return ctx, func() {
		detach()
		stop()
	}
}

func (l *link) answers(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Not a deadline, which the server would be told and could report first.
	defer time.AfterFunc(l.owner.patience, cancel).Stop()
	_, _ = send[wire.Empty](ctx, l, "AnalyzePlan", l.versionRequest()) // an error is an answer too
	return ctx.Err() == nil
}

func (l *link) versionRequest() *wire.AnalyzeRequest {
	return &wire.AnalyzeRequest{Session: l.id, User: user, Version: &wire.Empty{}}
}

// greet makes the server open the session.
func (l *link) greet(ctx context.Context) error {
	response, err := ask[wire.AnalyzeResponse](ctx, l, "AnalyzePlan", l.versionRequest())
	if err != nil {
		return err
	}
	if response.ServerSession == nil {
		return reel.Permanentf("%s runs Spark %s: reel needs Spark 4 or later", l.owner.Address(), response.GetVersion().GetText())
	}
	l.serverID, l.version = response.ServerSession, response.GetVersion().GetText()
	return nil
}

func (l *link) configure(ctx context.Context, conf map[string]string) error {
	set := &wire.ConfigRequest_Set{}
	for key, value := range conf {
		set.Pairs = append(set.Pairs, &wire.ConfigRequest_Pair{Key: key, Value: &value})
	}
	_, err := ask[wire.Empty](ctx, l, "Config", &wire.ConfigRequest{
		Session: l.id, ServerSession: l.serverID, User: user, Operation: &wire.ConfigRequest_Operation{Set: set},
	})
	return err
}

// execute runs a plan and hands each response to take, whose error it returns as
// it is. A plan that is left before its end is interrupted.
func (l *link) execute(ctx context.Context, plan *wire.Plan, take func(*wire.ExecuteResponse) error) error {
	request := &wire.ExecuteRequest{
		Session: l.id, ServerSession: l.serverID, User: user, Client: "reel",
		Operation: uuid.NewString(), Plan: plan,
	}
	watched, stop := l.watch(ctx)
	defer stop()
	stream, err := method[wire.ExecuteRequest, wire.ExecuteResponse](l, "ExecutePlan").CallServerStream(watched, connect.NewRequest(request))
	if err == nil {
		defer func() {
			stop() // or closing would read on
			stream.Close()
		}()
		for stream.Receive() {
			if take == nil {
				continue
			}
			if err := take(stream.Msg()); err != nil {
				l.interrupt(ctx, request.Operation)
				return err
			}
		}
		if err = stream.Err(); err == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		l.interrupt(ctx, request.Operation)
	}
	return l.explain(ctx, err, request)
}

func (l *link) interrupt(ctx context.Context, operation string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), courtesy)
	defer cancel()
	// If this fails, the operation ends with its session.
	_, _ = send[wire.Empty](ctx, l, "Interrupt", &wire.InterruptRequest{
		Session: l.id, User: user, By: wire.InterruptRequest_OPERATION, Operation: operation,
	})
}

func (l *link) release(ctx context.Context, session string) {
	ctx, cancel := context.WithTimeout(ctx, courtesy)
	defer cancel()
	// If this fails, the server drops the session once it has been idle for long.
	_, _ = send[wire.Empty](ctx, l, "ReleaseSession", &wire.ReleaseRequest{Session: session, User: user})
}
