package postgres

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/watchdog"
)

// Any index on the step column slows every load, BRIN by about a sixth. But steps
// are appended, so a search of the table's pages finds one's rows without an index.
// The pages are only a guess, which the count of the rows removed has to prove.

const (
	// pageMargin allows for the pages that the server adds ahead and fills out of order.
	pageMargin = 128
	// surveyedSteps and surveyedRanges bound what one scan remembers.
	surveyedSteps, surveyedRanges = 100_000, 1_000_000
)

// A pageRange runs from first up to, but not including, end.
type pageRange struct{ first, end int64 }

func (r pageRange) condition() string {
	return fmt.Sprintf("ctid >= '(%d,0)' AND ctid < '(%d,0)'", max(0, r.first), r.end)
}

// A survey tells where the rows of the steps from first on were, when it was made.
type survey struct {
	first int64
	pages map[int64][]pageRange
}

func (s survey) covers(step int64) bool {
	return s.pages != nil && step >= s.first && step < s.first+surveyedSteps
}

var _ sqlsink.StepFinder = (*sinkDialect)(nil)

// RemoveStep looks where the step's order puts it, and at the end, where a redo
// does. If rows have strayed, as into the gaps that VACUUM leaves, it makes a
// survey: one scan, which serves the later steps too.
func (d *sinkDialect) RemoveStep(ctx context.Context, conn *sql.Conn, t *sqlsink.Target, column *sqlsink.Column, step, rows int64) (whole bool, err error) {
	s := pageSearch{conn: conn, table: t.Quoted, column: column.Quoted, step: step, left: rows}
	var searchable bool // a trigger or a rule may have made more rows than the step had
	err = conn.QueryRowContext(ctx, `SELECT pg_relation_size(c.oid) / current_setting('block_size')::int,
		relkind = 'r' AND NOT relhassubclass AND NOT relhasrules AND current_setting('server_version_num')::int >= 140000
		AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
		AND NOT EXISTS (SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] WHERE indrelid = c.oid AND attname = $2 AND indisvalid)
		AND has_table_privilege(c.oid, 'SELECT')
		FROM pg_class c WHERE c.oid = $1::text::regclass`, t.Quoted, column.Name).Scan(&s.pages, &searchable)
	if err != nil || !searchable || s.pages <= 2*pageMargin {
		return false, err
	}
	if err = s.remove(ctx, d.surveys[t.Quoted].pages[step]...); err == nil && s.left > 0 {
		err = s.removeInOrder(ctx)
	}
	if err == nil {
		err = s.remove(ctx, pageRange{s.pages - pageMargin - min(rows, s.pages/16), s.pages})
	}
	if err == nil && s.left > 0 && !d.surveys[t.Quoted].covers(step) {
		if d.surveys[t.Quoted], err = s.survey(ctx); err == nil {
			err = s.remove(ctx, d.surveys[t.Quoted].pages[step]...)
		}
	}
	return s.left == 0, err
}

// A pageSearch removes the rows of one step, of which some are left.
type pageSearch struct {
	conn              *sql.Conn
	table, column     string
	pages, step, left int64
}

func (s *pageSearch) remove(ctx context.Context, ranges ...pageRange) error {
	for _, r := range ranges {
		if s.left <= 0 {
			break
		}
		result, err := s.conn.ExecContext(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s AND %s = %d", s.table, r.condition(), s.column, s.step))
		if err != nil {
			return err
		}
		watchdog.Heard(ctx)
		removed, _ := result.RowsAffected() // pgx always knows
		s.left -= removed
	}
	return nil
}

func (s *pageSearch) removeInOrder(ctx context.Context) error {
	first, err := s.firstPageFrom(ctx, s.step)
	if err != nil {
		return err
	}
	end, err := s.firstPageFrom(ctx, s.step+1)
	if err != nil {
		return err
	}
	return s.remove(ctx, pageRange{first - pageMargin, end + pageMargin})
}

// firstPageFrom bisects for the page where the rows of a step, or of later ones, begin.
// It goes by the median of some pages, which a few stray rows do not move.
func (s *pageSearch) firstPageFrom(ctx context.Context, step int64) (int64, error) {
	const probedRows = 200
	low, high := int64(0), s.pages
	for high-low > pageMargin/4 {
		middle := (low + high) / 2
		var median sql.NullFloat64
		err := s.conn.QueryRowContext(ctx, fmt.Sprintf("SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY step) FROM (SELECT %s AS step FROM %s WHERE %s LIMIT %d) s",
			s.column, s.table, pageRange{middle, min(high, middle+pageMargin)}.condition(), probedRows)).Scan(&median)
		if err != nil {
			return 0, err
		}
		if median.Valid && median.Float64 < float64(step) {
			low = middle
		} else {
			high = middle
		}
	}
	return low, nil
}

func (s *pageSearch) survey(ctx context.Context) (survey, error) {
	found := survey{s.step, map[int64][]pageRange{}}
	var step int64
	var r pageRange
	err := sqldb.Each(ctx, s.conn, fmt.Sprintf(`SELECT step, min(page), max(page) + 1
		FROM (SELECT %[1]s::bigint AS step, (ctid::text::point)[0]::bigint AS page FROM %[2]s WHERE %[1]s >= %[3]d AND %[1]s < %[4]d) s
		GROUP BY step, page / %[5]d ORDER BY step LIMIT %[6]d`, s.column, s.table, s.step, s.step+surveyedSteps, pageMargin, surveyedRanges),
		nil, []any{&step, &r.first, &r.end}, func() { found.pages[step] = append(found.pages[step], r) })
	return found, err
}
