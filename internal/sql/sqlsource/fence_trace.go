package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A Base is a column of a table, as opposed to one of a view or a query.
type Base struct {
	Table  *sqldb.Table
	Column *sqldb.Column
}

// A traced column of a result takes its values from bases, and from nowhere else
// unless one of the flags is set.
type traced struct {
	name  string
	bases []Base
	// computed is set for an expression, and unseen for what comes out of a
	// function, a temporary table or a view whose text is hidden.
	computed, unseen bool
}

func (c *traced) add(other traced) {
	c.bases, c.computed, c.unseen = slices.Concat(c.bases, other.bases), c.computed || other.computed, c.unseen || other.unseen
}

// A result is what a SELECT, or an item after its FROM, gives.
type result struct {
	alias   string
	columns []traced
	// open is true if it has further columns, of which nothing is known.
	open bool
}

// column returns all that a name can mean in the results.
func column(results []result, name string) traced {
	c, found, open := traced{name: name}, false, false
	for _, r := range results {
		open = open || r.open
		for _, candidate := range r.columns {
			if strings.EqualFold(candidate.name, name) {
				c.add(candidate)
				found = true
			}
		}
	}
	if !found {
		c.unseen, c.computed = open, !open
	}
	return c
}

// named gives the columns the names that the server or a column list has for them.
func (r result) named(names []string) result {
	renamed := result{alias: r.alias}
	for i, name := range names {
		c := column([]result{r}, name)
		if !r.open && len(names) == len(r.columns) {
			c = r.columns[i]
		}
		c.name = name
		renamed.columns = append(renamed.columns, c)
	}
	return renamed
}

// A tracer follows columns through the text of queries and views, since only
// some servers tell where a result's column comes from. The server has accepted
// the text. Whatever the tracer does not understand comes out as computed or unseen.
type tracer struct {
	subject *Subject
	catalog *Catalog
	// filtered is set once it has met anything that can keep a table's row out of the result.
	filtered bool
	err      error
}

// A scope is the text that tokens point into, and the WITH queries in sight.
type scope struct {
	text string
	with map[string]result
}

func (t *tracer) relation(ctx context.Context, table *sqldb.Table) result {
	var r result
	var names []string
	for i := range table.Columns {
		c := &table.Columns[i]
		names, r.columns = append(names, c.Name), append(r.columns, traced{name: c.Name, bases: []Base{{table, c}}})
	}
	if !table.View {
		return r
	}
	text := strings.TrimSuffix(t.subject.rows.relation, " t")
	if !table.Query {
		text = ""
		t.err = errors.Join(t.err, t.subject.Scan(ctx, t.catalog.ViewQuery, []any{table.Schema, table.Name}, &text))
	}
	tokens, _ := t.subject.rows.dialect.Syntax.tokens(text) // without any, the columns are unseen
	if len(tokens) > 0 && tokens[0].text == "create" {
		tokens = tokens[phrase(tokens, "as")+1:]
	}
	return t.query(ctx, scope{text: text}, tokens).named(names)
}

func (t *tracer) query(ctx context.Context, in scope, tokens []token) result {
	if len(tokens) > 0 && tokens[0].text == "with" {
		in, tokens = t.with(ctx, in, tokens[1:])
	}
	if i := find(tokens, "union", "intersect", "except"); i >= 0 {
		t.filtered = true
		r, other := t.query(ctx, in, tokens[:i]), t.query(ctx, in, skip(tokens[i+1:], "all", "distinct"))
		if r.open || other.open || len(r.columns) != len(other.columns) {
			return result{open: true}
		}
		r.columns = slices.Clone(r.columns)
		for i := range r.columns {
			r.columns[i].add(other.columns[i])
		}
		return r
	}
	t.filtered = t.filtered || find(tokens, "where", "having", "limit", "offset", "fetch", "group", "distinct") >= 0
	switch {
	case len(tokens) > 0 && tokens[0].text == "(":
		return t.query(ctx, in, tokens[0].inner)
	case len(tokens) > 1 && tokens[0].text == "table":
		r, _ := t.fromItem(ctx, in, tokens[1:])
		return r
	case len(tokens) > 0 && tokens[0].text == "select":
		return t.selection(ctx, in, tokens[1:])
	}
	return result{open: true}
}

