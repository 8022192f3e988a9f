package sparkconn

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// A Relation is a plan for rows. It never changes, and making one calls no server.
type Relation struct {
	plan *wire.Relation
	// suspects look like secrets, and may be none.
	secrets, suspects []string
}

// SQL is the rows of a query.
func SQL(query string) Relation {
	r := Relation{plan: &wire.Relation{Query: &wire.Relation_Query{Text: query}}, suspects: credentialsIn(query)}
	if passwordInURL().MatchString(query) {
		r.secrets = r.suspects
	}
	return r
}

// read is the rows of a data source. Predicates split a JDBC table into one task for each.
func read(format string, options, secrets map[string]string, predicates []string) Relation {
	source := &wire.Relation_Source{Format: format, Options: merged(options, secrets), Predicates: predicates}
	return Relation{plan: &wire.Relation{Read: &wire.Relation_Read{Source: source}}, secrets: optionSecrets(options, secrets)}
}

func merged(options, more map[string]string) map[string]string {
	all := make(map[string]string, len(options)+len(more))
	maps.Copy(all, options)
	maps.Copy(all, more)
	return all
}

// derive returns a relation whose plan is made of r and the others.
func (r Relation) derive(plan *wire.Relation, others ...Relation) Relation {
	r.plan = plan
	for _, other := range others {
		r.secrets, r.suspects = slices.Concat(r.secrets, other.secrets), slices.Concat(r.suspects, other.suspects)
	}
	return r
}

// With lets the text of a relation made by [SQL] read a view, or one more, for this plan alone.
func (r Relation) With(name string, view Relation) Relation {
	with := &wire.Relation_With{Root: r.plan, Views: []*wire.Relation{view.as(name).plan}}
	if earlier := r.plan.With; earlier != nil {
		with.Root, with.Views = earlier.Root, slices.Concat(earlier.Views, with.Views)
	}
	return r.derive(&wire.Relation{With: with}, view)
}

func (r Relation) as(name string) Relation {
	return r.derive(&wire.Relation{Alias: &wire.Relation_Alias{Input: r.plan, Name: name}})
}

func (r Relation) where(condition string) Relation {
	return r.derive(&wire.Relation{Filter: &wire.Relation_Filter{Input: r.plan, Condition: expression(condition)}})
}

// Select makes a column of each expression.
func (r Relation) Select(columns ...string) Relation {
	project := &wire.Relation_Project{Input: r.plan}
	for _, column := range columns {
		project.Expressions = append(project.Expressions, expression(column))
	}
	return r.derive(&wire.Relation{Project: project})
}

// observations numbers the plans that observe, by which Spark tells them apart.
var observations atomic.Int64

// counted has Spark count the rows as they pass, and report that under the name.
func (r Relation) counted(name string) Relation {
	return r.derive(&wire.Relation{
		Common:  &wire.Relation_Common{Id: observations.Add(1)},
		Observe: &wire.Relation_Observe{Input: r.plan, Name: name, Aggregates: []*wire.Expression{expression("count(*)")}},
	})
}

// union is a balanced tree, since servers limit the nesting of a message.
func union(parts []Relation) Relation {
	if len(parts) == 1 {
		return parts[0]
	}
	left, right := union(parts[:len(parts)/2]), union(parts[len(parts)/2:])
	both := &wire.Relation_Combine{Left: left.plan, Right: right.plan, Kind: wire.Relation_Combine_UNION, All: true}
	return left.derive(&wire.Relation{Combine: both}, right)
}

func expression(text string) *wire.Expression {
	return &wire.Expression{Text: &wire.Expression_Text{Sql: text}}
}

// QuoteName writes one identifier in Spark SQL.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Spark replaces ${name} anywhere in a statement, so a literal must not spell it.
var textEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "${", `$\{`)

// QuoteText writes a string literal in Spark SQL.
func QuoteText(text string) string { return "'" + textEscapes.Replace(text) + "'" }
