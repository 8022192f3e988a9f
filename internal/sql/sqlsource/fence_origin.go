package sqlsource

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A Catalog says how to find out, on one server, what sets a cursor.
type Catalog struct {
	// ViewQuery returns the text of the view with a schema and a name, if the user
	// may see it. ViewGrant says what shows a hidden one.
	ViewQuery, ViewGrant string
	// FoldsNames is true if a name without quotes stands for its lower case.
	FoldsNames bool
	// Setters returns the defaults and triggers that give a column its values.
	Setters func(ctx context.Context, s *Subject, b Base) ([]Setter, error)
}

// A Setter is one way in which the server fills a column. It is recognised if it
// has a Counter or a Clock.
type Setter struct {
	// Expression is as the server prints it. Trigger is empty for a default.
	Expression, Trigger string
	OnInsert, OnUpdate  bool
	// Counter names the sequence whose next value it gives, unchanged.
	Counter string
	// Sequence is the relation that drawing from the Counter locks, if any.
	Sequence sqldb.TableName
	// Clock is set if it gives a time that is no earlier than the start of the
	// transaction. Zone is that time's, or empty for the session's.
	Clock Clock
	Zone  string
	// Flaw is what keeps a Counter from rising.
	Flaw *Gap
}

// A Clock is the kind of time that a [Setter] gives.
type Clock int

// The clocks.
const (
	NoClock Clock = iota
	ClockTime
	ClockDate
)

// An Origin is what is known of where a cursor's values come from.
type Origin struct {
	Bases   []Base
	Setters []Setter
	// Filtered is true unless each row of the one table is in the result.
	Filtered bool
	// Gap is nil if the origin is one of those that a fence can wait for: one
	// rising counter, or the clock.
	Gap *Gap
}

// Trace finds the cursor's origin. A column that cannot be seen through is taken
// for the one of its name in the tables that the user has named.
func (s *Subject) Trace(ctx context.Context, catalog Catalog) (Origin, error) {
	t, cursor := &tracer{subject: s, catalog: &catalog}, s.rows.lead().Name
	c := t.relation(ctx, s.rows.table).columns[s.rows.cursor[0]]
	o := Origin{Filtered: t.filtered || c.unseen}
	if c.unseen {
		for _, table := range s.Named {
			if named, err := table.Column(cursor); err == nil {
				c.bases, c.unseen = append(c.bases, Base{table, named}), false
			}
		}
	}
	switch o.Bases = c.bases; {
	case t.err != nil:
		return o, t.err
	case c.computed:
		o.Gap = &Gap{Cause: fmt.Sprintf("cursor %q is computed, and need not rise", cursor), Remedy: "select a table's id or time as it is"}
	case c.unseen:
		o.Gap = &Gap{
			Cause:  fmt.Sprintf("the column behind cursor %q cannot be seen", cursor),
			Remedy: strings.TrimSuffix("name a table with that column in tables, or "+catalog.ViewGrant, ", or "),
		}
	}
	for _, b := range o.Bases {
		setters, err := catalog.Setters(ctx, s, b)
		if err != nil {
			return o, err
		}
		o.Setters, o.Gap = append(o.Setters, setters...), cmp.Or(o.Gap, s.judge(b, setters))
	}
	if o.Gap == nil && slices.ContainsFunc(o.Setters, func(other Setter) bool {
		return other.Counter != o.Setters[0].Counter || other.Zone != o.Setters[0].Zone
	}) {
		o.Gap = &Gap{Cause: fmt.Sprintf("cursor %q takes values from several sequences or time zones", cursor), Remedy: "have them all come from one", Always: true}
	}
	return o, nil
}

const chooseAnother = "set cursor to a column that the server fills from a sequence or its clock"