// with reads the queries of a WITH, and returns what follows them.
func (t *tracer) with(ctx context.Context, outer scope, tokens []token) (scope, []token) {
	in := scope{text: outer.text, with: map[string]result{}}
	maps.Copy(in.with, outer.with)
	recursive := len(tokens) > 0 && tokens[0].text == "recursive"
	for tokens = skip(tokens, "recursive"); len(tokens) > 2; tokens = tokens[1:] {
		name, names := bare(tokens[0]), tokens[1].inner
		if tokens = skip(tokens[find(tokens, "as")+1:], "not", "materialized"); len(tokens) == 0 {
			break
		}
		if recursive {
			in.with[name] = result{open: true}
		}
		in.with[name] = withColumnList(t.query(ctx, in, tokens[0].inner), names)
		if tokens = tokens[1:]; len(tokens) == 0 || tokens[0].text != "," {
			break
		}
	}
	return in, tokens
}

func withColumnList(r result, list []token) result {
	var names []string
	for _, name := range commaParts(list) {
		names = append(names, bare(name[0]))
	}
	switch {
	case names == nil:
		return r
	case len(names) != len(r.columns):
		return result{open: true}
	}
	return r.named(names)
}

// selection reads what follows the word SELECT.
func (t *tracer) selection(ctx context.Context, in scope, tokens []token) (r result) {
	if tokens = skip(tokens, "all", "distinct", "straight_join", "sql_no_cache"); len(tokens) > 1 && tokens[0].text == "on" {
		tokens = tokens[2:]
	}
	if end := find(tokens, "where", "group", "having", "window", "order", "limit", "fetch", ";"); end >= 0 {
		tokens = tokens[:end]
	}
	var from []result
	for i := 1; i < len(tokens); i++ {
		if tokens[i].text == "from" && tokens[i-1].text != "distinct" && tokens[i-1].text != "." {
			from, tokens = t.from(ctx, in, tokens[i+1:]), tokens[:i]
		}
	}
	for _, item := range commaParts(tokens) {
		if item[len(item)-1].text != "*" {
			r.columns = append(r.columns, selected(from, item))
			continue
		}
		for _, source := range qualifiedBy(from, item) {
			r.columns, r.open = append(r.columns, source.columns...), r.open || source.open
		}
	}
	return r
}

// qualifiedBy returns the results that a column's path, such as o.id, points into.
func qualifiedBy(from []result, path []token) []result {
	if len(path) < len("a.b") {
		return from
	}
	return slices.DeleteFunc(slices.Clone(from), func(r result) bool { return r.alias != bare(path[len(path)-3]) })
}

// selected traces an item of a select list. A function that returns one of its
// arguments' values passes them on.
func selected(from []result, item []token) (c traced) {
	path, rest := cutPath(item)
	if len(path) == 1 && len(rest) > 0 && rest[0].text == "(" && find(path, "greatest", "coalesce", "max") == 0 {
		for _, argument := range commaParts(rest[0].inner) {
			c.add(selected(from, argument))
		}
		rest = rest[1:]
	} else {
		c = column(qualifiedBy(from, path), bare(path[len(path)-1]))
	}
	if rest = skip(rest, "as"); len(rest) > 1 || len(rest) == 1 && rest[0].text == "(" {
		c = traced{computed: true}
	}
	if len(rest) > 0 {
		c.name = bare(rest[len(rest)-1])
	}
	return c
}

func (t *tracer) from(ctx context.Context, in scope, tokens []token) (items []result) {
	for {
		if tokens = skip(tokens, "only", "lateral"); len(tokens) == 0 {
			return items
		}
		if tokens[0].text == "(" && !isQuery(tokens[0].inner) {
			items = append(items, t.from(ctx, in, tokens[0].inner)...)
		} else {
			var item result
			item, tokens = t.fromItem(ctx, in, tokens)
			items = append(items, item)
		}
		next := find(tokens, ",", "join", "straight_join")
		if next < 0 {
			return items
		}
		t.filtered, tokens = true, tokens[next+1:]
	}
}

