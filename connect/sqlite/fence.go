package sqlite

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/reel/reel/internal/sql/sqlsource"
)

// sourceFence waits for no writer. With one at a time, ids commit in order, and
// an open transaction could be seen only by taking the lock that writers need.
// A time still waits for its tick to end, since the next writer may share it.
func sourceFence(ctx context.Context, s *sqlsource.Subject) (*sqlsource.Fence, error) {
	origin, err := s.Trace(ctx, sqlsource.Catalog{
		ViewQuery: "SELECT sql FROM sqlite_schema WHERE type = 'view' AND ? = 'main' AND name = ?",
		Setters:   setters,
	})
	return &sqlsource.Fence{
		Method: "the database has one writer at a time",
		Clock:  func(context.Context) (time.Time, error) { return time.Now().UTC(), nil },
		Margin: 100 * time.Millisecond,
		Origin: origin,
	}, err
}

var (
	// presentTime matches the squeezed expressions that give the present in UTC, as text that sorts.
	presentTime = regexp.MustCompile(`^(?i:current_timestamp|current_date|date(time)?('now'(,'subsec(ond)?')?)?|` +
		`strftime'(?-i:(%Y-%m-%d|%F)T?(%H:%M:%[Sf]|%T)(Z|\+00:00)?)'(,'now')?)$`)
	triggerEvent = regexp.MustCompile(`(?is)\b(insert|update|delete)\s+(?:of\s.*?\s)?on\s`)
)

func setters(ctx context.Context, s *sqlsource.Subject, b sqlsource.Base) (found []sqlsource.Setter, err error) {
	add := func(setter sqlsource.Setter) {
		if presentTime.MatchString(sqlsource.Squeeze(setter.Expression)) {
			setter.Clock = sqlsource.ClockTime
		}
		found = append(found, setter)
	}
	switch c := b.Column; {
	case c.Identity:
		add(sqlsource.Setter{OnInsert: true, Counter: b.Table.Name})
	case c.DefaultSQL != "":
		add(sqlsource.Setter{OnInsert: true, Expression: c.DefaultSQL})
	}
	var name, text string
	err = s.Each(ctx, "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE ORDER BY name",
		[]any{b.Table.Name}, []any{&name, &text}, func() {
			inserts := strings.HasPrefix(strings.ToLower(triggerEvent.FindString(text)), "insert")
			for _, expression := range b.Assignments(syntax, text) {
				add(sqlsource.Setter{Expression: expression, Trigger: name, OnInsert: inserts, OnUpdate: !inserts})
			}
		})
	return found, err
}
