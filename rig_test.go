package reel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/timing"
)

// TestMain lets idle workers notice changes, and waits show, without a test having to
// sit through seconds. The lapse stays long, so that no live worker looks dead under load.
func TestMain(m *testing.M) {
	timing.Heartbeat, timing.Lasting = 200*time.Millisecond, 200*time.Millisecond
	m.Run()
}

// A rig is a real ledger between a model log of two partitions and a model table.
type rig struct {
	*testing.T
	url    string
	db     *sql.DB
	ledger *reel.Ledger
	log    *model.Log
	table  *model.Table
}

func openDB(t testing.TB, url string) *sql.DB {
	t.Helper()
	scheme, _, _ := strings.Cut(url, ":")
	db, err := map[string]func(string) (*sql.DB, error){
		"postgres": postgres.Open, "mysql": mysql.Open, "sqlite": sqlite.Open}[scheme](url)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func newRig(t *testing.T, url string) *rig {
	r := &rig{T: t, url: url, db: openDB(t, url), log: model.NewLog(2), table: model.NewTable()}
	var err error
	r.ledger, err = reel.OpenLedger(t.Context(), r.db)
	must(t, err)
	return r
}

// onEachLedger runs a test with the ledger on each kind of server.
func onEachLedger(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for _, server := range testenv.Databases {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, server.URL(t)))
		})
	}
}

// pipeline returns one that makes steps of two records.
func (r *rig) pipeline() *reel.Pipeline {
	return &reel.Pipeline{Name: "test", Ledger: r.ledger, Source: r.log, Sink: r.table,
		Limits: reel.Limits{Records: 2, Interval: 5 * time.Millisecond}, Logger: slog.New(slog.DiscardHandler)}
}

func (r *rig) drainErr(p *reel.Pipeline) error {
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	p.UntilEmpty = true
	return p.Run(ctx)
}

func (r *rig) drain(p *reel.Pipeline) {
	r.Helper()
	must(r, r.drainErr(p))
}

// A run is a pipeline in the background.
type run struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func (r *rig) start(p *reel.Pipeline) *run {
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	started := &run{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(started.ended)
		started.err = p.Run(ctx)
	}()
	r.Cleanup(func() { _ = started.stop() })
	return started
}

func (r *run) wait() error {
	<-r.ended
	return r.err
}

func (r *run) stop() error {
	r.cancel()
	return r.wait()
}

func sorted(ids []int64) []int64 { return slices.Sorted(slices.Values(ids)) }

func (r *rig) holds(ids ...int64) {
	r.Helper()
	equal(r, sorted(r.table.IDs()), sorted(ids))
}

func (r *rig) comesToHold(ids ...int64) {
	r.Helper()
	testenv.Eventually(r, fmt.Sprint("the table to hold ", ids), func() bool {
		return slices.Equal(sorted(r.table.IDs()), sorted(ids))
	})
}

func (r *rig) steps(filter reel.StepFilter) (steps []reel.Step) {
	r.Helper()
	for step, err := range r.ledger.Steps(r.Context(), "test", filter) {
		must(r, err)
		steps = append(steps, step)
	}
	return steps
}

// history returns the ledger in short: "0 start, 1 data, 2 data aborted".
func (r *rig) history() string {
	var lines []string
	for _, s := range r.steps(reel.StepFilter{}) {
		lines = append(lines, strings.TrimSuffix(fmt.Sprint(s.Number, " ", s.Kind, " ", s.State), " done"))
	}
	return strings.Join(lines, ", ")
}

func (r *rig) status() reel.Status {
	r.Helper()
	status, err := r.ledger.Status(r.Context(), "test")
	must(r, err)
	return status
}

func (r *rig) rewind(to reel.Target) reel.Plan {
	r.Helper()
	plan, err := r.pipeline().Rewind(r.Context(), to)
	must(r, err)
	return plan
}

func (r *rig) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		_, err := r.db.ExecContext(r.Context(), statement)
		must(r, err)
	}
}

// tapped is the model table with something around its Write.
type tapped struct {
	*model.Table
	around func(b *reel.Batch, write func() error) error
}

func (t tapped) Write(ctx context.Context, b *reel.Batch) error {
	return t.around(b, func() error { return t.Table.Write(ctx, b) })
}

// freezing returns a pipeline that halts in its first Write, before or after
// the commit, until wake is called.
func (r *rig) freezing(committed bool) (p *reel.Pipeline, frozen <-chan struct{}, wake func()) {
	halted := make(chan struct{})
	asleep, wake := context.WithCancel(r.Context())
	p = r.pipeline()
	first := true
	p.Sink = tapped{r.table, func(_ *reel.Batch, write func() error) (err error) {
		if !first {
			return write()
		}
		first = false
		if committed {
			err = write()
		}
		close(halted)
		<-asleep.Done()
		if !committed {
			err = write()
		}
		return err
	}}
	return p, halted, wake
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

// refused checks that err matches kind, if one is given, and says each phrase.
func refused(t testing.TB, err, kind error, phrases ...string) {
	t.Helper()
	if !reel.IsPermanent(err) || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want a permanent error (%v)", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("%q does not say %q", err, phrase)
		}
	}
}

func second[T any](_ T, err error) error { return err }
