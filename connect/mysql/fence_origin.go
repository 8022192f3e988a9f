package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

var catalog = sqlsource.Catalog{
	ViewQuery: "SELECT COALESCE(view_definition, '') FROM information_schema.views WHERE table_schema = ? AND table_name = ?",
	ViewGrant: "grant SHOW VIEW on the views and SELECT on their tables",
	Setters:   setters,
}

var (
	// presentTime and presentDate match squeezed expressions.
	presentTime = regexp.MustCompile(`(?i)^(current_timestamp|now|sysdate|localtime|localtimestamp|utc_timestamp)\d?$`)
	presentDate = regexp.MustCompile(`(?i)^(curdate|current_date|utc_date)$`)
	nextValue   = regexp.MustCompile("(?i)^(?:nextval\\s*\\(|next\\s+value\\s+for\\s)\\s*((?:(?:`(?:[^`]|``)+`|\\w+)\\.)?(?:`(?:[^`]|``)+`|\\w+))\\s*\\)?$")
)

// setters sees a trigger only if the user has the TRIGGER right on the table.
func setters(ctx context.Context, s *sqlsource.Subject, b sqlsource.Base) (found []sqlsource.Setter, err error) {
	table := []any{b.Table.Schema, b.Table.Name}
	switch c := b.Column; {
	case c.Identity:
		found = append(found, sqlsource.Setter{OnInsert: true, Counter: server.QuoteTable(b.Table.TableName)})
	case c.DefaultSQL != "":
		found = append(found, sqlsource.Setter{OnInsert: true, Expression: c.DefaultSQL})
	}
	var name, event, body string
	err = s.Each(ctx, "SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND LOWER(extra) LIKE '%on update%'",
		table, []any{&name}, func() {
			if name == b.Column.Name {
				found = append(found, sqlsource.Setter{OnUpdate: true, Expression: "CURRENT_TIMESTAMP"})
			}
		})
	if err != nil {
		return nil, err
	}
	err = s.Each(ctx, `SELECT trigger_name, event_manipulation, COALESCE(action_statement, '') FROM information_schema.triggers
		WHERE event_object_schema = ? AND event_object_table = ? AND action_timing = 'BEFORE' ORDER BY 1`, table, []any{&name, &event, &body}, func() {
		for _, expression := range b.Assignments(syntax, body) {
			found = append(found, sqlsource.Setter{
				Expression: expression, Trigger: name, OnInsert: strings.Contains(event, "INSERT"), OnUpdate: strings.Contains(event, "UPDATE"),
			})
		}
	})
	for i := 0; i < len(found) && err == nil; i++ {
		err = recognise(ctx, s, b.Table.Schema, &found[i])
	}
	return found, err
}

func recognise(ctx context.Context, s *sqlsource.Subject, schema string, setter *sqlsource.Setter) error {
	switch squeezed := sqlsource.Squeeze(setter.Expression); {
	case presentTime.MatchString(squeezed):
		setter.Clock = sqlsource.ClockTime
	case presentDate.MatchString(squeezed):
		setter.Clock = sqlsource.ClockDate
	}
	if setter.Clock != sqlsource.NoClock && strings.Contains(strings.ToLower(setter.Expression), "utc_") {
		setter.Zone = "UTC"
	}
	call := nextValue.FindStringSubmatch(setter.Expression)
	if call == nil {
		return nil
	}
	sequence := sqldb.SplitName(call[1])
	if sequence.Visible {
		sequence = sqldb.TableName{Schema: schema, Name: sequence.Name}
	}
	setter.Counter = server.QuoteTable(sequence)
	// The sessions share one cache, so its size does not matter.
	var increment int64
	var cycles bool
	err := s.Scan(ctx, "SELECT increment, cycle_option FROM "+setter.Counter, nil, &increment, &cycles)
	if isDenied(err) {
		setter.Flaw = &sqlsource.Gap{Cause: fmt.Sprintf("sequence %q cannot be seen", sequence.Name), Remedy: "grant SELECT on " + setter.Counter}
		return nil
	}
	setter.Flaw = sqlsource.SequenceFlaw(setter.Counter, increment, cycles, "NOCYCLE")
	return err
}
