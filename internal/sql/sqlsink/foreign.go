package sqlsink

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlerr"
)

// A note tells only of the values that reel has judged, and other programs may write to
// the table too. Two changes of type are exact only by what the note says of the values.

// checkForeign reads the columns that a plan would change in one of those ways. If it finds a
// value that the change could alter, it mends the note and fails with [errStale].
func (w *tableWriter) checkForeign(ctx context.Context, conn *sql.Conn, p *plan) error {
	for _, c := range p.columns[:len(p.t.columns)] {
		was, to := c.was.note.Column, c.note.Column
		values := "SELECT " + c.was.Quoted + " FROM " + p.t.Quoted + " WHERE " + c.was.Quoted + " IS NOT NULL"
		var found bool
		var value []byte
		var err error
		switch {
		case !c.note.Made, was.Type == to.Type:
		case was.Type == "" && p.spell(was) != p.spell(to):
			found, err = sqldb.First(ctx, conn, values+" LIMIT 1", nil, &value)
			was.Type = reel.TypeText
		case was.Type != "" && to.Type == reel.TypeFloat && !was.Long && !p.room.Unsized:
			err = sqldb.Each(ctx, conn, values, nil, []any{&value}, func() { found = found || !schema.SpellsFloat(value) })
			was.Long = true
		}
		const denied = "42" // a user who may not read the table has only the note to go by
		if answer, _ := sqlerr.AnswerIn(err); err != nil && answer.StateClass() != denied {
			return err
		}
		if found {
			c.was.note.Column = was
			return cmp.Or(w.altering(ctx, conn, func() error { return w.settleLayout(ctx, conn) }), errStale)
		}
	}
	return nil
}