func isQuery(tokens []token) bool {
	return find(tokens, "select", "values", "table", "union", "intersect", "except") >= 0 || len(tokens) == 1 && isQuery(tokens[0].inner)
}

// afterItem are the words that may stand where an alias could.
var afterItem = []string{
	",", "join", "straight_join", "inner", "left", "right", "full", "cross", "natural", "on", "using",
	"use", "force", "ignore", "partition", "indexed", "not", "tablesample", "for", "offset", "where", "order",
}

// fromItem reads a table, a subquery or a function with its alias, and returns what follows.
func (t *tracer) fromItem(ctx context.Context, in scope, tokens []token) (result, []token) {
	path, rest := cutPath(tokens)
	name := bare(path[len(path)-1])
	r, isWith := in.with[name]
	switch {
	case path[0].text == "(":
		r = t.query(ctx, in, path[0].inner)
	case len(rest) > 0 && rest[0].text == "(":
		r, rest = result{open: true}, rest[1:]
	case !isWith || len(path) > 1:
		r = t.table(ctx, in, path)
	}
	if rest = skip(rest, "as"); len(rest) > 0 && !slices.Contains(afterItem, rest[0].text) {
		if name, rest = bare(rest[0]), rest[1:]; len(rest) > 0 {
			r = withColumnList(r, rest[0].inner)
		}
	}
	r.alias = name
	return r, rest
}

func (t *tracer) table(ctx context.Context, in scope, path []token) result {
	var name strings.Builder
	r := t.subject.rows
	for _, part := range path[max(0, len(path)-len("a.b")):] {
		switch text := in.text[part.start:part.end]; {
		case text[0] == '[':
			name.WriteString(r.dialect.Quote(text[1 : len(text)-1]))
		case t.catalog.FoldsNames && text[0] != '"':
			name.WriteString(part.text)
		default:
			name.WriteString(text)
		}
	}
	table, err := r.lookUpOther(ctx, name.String())
	if err != nil {
		if !reel.IsPermanent(err) {
			t.err = errors.Join(t.err, err)
		}
		return result{open: true}
	}
	return t.relation(ctx, table)
}

// lookUpOther describes a table by the name that it has in the source's statements.
func (r rows) lookUpOther(ctx context.Context, name string) (table *sqldb.Table, err error) {
	err = r.dialect.prepared(ctx, r.db, r.setup, func(ctx context.Context, conn *sql.Conn) (err error) {
		table, err = r.dialect.Lookup(ctx, conn, name)
		return err
	})
	return table, err
}

// cutPath splits tokens, of which there is at least one, after a name with its qualifiers.
func cutPath(tokens []token) (path, rest []token) {
	n := 1
	for n+1 < len(tokens) && tokens[n].text == "." {
		n += 2
	}
	return tokens[:n], tokens[n:]
}

// find returns where one of the words first stands, other than as a name, or -1.
func find(tokens []token, words ...string) int {
	first := -1
	for _, word := range words {
		if i := phrase(tokens, word); i >= 0 && (first < 0 || i < first) {
			first = i
		}
	}
	return first
}

func skip(tokens []token, words ...string) []token {
	for len(tokens) > 0 && slices.Contains(words, tokens[0].text) {
		tokens = tokens[1:]
	}
	return tokens
}

func commaParts(tokens []token) [][]token { return splitAt(tokens, ",") }

// splitAt returns the parts between the separators that are not empty.
func splitAt(tokens []token, separator string) (parts [][]token) {
	for len(tokens) > 0 {
		end := slices.IndexFunc(tokens, func(t token) bool { return t.text == separator })
		if end < 0 {
			return append(parts, tokens)
		} else if end > 0 {
			parts = append(parts, tokens[:end])
		}
		tokens = tokens[end+1:]
	}
	return parts
}
