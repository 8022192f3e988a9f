package mongo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

func (c *collection) describe(ctx context.Context) (info reel.SourceInfo, err error) {
	if c.entry, err = c.readEntry(ctx, false); err != nil {
		return info, err
	} else if c.entry.kind == "" {
		return info, c.missing(ctx)
	}
	e, err := c.readTail(ctx)
	if err != nil {
		return info, err
	}
	info.Unfollowable = c.unfollowable(e)
	if info.Unreachable, err = c.survey(ctx, info.Unfollowable == nil); err != nil {
		return info, err
	}
	if c.indexed, err = c.isIndexed(ctx); err != nil {
		return info, err
	}
	if setting, values := keyset.Beginning(keyset.Options(c.options.CursorOptions)); len(values) > 0 && e.stray != nil {
		return info, reel.Permanentf("%s: cursor %q has mixed types, such as %s and %s, and one value would pass over whole types: "+
			"give them one type, or put the condition in filter", setting, c.order.fields[0], kindOf(e.stray[0]), kindOf(e.last[0]))
	}
	start, err := c.beginning(e.last)
	if err != nil {
		return info, err
	}
	info.Identity, info.Start = c.identity(), map[string]reel.Position{c.documents.Name(): start}
	info.Warnings, info.Schemas = c.warnings(e, info.Unreachable), []*reel.Schema{c.schema}
	if len(c.options.Cursor) == 0 {
		info.MissesUpdates = errors.New("the sink upserts, but the cursor is _id, which an update does not move, so the sink would keep old rows: " +
			"set cursor to a field that each update raises, or to _id if documents never change")
	}
	if info.Unfollowable != nil {
		info.Guarantee = "the documents that are there are all read, and one that is added later is missed if it sorts behind the cursor"
	}
	return info, nil
}

func (c *collection) identity() string {
	text := "MongoDB " + c.String()
	if c.entry.uuid != "" {
		text += " (UUID " + c.entry.uuid + ")"
	}
	text += " by " + strings.Join(c.order.fields, ", ")
	if c.order.descending {
		text += " descending"
	}
	return text
}

// unfollowable says why new documents cannot be expected beyond the last, if that is so.
func (c *collection) unfollowable(e tail) error {
	if e.last == nil {
		return nil
	}
	switch field, k := c.order.fields[0], kindOf(e.last[0]); {
	case e.stray != nil:
		return fmt.Errorf("cursor %q has mixed types, such as %s and %s, and MongoDB sorts by type first, so following would miss new documents: "+
			"give them one type, or choose one with filter: '{%[1]q: {\"$type\": \"%[3]s\"}}'; --until-empty reads them all in a new pipeline", field, kindOf(e.stray[0]), k)
	case len(c.options.Cursor) == 0 && !k.rises():
		return fmt.Errorf("_id is of type %s, which need not rise, so following would miss new documents: "+
			"set cursor to a field that does (to _id, if it does), or copy what is there with --until-empty", k)
	}
	return nil
}

// survey makes, once, the checks that may go through all documents. It returns
// how many are out of reach.
func (c *collection) survey(ctx context.Context, followable bool) (_ int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.surveyed {
		if err = c.checkFields(ctx); err == nil {
			c.unreachable, err = c.Unreachable(ctx)
		}
		c.surveyed, c.followable = err == nil, followable
	}
	return c.unreachable, err
}

// Unreachable implements [keyset.Schemaless].
func (c *collection) Unreachable(ctx context.Context) (int64, error) {
	n, err := c.count(ctx, c.order.unreachable(), 0)
	return n, c.explain(err)
}

func (c *collection) warnings(e tail, unreachable int64) (warnings []string) {
	field := c.order.fields[0]
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	warn(unreachable > 0, "cursor %q is missing, null or NaN in %d of the documents, which are never read: fill it in, or choose another cursor", field, unreachable)
	warn(len(c.options.Cursor) == 0, "the cursor is _id, which follows inserts only: for updates, set cursor to a field that each update raises")
	warn(c.order.descending, "order is desc, so a new document is read only if its cursor is below all that were read")
	warn(e.last == nil && c.filter != nil, `filter matches no document yet: mind that types must match, so a date is {"$date": "…"} and an ObjectId {"$oid": "…"}`)
	if e.last != nil {
		k := kindOf(e.last[0])
		at, timed := timeOf(e.last[0])
		warn(e.stray != nil, "cursor %q has mixed types, which are read one after the other: "+
			"a document that is added later is read only if its type is the last, %s", field, k)
		warn(!k.rises(), "cursor %q is not a number or a time: a new document is read only if its value sorts last", field)
		warn(timed && !c.order.descending && time.Until(at) > time.Minute, "cursor %q holds times up to %s, and a document is read only once its time has come; "+
			"order: desc copies them all", field, at.UTC().Format(time.RFC3339))
	}
	keys, _ := bson.MarshalExtJSON(order{fields: c.order.fields}.sort(), false, false) // names and numbers cannot fail
	warn(!c.indexed && c.entry.kind != "view", "no index gives the documents in the cursor's order, so the server sorts them for every page and poll: "+
		"run db.getCollection(%q).createIndex(%s)", c.documents.Name(), keys)
	warn(!c.indexed && c.entry.kind == "view", "the server sorts view %s for every page and poll: "+
		"let it pass the cursor's fields on unchanged, and give its collection the index %s, in the view's collation", c, keys)
	warn(c.entry.hidden && c.entry.plain(), "the user may not list collections, so reel cannot notice by its UUID, but only by its documents, if %s is dropped and made again: "+
		"grant the role read on its database", c)
	return warnings
}
