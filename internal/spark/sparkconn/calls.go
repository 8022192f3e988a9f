package sparkconn

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// ErrStop is returned for a row to end a query early and well.
var ErrStop = errors.New("no more rows are wanted")

// linkFor returns the link on which to run a plan that is made of r.
func (s *Session) linkFor(ctx context.Context, r Relation) (*link, error) {
	s.secrets.entrust(r.secrets...)
	s.secrets.add(r.suspects...)
	return s.ready(ctx, nil)
}

func (s *Session) execute(ctx context.Context, r Relation, plan *wire.Plan, take func(*wire.ExecuteResponse) error) error {
	l, err := s.linkFor(ctx, r)
	if err != nil {
		return err
	}
	return l.execute(ctx, plan, take)
}

func statementPlan(r Relation) *wire.Plan {
	return &wire.Plan{Command: &wire.Command{Statement: &wire.Command_Statement{Input: r.plan}}}
}

func viewPlan(name string, r Relation) *wire.Plan {
	return &wire.Plan{Command: &wire.Command{View: &wire.Command_View{Input: r.plan, Name: QuoteName(name), Replace: true}}}
}

// Refresh makes Spark list the files under a query's views and tables again, which
// it else does once in a session.
func (s *Session) Refresh(ctx context.Context, query string) error {
	r := SQL(query)
	l, err := s.linkFor(ctx, r)
	if err != nil {
		return err
	}
	// Refreshing a view reaches all that it reads.
	view := fmt.Sprintf("reel_refreshed_%x", sha256.Sum256([]byte(query)))
	if _, made := l.refreshed.Load(view); !made {
		if err := l.execute(ctx, viewPlan(view, r), nil); err != nil {
			return err
		}
		l.refreshed.Store(view, nil)
	}
	return l.execute(ctx, statementPlan(SQL("REFRESH TABLE "+view)), nil)
}

// Relation is the records of a reading, with at least one task for each predicate.
// The reading's setup joins the session's: it runs now, unless it has, and again
// in each later session on the server. The files under its query are listed anew.
func (s *Session) Relation(ctx context.Context, r handoff.Reading) (Relation, error) {
	predicates := r.Predicates
	if len(predicates) == 0 {
		predicates = []string{"1 = 0"} // given none, Spark would read every row
	}
	switch r.Format {
	case handoff.Kafka:
		// Spark takes Kafka's "no timestamp" for a time in 1969.
		columns := []string{"key", "value", "topic", "`partition`", "`offset`", "nullif(`timestamp`, timestamp_millis(-1)) AS `timestamp`", "timestampType"}
		if r.Options["includeHeaders"] == "true" {
			columns = append(columns, "headers")
		}
		return read(r.Format, r.Options, r.Secrets, nil).where(cmp.Or(r.Filter, "true")).Select(columns...), nil
	case handoff.JDBC:
		// The line break ends a comment.
		return read(r.Format, merged(map[string]string{"dbtable": "(" + r.Query + "\n) t"}, r.Options), r.Secrets, predicates), nil
	case handoff.SQL:
		s.secrets.entrust(optionSecrets(nil, r.Secrets)...)
		if _, err := s.ready(ctx, r.Setup); err != nil {
			return Relation{}, err
		}
		if err := s.Refresh(ctx, r.Query); err != nil {
			return Relation{}, err
		}
		parts := make([]Relation, len(predicates))
		for i, predicate := range predicates {
			parts[i] = SQL(r.Query).as("t").where(predicate)
		}
		return union(parts), nil
	}
	return Relation{}, reel.Permanentf("Spark cannot read the format %q", r.Format)
}

// Columns describes a relation's rows without running it.
func (s *Session) Columns(ctx context.Context, r Relation) ([]reel.Column, error) {
	l, err := s.linkFor(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := ask[wire.AnalyzeResponse](ctx, l, "AnalyzePlan", &wire.AnalyzeRequest{
		Session: l.id, ServerSession: l.serverID, User: user,
		Schema: &wire.AnalyzeRequest_Schema{Plan: &wire.Plan{Query: r.plan}},
	})
	if err != nil {
		return nil, err
	}
	var columns []reel.Column
	for _, field := range response.GetSchema().GetType().GetStruct().GetFields() {
		columns = append(columns, describe(field))
	}
	return columns, nil
}

// Query gives each row of a relation to a function, whose error it returns as it is,
// [ErrStop] aside. It holds one batch of rows at a time, but Spark's driver holds
// the whole result however slowly it is read: ask for a bounded one.
func (s *Session) Query(ctx context.Context, r Relation, each func(*Row) error) error {
	row := Row{quoteDecimals: s.config.DecimalsAsStrings}
	err := s.execute(ctx, r, &wire.Plan{Query: r.plan}, func(response *wire.ExecuteResponse) error {
		if response.Batch == nil {
			return nil
		}
		return row.visit(response.Batch, each)
	})
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

// A Write names a data source to write to.
type Write struct {
	Format, Path string
	// New refuses a place that exists, which is otherwise appended to.
	New bool
	// Secrets are options whose values errors must not show.
	Options, Secrets map[string]string
}

// Write has the executors write a relation, and returns the number of its rows. Spark
// counts them in the tasks that write, and takes the count of only one attempt at each.
func (s *Session) Write(ctx context.Context, r Relation, w Write) (rows int64, _ error) {
	const name = "reel_written"
	s.secrets.entrust(optionSecrets(w.Options, w.Secrets)...)
	write := &wire.Command_Write{
		Input: r.counted(name).plan, Format: w.Format, Path: w.Path, Mode: wire.Command_Write_APPEND, Options: merged(w.Options, w.Secrets),
	}
	if w.New {
		write.Mode = wire.Command_Write_ERROR_IF_EXISTS
	}
	var count *int64
	if err := s.execute(ctx, r, &wire.Plan{Command: &wire.Command{Write: write}}, func(response *wire.ExecuteResponse) error {
		for _, observed := range response.Observed {
			if observed.Name == name && len(observed.Values) == 1 {
				count = observed.Values[0].Long
			}
		}
		return nil
	}); err != nil {
		return 0, err
	} else if count == nil {
		return 0, reel.Permanentf("the server did not say how many rows it wrote: an engine needs Spark 4")
	}
	return *count, nil
}
