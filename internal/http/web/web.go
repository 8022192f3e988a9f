// Package web is the page behind --http: its files, and the JSON routes that they
// call. All of them lie under /_page/ and are private to the page. It reads the
// ledger, and leaves all that needs a source or a sink to the commands' own code.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
)

//go:embed index.html static
var files embed.FS

// A Pipeline is what the page shows. Its methods may be called at the same time.
type Pipeline interface {
	Name() string
	Ledger(context.Context) (*reel.Ledger, error)
	// Failure returns the error that has ended its run in this process, if one has.
	Failure() error
	// Reading reads the pulse of its run in this process. It is zero if there is none.
	Reading() pulse.Reading
	// Outdated reports whether its run in this process has an older pipeline file than there is now.
	Outdated() bool
	// Lag asks the source, which may be slow.
	Lag(context.Context) Lag
	// Replay prints a step's records as `reel replay` does.
	Replay(ctx context.Context, step int64, raw bool, out io.Writer) error
	// Plan changes nothing.
	Plan(context.Context, Change) (Plan, error)
}

// Options are a page's settings.
type Options struct {
	AllowChanges bool
	// Explain words an error for the page, without secrets.
	Explain func(error) string
}

// A Page shows pipelines of different names until it is closed.
type Page struct {
	Options
	pipelines []*shown

	// Work that outlives its request runs under ctx.
	ctx     context.Context
	cancel  context.CancelFunc
	closing sync.Mutex
	working sync.WaitGroup
}

// A shown is a pipeline, with what the page remembers of it.
type shown struct {
	Pipeline
	// firstTime is that of its oldest step. Pruning moves it on, which harms nothing.
	firstTime atomic.Pointer[time.Time]
	lag       lagCache
	changes   changeDesk
	// replaying admits one replay at a time, as each holds a whole step in memory.
	replaying chan struct{}
}

// New returns a page of the pipelines.
func New(pipelines []Pipeline, o Options) *Page {
	p := &Page{Options: o}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for _, pipeline := range pipelines {
		p.pipelines = append(p.pipelines, &shown{Pipeline: pipeline, replaying: make(chan struct{}, 1)})
	}
	return p
}

// Mount adds the page's routes. What can run a user's program or change something
// is a POST, for which a browser always names its origin.
func (p *Page) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "index.html") })
	mux.Handle("GET /_page/static/{file}", http.StripPrefix("/_page", http.FileServerFS(files)))
	mux.HandleFunc("GET /_page/overview", func(w http.ResponseWriter, r *http.Request) { reply(w, http.StatusOK, p.overview(r.Context())) })
	mux.Handle("GET /_page/timeline", p.route(timeline))
	mux.Handle("GET /_page/behind", p.route(behindSince))
	mux.Handle("GET /_page/steps", p.route(listSteps))
	mux.Handle("GET /_page/rejects", p.route(listRejects))
	mux.Handle("POST /_page/records", p.route(listRecords))
	mux.Handle("POST /_page/plan", p.route(p.plan))
	mux.Handle("POST /_page/apply", p.route(p.apply))
}

// Close interrupts a change that is under way, and waits for it.
func (p *Page) Close() {
	p.closing.Lock()
	p.cancel()
	p.closing.Unlock()
	p.working.Wait()
}

func (p *Page) inBackground(work func(context.Context)) {
	p.closing.Lock()
	defer p.closing.Unlock()
	if p.ctx.Err() == nil {
		p.working.Go(func() { work(p.ctx) })
	}
}

// longestAnswer bounds a request, which may wait for a source, a transform or Spark.
const longestAnswer = 2 * time.Minute

// A statusError is a fault of the request. Any other error is the pipeline's answer to a sound one.
type statusError struct {
	status int
	error
}

func badRequest(format string, args ...any) error {
	return statusError{http.StatusBadRequest, fmt.Errorf(format, args...)}
}

// route answers with what answer says of the pipeline that the request names.
func (p *Page) route(answer func(*http.Request, *shown) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), longestAnswer)
		defer cancel()
		var body any
		var err error = statusError{http.StatusNotFound, errors.New("this reel has no such pipeline: load the page again")}
		if i := slices.IndexFunc(p.pipelines, func(s *shown) bool { return s.Name() == r.FormValue("pipeline") }); i >= 0 {
			body, err = answer(r.WithContext(ctx), p.pipelines[i])
		}
		if err == nil {
			reply(w, http.StatusOK, body)
			return
		}
		status := http.StatusConflict
		if fault, ok := errors.AsType[statusError](err); ok {
			status = fault.status
		}
		reply(w, status, map[string]string{"error": p.Explain(err)})
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the browser has gone
}

// readNumbers reads parameters that are counts, steps or milliseconds.
func readNumbers(r *http.Request, into map[string]*int64) error {
	for name, number := range into {
		n, err := strconv.ParseUint(r.FormValue(name), 10, 53) // what a browser holds exactly
		if *number = int64(n); err != nil {
			return badRequest("%s must be a whole number, from 0 up", name)
		}
	}
	return nil
}
