package sqlsource

import (
	"context"
	"database/sql"
	"hash/crc32"

	"github.com/reel/reel"
)

// A Lineage is what a server tells, without any grant, of whether a column's values
// may have been given out again. Its texts are only hints, and empty if unknown.
type Lineage struct {
	// Storage changes when the table is built anew, with its rows or without.
	Storage string
	// Wipes changes when a statement may have started the values over, and when the
	// server starts, which it does to restore a backup of its files.
	Wipes string
	// Counter is the last value that the server gave the column.
	Counter sql.NullInt64
	// Reissues is true if deleting the last row frees its value for the next.
	Reissues bool
}

// A lineage is that of the column behind the cursor, if there is just one.
type lineage struct {
	Lineage
	// traceless is true for a counter whose server gives no hints.
	traceless bool
}

func (s *source) lineage(ctx context.Context, r rows) (found lineage, err error) {
	p := s.bounds.plan.Load() // it is for Read to find out that a plan is stale
	if p == nil {
		if p, err = s.makePlan(ctx, r); err != nil {
			return found, err
		}
	}
	if len(p.Origin.Bases) != 1 {
		return found, nil
	}
	base := p.Origin.Bases[0]
	err = r.dialect.connected(ctx, r.db, func(ctx context.Context, conn *sql.Conn) (err error) {
		found.Lineage, err = r.dialect.Lineage(ctx, conn, base)
		return err
	})
	if reel.IsPermanent(err) { // the rows still tell much
		return lineage{}, nil
	}
	found.traceless = found.Wipes == "" && base.Column.Identity
	return found, err
}

// hints are a lineage as a witness keeps it. A hash of 0 is unknown.
type hints struct {
	Storage uint32 `json:"g,omitempty"`
	Wipes   uint32 `json:"x,omitempty"`
	// Counted is true if the counter had reached the sample's position.
	Counted bool `json:"c,omitempty"`
}

func (n lineage) hints(l *layout, at reel.Position) hints {
	id, isInteger := l.leadingInteger(at)
	return hints{
		Storage: crc32.ChecksumIEEE([]byte(n.Storage)), Wipes: crc32.ChecksumIEEE([]byte(n.Wipes)),
		Counted: isInteger && n.Counter.Valid && n.Counter.Int64 >= id,
	}
}

func differ(was, is uint32) bool { return was != 0 && is != 0 && was != is }
