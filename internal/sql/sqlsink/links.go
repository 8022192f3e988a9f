package sqlsink

import (
	"context"
	"database/sql"

	"github.com/reel/reel/internal/sql/sqldb"
)

// A link is a foreign key from one table to another, by [sink.fold].
type link struct{ child, parent sqldb.TableName }

// children has, for each table, those that refer to it.
type children map[sqldb.TableName][]sqldb.TableName

// readLinks returns the foreign keys between tables in the schemas of some writers. It
// asks once for each schema, until a look at one of its tables.
func (s *sink) readLinks(ctx context.Context, conn *sql.Conn, writers []*tableWriter) (children, error) {
	if len(writers) < 2 {
		return nil, nil
	}
	found, seen := children{}, map[string]bool{}
	for _, w := range writers {
		schema := w.target.Schema
		if seen[schema] || !w.target.exists {
			continue
		}
		seen[schema] = true
		links, known := s.links[schema]
		if !known {
			var l link
			query, args := s.dialect.Links(schema)
			err := sqldb.Each(ctx, conn, query, args, []any{&l.child.Schema, &l.child.Name, &l.parent.Schema, &l.parent.Name},
				func() { links = append(links, link{s.fold(l.child), s.fold(l.parent)}) })
			if err != nil {
				return nil, err
			}
			s.links[schema] = links
		}
		for _, l := range links {
			found[l.parent] = append(found[l.parent], l.child)
		}
	}
	return found, nil
}

// link marks the parts whose order among each other can matter: one refers to the
// other, at any remove, or some table refers to both, where a delete may cascade.
func (s *sink) link(ctx context.Context, conn *sql.Conn, st *step) error {
	filling := st.filter(func(p *part) bool { p.linked = false; return len(p.batch.Records) > 0 })
	below, err := s.readLinks(ctx, conn, writersOf(filling))
	if len(below) == 0 {
		return err
	}
	reachedBy := map[sqldb.TableName]*part{}
	var reach func(p *part, table sqldb.TableName)
	reach = func(p *part, table sqldb.TableName) {
		if other := reachedBy[table]; other == nil {
			reachedBy[table] = p
			for _, child := range below[table] {
				reach(p, child)
			}
		} else if other != p {
			p.linked, other.linked = true, true
		}
	}
	for _, p := range filling {
		reach(p, s.fold(p.target.TableName))
	}
	return nil
}

// childrenFirst returns the writers in an order in which their rows can be removed.
func (s *sink) childrenFirst(ctx context.Context, conn *sql.Conn, writers []*tableWriter) ([]*tableWriter, error) {
	below, err := s.readLinks(ctx, conn, writers)
	if len(below) == 0 {
		return writers, err
	}
	named, visited := map[sqldb.TableName]*tableWriter{}, map[sqldb.TableName]bool{}
	for _, w := range writers {
		named[s.fold(w.target.TableName)] = w
	}
	var ordered []*tableWriter
	var visit func(table sqldb.TableName)
	visit = func(table sqldb.TableName) {
		if visited[table] {
			return
		}
		visited[table] = true
		for _, child := range below[table] {
			visit(child)
		}
		if w := named[table]; w != nil {
			ordered = append(ordered, w)
		}
	}
	for _, w := range writers {
		visit(s.fold(w.target.TableName))
	}
	return ordered, nil
}
