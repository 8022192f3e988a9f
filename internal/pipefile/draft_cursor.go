package pipefile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// draftCursor writes a cursor with which no row is missed. If there is none, it
// writes the likeliest, and the lag that following then needs.
func (s *sqlSource) draftCursor(ctx context.Context, d *draft, table *sqldb.Table) error {
	describe := func(cursor []string) (reel.SourceInfo, error) {
		s.Cursor = cursor
		source, err := s.open(d.file)
		if err != nil {
			return reel.SourceInfo{}, err
		}
		return source.Describe(ctx)
	}
	candidates := likelyCursors(table)
	cursor := candidates[0]
	info, err := describe(cursor)
	if err != nil {
		return err
	}
	for _, other := range candidates[1:] {
		if info.Unfollowable == nil {
			break
		}
		if better, err := describe(other); err == nil && better.Unfollowable == nil && better.Unreachable == 0 {
			cursor, info = other, better
		}
	}
	switch {
	case cursor == nil:
		d.comment("The cursor is the primary key (" + strings.Join(table.PrimaryKey, ", ") + "), which follows inserts only.")
		d.comment("To follow updates too, as an upsert sink needs, name a column that every change raises:")
		d.comment("cursor: updated_at")
	case info.Unfollowable == nil:
		d.setting("cursor", cursor[0], "the server sets it; an update is read only if it raises this column")
	default:
		d.setting("cursor", cursor[0], "a guess, as there is no primary key: it must rise with each new row")
	}
	if gap, ok := errors.AsType[sqlsource.Gap](info.Unfollowable); ok && !gap.Always {
		d.comment("Following needs lag, since " + gap.Cause + ".")
		d.comment("A row that commits later than that is missed. To do without, " + gap.Remedy + ".")
		d.line("  lag: 5s  # a guess: make it longer than any transaction takes")
	} else if info.Unfollowable != nil {
		d.comment("Note: " + info.Unfollowable.Error() + ".")
	}
	return nil
}

// likelyCursors starts with nil, for the primary key, if there is one.
func likelyCursors(table *sqldb.Table) [][]string {
	const mostTried = 6 // each may cost a scan
	cursors := [][]string{nil}
	if len(table.PrimaryKey) == 0 {
		cursors[0] = []string{likelyCursor(table)}
	}
	for _, c := range byFitness(table) {
		// A view does not show its tables' defaults.
		if len(cursors) < mostTried && (c.HasDefault || table.View) {
			cursors = append(cursors, []string{c.Name})
		}
	}
	return cursors
}

func likelyCursor(table *sqldb.Table) string {
	if len(table.Columns) == 0 {
		return "id"
	}
	return byFitness(table)[0].Name
}

// byFitness sorts the columns: one that counts by itself, then the integers and
// times with an index, then those without.
func byFitness(table *sqldb.Table) []sqldb.Column {
	fitness := func(c sqldb.Column) int {
		switch {
		case c.Identity:
			return 3
		case !slices.Contains([]reel.ColumnType{reel.TypeInteger, reel.TypeTimestamp, reel.TypeTimestampTZ}, c.Type):
			return 0
		case slices.Contains(table.IndexLeads, c.Name):
			return 2
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(table.Columns), func(a, b sqldb.Column) int { return fitness(b) - fitness(a) })
}
