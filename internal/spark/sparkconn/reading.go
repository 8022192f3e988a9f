package sparkconn

import (
	"context"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
)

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
		return read(r.Format, r.Options, r.Secrets, nil).Select(columns...), nil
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
