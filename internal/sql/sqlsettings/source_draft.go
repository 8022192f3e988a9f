package sqlsettings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pipefile/connector"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) error {
	s.URL, s.Table = url, cmp.Or(d.Table, "unknown")
	source, err := s.Open(d.Env)
	if err != nil {
		return connector.RequestError{Err: err}
	}
	if d.Table == "" {
		if s.Table, err = onlyTable(ctx, source); err != nil {
			return err
		}
		if source, err = s.Open(d.Env); err != nil {
			return err
		}
	}
	table, err := sqlsource.Inspect(ctx, source)
	if err != nil {
		return err
	}
	d.Subject, d.Table = table.Name, ""
	d.URL(url)
	d.Setting("table", table.String(), "")
	return s.draftCursor(ctx, d, table)
}

// onlyTable returns the source's one table, or an error that lists the choice.
func onlyTable(ctx context.Context, source reel.Source) (string, error) {
	const mostListed = 50
	tables, err := sqlsource.Tables(ctx, source)
	if err != nil {
		return "", err
	}
	var names []string
	for _, table := range tables {
		if !strings.HasPrefix(table.Name, "reel_") {
			names = append(names, table.String())
		}
	}
	switch {
	case len(names) == 0:
		return "", errors.New("the database has no table that this user can see")
	case len(names) == 1:
		return names[0], nil
	case len(names) > mostListed:
		names = append(names[:mostListed], fmt.Sprintf("and %d more", len(names)-mostListed))
	}
	return "", connector.RequestError{Err: fmt.Errorf("choose a table with --table: %s", strings.Join(names, ", "))}
}

// draftCursor writes a cursor with which no row is missed. If there is none, it
// writes the likeliest, and the lag that following then needs.
func (s *source) draftCursor(ctx context.Context, d *connector.Draft, table *sqldb.Table) error {
	describe := func(cursor []string) (reel.SourceInfo, error) {
		s.Cursor = cursor
		source, err := s.Open(d.Env)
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
		d.Comment("The cursor is the primary key (" + strings.Join(table.PrimaryKey, ", ") + "), which follows inserts only.")
		d.Comment("To follow updates too, as an upsert sink needs, name a column that every change raises:")
		d.Comment("cursor: updated_at")
	case info.Unfollowable == nil:
		d.Setting("cursor", cursor[0], "the server sets it; an update is read only if it raises this column")
	default:
		d.Setting("cursor", cursor[0], "a guess, as there is no primary key: it must rise with each new row")
	}
	if gap, ok := errors.AsType[sqlsource.Gap](info.Unfollowable); ok && !gap.Always {
		d.Comment("Following needs lag, since " + gap.Cause + ".")
		d.Comment("A row that commits later than that is missed. To do without, " + gap.Remedy + ".")
		d.Line("  lag: 5s  # a guess: make it longer than any transaction takes")
	} else if info.Unfollowable != nil {
		d.Comment("Note: " + info.Unfollowable.Error() + ".")
	}
	return nil
}

// likelyCursors starts with nil, for the primary key, if there is one.
func likelyCursors(table *sqldb.Table) [][]string {
	const mostTried = 6 // each may cost a scan
	cursors := [][]string{nil}
	if len(table.PrimaryKey) == 0 {
		cursors[0] = []string{LikelyCursor(table)}
	}
	for _, c := range byFitness(table) {
		// A view does not show its tables' defaults.
		if len(cursors) < mostTried && (c.HasDefault || table.View) {
			cursors = append(cursors, []string{c.Name})
		}
	}
	return cursors
}

// LikelyCursor guesses which column rises with each new row.
func LikelyCursor(table *sqldb.Table) string {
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