func (s *Subject) judge(b Base, setters []Setter) *Gap {
	if !slices.ContainsFunc(setters, func(setter Setter) bool { return setter.OnInsert }) {
		return &Gap{Cause: fmt.Sprintf("the application sets %q, and may commit its values in any order", b.Column.Name), Remedy: chooseAnother}
	}
	// A number or a text has no tick to wait out, and a time that is a midnight has the wrong one.
	byValue, kind := s.rows.dialect.TimesAsText, s.rows.lead().Type
	for _, setter := range setters {
		switch {
		case setter.Flaw != nil:
			return setter.Flaw
		case setter.Counter != "" && (schema.IsNumber(kind) || byValue):
		case setter.Clock != NoClock && (kind == reel.TypeDate || byValue):
		case setter.Clock == ClockTime && schema.IsTime(kind):
		default:
			by := "its default"
			if setter.Trigger != "" {
				by = fmt.Sprintf("trigger %q", setter.Trigger)
			}
			return &Gap{
				Cause: fmt.Sprintf("%q is set by %s to %.100s, which is not known to rise from one transaction to the next",
					b.Column.Name, by, strings.Join(strings.Fields(setter.Expression), " ")),
				Remedy: chooseAnother,
			}
		}
	}
	return nil
}

// Assignments returns the expressions that a trigger's body gives the column: in
// NEW, or by an UPDATE of its table. One that keeps the column's value is left out.
func (b Base) Assignments(syntax Syntax, body string) (expressions []string) {
	syntax.Parameter = `\b\B` // a body may have some
	tokens, err := syntax.tokens(body)
	name := strings.ToLower(b.Column.Name)
	if err != nil && strings.Contains(strings.ToLower(body), name) {
		return []string{"a value that cannot be made out"}
	}
	keeps := regexp.MustCompile(`^(?i:(?:old|new)\.\W?` + regexp.QuoteMeta(name) + `\W?)$`)
	add := func(value []token) {
		parts := [][]token{value}
		if len(value) == 2 && find(value, "coalesce", "ifnull") == 0 {
			parts = commaParts(value[1].inner)
		}
		for _, part := range parts {
			if len(part) > 0 && !keeps.MatchString(body[part[0].start:part[len(part)-1].end]) {
				expressions = append(expressions, body[part[0].start:part[len(part)-1].end])
			}
		}
	}
	for _, statement := range splitAt(tokens, ";") {
		set := find(statement, "set")
		updatesTable := set > 0 && strings.EqualFold(bare(statement[set-1]), b.Table.Name)
		for i := range statement {
			target, rest := cutPath(statement[i:])
			inNew := len(target) == len("a.b") && strings.HasSuffix(bare(target[0]), "new")
			if bare(target[len(target)-1]) != name || !inNew && (!updatesTable || len(target) > 1) {
				continue
			}
			switch into := find(statement[:i], "into"); {
			case into > 0 && find(statement[:into], "insert", "replace") < 0 && (into == i-1 || statement[i-1].text == ","):
				add(statement[find(statement[:into], "select")+1 : into])
			case i == 0 || find(statement[i-1:i], "begin", "then", "else", "loop", "set", ",") == 0:
				add(assigned(rest))
			}
		}
	}
	return expressions
}

// assigned returns the value, if tokens start with = or :=.
func assigned(tokens []token) []token {
	if tokens = skip(tokens, ":"); len(tokens) == 0 || tokens[0].text != "=" {
		return nil
	}
	if end := find(tokens, ",", "where"); end >= 0 {
		return tokens[1:end]
	}
	return tokens[1:]
}

var spacing = regexp.MustCompile(`[\s()]+`)

// Squeeze drops the white space and parentheses in which spellings of one call differ.
func Squeeze(expression string) string { return spacing.ReplaceAllString(expression, "") }

// SequenceFlaw returns nil for a sequence that only rises. noCycle is the server's word for that.
func SequenceFlaw(quoted string, increment int64, cycles bool, noCycle string) *Gap {
	flaw, change := "counts down", "INCREMENT 1"
	if increment >= 0 && !cycles {
		return nil
	} else if increment >= 0 {
		flaw, change = "starts again when it runs out", noCycle
	}
	return &Gap{Cause: "sequence " + quoted + " " + flaw, Remedy: "run ALTER SEQUENCE " + quoted + " " + change, Always: true}
}
