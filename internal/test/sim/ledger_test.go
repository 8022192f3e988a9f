package sim

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"

	"github.com/reel/reel"
)

// A ledgerServer is one SQLite database in memory behind a database/sql driver
// that has a gate before each transaction. The ledger's statements for SQLite reach it
// unchanged. A transaction runs within one turn, so one connection serves all.
type ledgerServer struct {
	*reel.Ledger
	// asMySQL is the same ledger, for a pipeline that needs it to be on MySQL.
	asMySQL     *reel.Ledger
	db, mysqlDB *sql.DB
	sqlite      driver.Conn
	statements  map[string]driver.Stmt
	tables      []string
	names       sync.Map // of transactions, by their stack
}

func newLedgerServer() *ledgerServer {
	var engine sqlite.Driver
	// The ledger reads the clock through strftime, and must get the simulated one.
	engine.MustRegisterScalarFunction("strftime", 2, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return time.Now().UTC().Format("2006-01-02 15:04:05.000"), nil
	})
	engine.MustRegisterScalarFunction("CONVERT_TZ", 3, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return args[0], nil
	})
	s := &ledgerServer{statements: map[string]driver.Stmt{}}
	var err error
	s.sqlite, err = engine.Open(":memory:")
	must(err)
	s.db = sql.OpenDB(s)
	s.db.SetMaxIdleConns(20)
	s.Ledger, err = reel.OpenLedger(context.Background(), s.db)
	must(err)
	must(s.run(kfkTables...))
	s.mysqlDB = sql.OpenDB(posingAsMySQL{s})
	s.mysqlDB.SetMaxIdleConns(20)
	s.asMySQL, err = reel.FindLedger(context.Background(), s.mysqlDB)
	must(err)
	var tables string
	must(s.db.QueryRow("SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'reel_migrations'").Scan(&tables))
	s.tables = strings.Split(tables, ",")
	return s
}

func (s *ledgerServer) close() { must(errors.Join(s.db.Close(), s.mysqlDB.Close(), s.sqlite.Close())) }

func (s *ledgerServer) empty() {
	for _, table := range s.tables {
		must(s.run(statement{text: "DELETE FROM " + table}))
	}
}

func (s *ledgerServer) steps(ctx context.Context, first int64) (steps []reel.Step) {
	for step, err := range s.Steps(ctx, pipelineName, reel.StepFilter{First: first}) {
		if errors.Is(err, reel.ErrNotStarted) {
			break
		}
		must(err)
		steps = append(steps, step)
	}
	return steps
}

func (s *ledgerServer) rejects() (kept []reel.KeptReject) {
	for r, err := range s.Rejects(context.Background(), pipelineName, reel.StepFilter{}) {
		must(err)
		kept = append(kept, r)
	}
	return kept
}

type statement struct {
	text string
	args []driver.NamedValue
}

func (s *ledgerServer) prepared(text string) (stmt driver.Stmt, err error) {
	if stmt = s.statements[text]; stmt == nil {
		if stmt, err = s.sqlite.Prepare(forSQLite(text)); err == nil {
			s.statements[text] = stmt
		}
	}
	return stmt, err
}

func (s *ledgerServer) exec(st statement) (driver.Result, error) {
	stmt, err := s.prepared(st.text)
	if err != nil {
		return nil, err
	}
	return stmt.(driver.StmtExecContext).ExecContext(context.Background(), st.args)
}

func (s *ledgerServer) run(statements ...statement) error {
	for _, st := range statements {
		if _, err := s.exec(st); err != nil {
			return err
		}
	}
	return nil
}

var begin, commit, rollback = statement{text: "BEGIN"}, statement{text: "COMMIT"}, statement{text: "ROLLBACK"}

func (s *ledgerServer) Driver() driver.Driver { return nil }

func (s *ledgerServer) Connect(context.Context) (driver.Conn, error) {
	return &connection{server: s}, nil
}

// A connection is also its present transaction.
type connection struct {
	server *ledgerServer
	mysql  bool
	// call is nil for the checker, which passes no gate.
	call    *call
	changes []statement
}

func (c *connection) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	c.call, c.changes = nil, nil
	if p, ok := ctx.Value(processKey{}).(*process); ok {
		at := boundary{name: "update " + c.server.transactionName(), changes: true, locks: true}
		if options.ReadOnly {
			at = boundary{name: "view " + c.server.transactionName()}
		}
		if c.call, err = p.await(ctx, at); err != nil {
			return nil, err
		}
	}
	return c, c.server.run(begin)
}

// transactionName returns the name of the function that began a ledger transaction.
func (s *ledgerServer) transactionName() string {
	var stack [16]uintptr
	depth := runtime.Callers(3, stack[:])
	name, known := s.names.Load(stack)
	if !known {
		name = callerOfTransaction(runtime.CallersFrames(stack[:depth]))
		s.names.Store(stack, name)
	}
	return name.(string)
}

func callerOfTransaction(frames *runtime.Frames) string {
	for inside := false; ; {
		frame, more := frames.Next()
		parts := strings.Split(strings.ReplaceAll(frame.Function, "[...]", ""), ".") // view is generic
		parts = slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "func") })
		switch name := parts[len(parts)-1]; {
		case name == "transact" || name == "view" || name == "update":
			inside = true
		case inside || !more:
			return name
		}
	}
}

// Commit holds a late transaction back by undoing it and making its changes again
// later. No other one writes in between, so they have the same effect.
func (c *connection) Commit() error {
	if c.call == nil {
		return c.server.run(commit)
	}
	call, server, rest := c.call, c.server, []statement{commit}
	if call.delivery == late {
		must(server.run(rollback))
		rest = slices.Concat([]statement{begin}, c.changes, rest)
	}
	return call.complete(func() error {
		must(server.run(rest...))
		if facts := &call.process.world.facts; call.name == "update Claim" {
			facts.claims = append(facts.claims, call.process.command)
			call.process.owned = call.process.owned || call.delivery == served
		}
		return nil
	})
}

func (c *connection) Rollback() error {
	if c.call != nil {
		c.call.void = true
	}
	return c.server.run(rollback)
}

func (c *connection) ExecContext(_ context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	if c.call != nil && c.call.delivery == late {
		kept := slices.Clone(args)
		for i, arg := range kept {
			if data, ok := arg.Value.([]byte); ok {
				kept[i].Value = slices.Clone(data)
			}
		}
		c.changes = append(c.changes, statement{text, kept})
	}
	return c.server.exec(statement{text, args})
}

func (c *connection) QueryContext(_ context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	if c.mysql && text == "SELECT version()" {
		text = "SELECT '8.4'"
	}
	stmt, err := c.server.prepared(text)
	if err != nil {
		return nil, err
	}
	return stmt.(driver.StmtQueryContext).QueryContext(context.Background(), args)
}

func (c *connection) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *connection) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (c *connection) Close() error                        { return nil }

// must is for failures of the simulation itself.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
