package sparkconn

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

type responses = connect.ServerStream[wire.ExecuteResponse]

// A mock is a Connect server that notes what it is asked.
type mock struct {
	*httptest.Server
	token string
	// run answers the statement or query with that text.
	run func(ctx context.Context, text string, out *responses) error
	// causes are those of any error that has an ID.
	causes exceptions

	mu       sync.Mutex
	restarts int
	sessions []string
	events   []string
}

// note records an event, with the number of its session.
func (m *mock) note(session, event string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.sessions, session) {
		m.sessions = append(m.sessions, session)
	}
	m.events = append(m.events, fmt.Sprint(slices.Index(m.sessions, session)+1, " ", event))
}

func (m *mock) history() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.events, ", ")
}

func (m *mock) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.restarts++
}

func (m *mock) serverID() *string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return new(fmt.Sprint(m.restarts))
}

func handle[Request, Response any](mux *http.ServeMux, name string, answer func(*Request) *Response) {
	mux.Handle(service+name, connect.NewUnaryHandlerSimple(service+name, func(_ context.Context, r *Request) (*Response, error) {
		return answer(r), nil
	}))
}

func (m *mock) execute(ctx context.Context, r *wire.ExecuteRequest, out *responses) error {
	if r.GetServerSession() != *m.serverID() {
		return thrown("changed", "errorClass", "INVALID_HANDLE.SESSION_CHANGED")
	}
	text := r.Plan.GetQuery().GetQuery().GetText() + r.Plan.GetCommand().GetStatement().GetInput().GetQuery().GetText()
	m.note(r.Session, text)
	if m.run == nil {
		return nil
	}
	return m.run(ctx, text, out)
}

// build makes the server, which is then started with or without TLS.
func (m *mock) build(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle(service+"ExecutePlan", connect.NewServerStreamHandlerSimple(service+"ExecutePlan", m.execute))
	handle(mux, "AnalyzePlan", func(*wire.AnalyzeRequest) *wire.AnalyzeResponse {
		return &wire.AnalyzeResponse{ServerSession: m.serverID(), Version: &wire.AnalyzeResponse_Version{Text: "4.9.1"}}
	})
	handle(mux, "Config", func(*wire.ConfigRequest) *wire.Empty { return &wire.Empty{} })
	handle(mux, "FetchErrorDetails", func(*wire.CausesRequest) *wire.CausesResponse {
		return &wire.CausesResponse{Exceptions: m.causes}
	})
	handle(mux, "Interrupt", func(r *wire.InterruptRequest) *wire.Empty {
		m.note(r.Session, "interrupt")
		return &wire.Empty{}
	})
	handle(mux, "ReleaseSession", func(r *wire.ReleaseRequest) *wire.Empty {
		m.note(r.Session, "release")
		return &wire.Empty{}
	})
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); m.token != "" && given != "Bearer "+m.token {
			_ = connect.NewErrorWriter().Write(w, r, connect.NewError(connect.CodeUnauthenticated, fmt.Errorf("invalid: %s", given)))
			return
		}
		mux.ServeHTTP(w, r)
	}))
	m.EnableHTTP2 = true
	m.Config.ErrorLog = log.New(io.Discard, "", 0)
	m.Config.Protocols = new(http.Protocols)
	m.Config.Protocols.SetHTTP2(true)
	m.Config.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(m.Close)
}

func (m *mock) url() string { return "spark://" + m.Listener.Addr().String() }

// start runs the server without TLS, and returns its URL.
func (m *mock) start(t *testing.T) string {
	m.build(t)
	m.Start()
	return m.url()
}

// thrown is how Spark reports an exception. The metadata are names and values in turn.
func thrown(message string, metadata ...string) error {
	info := &wire.ErrorInfo{Metadata: map[string]string{}}
	for pair := range slices.Chunk(metadata, 2) {
		info.Metadata[pair[0]] = pair[1]
	}
	encoded, _ := proto.Marshal(info)
	detail, _ := connect.NewErrorDetail(&anypb.Any{TypeUrl: "type.googleapis.com/google.rpc.ErrorInfo", Value: encoded})
	status := connect.NewError(connect.CodeInternal, fmt.Errorf("%s", message))
	status.AddDetail(detail)
	return status
}

func open(t testing.TB, c Config) *Session {
	t.Helper()
	s, err := Open(c)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

const permanent, retried = true, false

func fails(t testing.TB, err error, lasting bool, parts ...string) {
	t.Helper()
	if err == nil || reel.IsPermanent(err) != lasting {
		t.Fatalf("got %v, want an error whose being permanent is %v", err, lasting)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter") {
		t.Errorf("%q has several lines, or a secret", err)
	}
}

// batchOf encodes rows that are given in Arrow's own JSON.
func batchOf(t testing.TB, rows string, fields ...arrow.Field) *wire.ExecuteResponse_Batch {
	t.Helper()
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	must(t, err)
	var encoded bytes.Buffer
	writer := ipc.NewWriter(&encoded, ipc.WithSchema(record.Schema()))
	must(t, writer.Write(record))
	must(t, writer.Close())
	return &wire.ExecuteResponse_Batch{Rows: record.NumRows(), Arrow: encoded.Bytes()}
}

// jsonLines runs a query, and returns its rows with a line break between them.
func jsonLines(ctx context.Context, s *Session, r Relation) (string, error) {
	var lines []string
	err := s.Query(ctx, r, func(row *Row) error {
		line, err := row.AppendObject(nil)
		lines = append(lines, string(line))
		return err
	})
	return strings.Join(lines, "\n"), err
}

// exec runs a statement as one of the setup is run.
func (s *Session) exec(ctx context.Context, statement string) error {
	r := SQL(statement)
	return s.execute(ctx, r, statementPlan(r), nil)
}
