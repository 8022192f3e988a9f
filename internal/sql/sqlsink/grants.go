package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// Grants is the part of a [Dialect] whose server has users. It changes nothing,
// and answers false only if the server would certainly refuse.
type Grants interface {
	// MayCreate reports whether the user may create the table, which is missing.
	MayCreate(ctx context.Context, conn *sql.Conn, name sqldb.TableName) (bool, error)
	// MayWrite reports whether the user may INSERT into or UPDATE the table.
	MayWrite(ctx context.Context, conn *sql.Conn, verb string, name sqldb.TableName, column string) (bool, error)
}

// checkGrants refuses a user who could not write the first step.
func (s *sink) checkGrants(ctx context.Context, writers []*tableWriter, setup []string) error {
	grants, ok := s.dialect.(Grants)
	if !ok {
		return nil
	}
	type need struct {
		verb, column string
		table        sqldb.TableName
		exists       bool
	}
	needs := []need{{"INSERT", "step", s.home.target.markers(), s.home.target.hasMarkers}}
	for _, w := range writers {
		t := w.target
		if t.Schema != s.home.target.Schema {
			needs = append(needs, need{"INSERT", "step", t.markers(), t.hasMarkers})
		}
		needs = append(needs, need{"INSERT", t.plainColumn(), t.TableName, t.exists})
		if t.Upsert && len(t.columns) > len(t.Key) {
			needs = append(needs, need{"UPDATE", t.plainColumn(), t.TableName, true})
		}
	}
	return s.session(ctx, func(ctx context.Context, conn *sql.Conn) error {
		var faults []string
		creates := true
		for _, n := range needs {
			var allowed bool
			var err error
			if !n.exists {
				allowed, err = grants.MayCreate(ctx, conn, n.table)
				creates = creates && allowed
			} else if allowed, err = grants.MayWrite(ctx, conn, n.verb, n.table, n.column); !allowed {
				faults = append(faults, fmt.Sprintf("this user lacks a right: GRANT %s ON %s to it", n.verb, s.server.QuoteTable(n.table)))
			}
			if err != nil {
				return err
			}
		}
		if !creates {
			faults = append(faults, "this user may not CREATE tables: let this user do so, or run it yourself: "+strings.Join(setup, "; "))
		}
		if faults == nil {
			return nil
		}
		return reel.Permanentf("permission denied: %s", strings.Join(faults, "; "))
	})
}

// plainColumn names a column that records can set, outside the key if there is one.
func (t *Target) plainColumn() (name string) {
	for _, c := range t.columns {
		if !c.Generated && (name == "" || !c.IsKey) {
			name = c.Name
		}
	}
	return name
}

// CheckCreation fails if the table of a sink that [New] made is missing, and its
// user may not create it.
func CheckCreation(ctx context.Context, made reel.Sink) error {
	s := made.(*sink)
	grants, ok := s.dialect.(Grants)
	if !ok {
		return nil
	}
	return s.exclusively(ctx, func(ctx context.Context, conn *sql.Conn) error {
		if err := s.look(ctx, conn); err != nil || s.home.target.exists {
			return err
		}
		allowed, err := grants.MayCreate(ctx, conn, s.home.target.TableName)
		if err == nil && !allowed {
			err = fmt.Errorf("this user may not CREATE tables in %q: grant that, or choose another database", s.home.target.Schema)
		}
		return err
	})
}
