package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/reel/reel"
)

// An entry is what the catalog says of a collection. It is zero if there is none.
type entry struct {
	kind string // "collection", "view" or "timeseries"
	// uuid is empty for a view, and if hidden, which is for lack of a grant.
	uuid   string
	hidden bool
}

// plain reports whether _id is unique, and the number of documents is known.
func (e entry) plain() bool { return e.kind == "collection" }

// namesOnly lists what any user may see: the collections that it has a grant on.
func namesOnly() *options.ListCollectionsOptionsBuilder {
	return options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true)
}

func (c *collection) readEntry(ctx context.Context, hidden bool) (entry, error) {
	if err := c.checkPrimary(ctx); err != nil {
		return entry{}, err
	}
	o := options.ListCollections()
	if hidden {
		o = namesOnly()
	}
	found, err := c.documents.Database().ListCollectionSpecifications(ctx, where("name", c.documents.Name()), o)
	if codeOf(err) == codeUnauthorized && !hidden {
		return c.readEntry(ctx, true)
	} else if err != nil || len(found) == 0 {
		return entry{}, err
	}
	e := entry{kind: found[0].Type, hidden: hidden}
	if id := found[0].UUID; id != nil {
		e.uuid = strings.Trim(string(appendBinary(nil, id.Subtype, id.Data)), `"`)
	}
	return e, nil
}

var errNotPrimary = errors.New("the server is not the primary, and may lack the latest documents: connect to the replica set, without directConnection")

// checkPrimary is for a direct connection, on which the driver lets a secondary answer.
func (c *collection) checkPrimary(ctx context.Context) error {
	reply, err := c.documents.Database().RunCommand(ctx, where("hello", 1), options.RunCmd().SetReadPreference(readpref.Primary())).Raw()
	if primary, _ := reply.Lookup("isWritablePrimary").BooleanOK(); err == nil && !primary {
		return errNotPrimary
	}
	return err
}

// checkSame fails if the collection is no longer the one that positions refer to.
func (c *collection) checkSame(ctx context.Context) error {
	switch now, err := c.readEntry(ctx, c.entry.hidden); {
	case err != nil:
		return err
	case now.hidden != c.entry.hidden && now.kind != "":
		return reel.Permanentf("the user may no longer list %s: grant the role read on its database again", c)
	case now != c.entry:
		return fmt.Errorf("%w: %s was dropped or replaced, so its %w; `reel reset` accepts a new one", reel.ErrChanged, c, reel.ErrRecordsGone)
	}
	return nil
}

// A missingError says that a collection is not among those that exist.
type missingError struct {
	database, name string
	others         []string
}

// Collections lets `reel init` offer the choice.
func (e missingError) Collections() []string { return e.others }

func (e missingError) Error() string {
	text := fmt.Sprintf("database %q has no collection %q that this user can see", e.database, e.name)
	if len(e.others) == 0 {
		return text + ", nor any other: check the database in the URL, and that the user has the role read on it"
	}
	return text + ": it has " + listOf(e.others)
}

func (c *collection) missing(ctx context.Context) error {
	db := c.documents.Database()
	names, err := db.ListCollectionNames(ctx, bson.D{}, namesOnly())
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "system.") })
	slices.Sort(names)
	return reel.Permanent(missingError{db.Name(), c.documents.Name(), names})
}

// checkFields fails if there are documents, and none has a field that a setting names.
func (c *collection) checkFields(ctx context.Context) error {
	sample, err := c.findOne(ctx, bson.D{}, options.FindOne())
	if sample == nil {
		return err
	}
	for _, setting := range []struct {
		name   string
		fields []string
	}{{"cursor", c.options.Cursor}, {"key", c.options.Key}, {"time", []string{c.options.Time}}} {
		for _, field := range setting.fields {
			// A key or a time can also be a field with dots in its name, which no query finds.
			if field == "" || setting.name != "cursor" && !sample.Lookup(field).IsZero() {
				continue
			}
			if doc, err := c.findOne(ctx, where(field, where("$exists", true)), options.FindOne()); err != nil {
				return err
			} else if doc == nil {
				return reel.Permanentf("%s: no document of %s has the field %q: the first has %s", setting.name, c, field, listOf(pathsOf(bsoncore.Document(sample), "")))
			}
		}
	}
	return nil
}

func pathsOf(doc bsoncore.Document, prefix string) (paths []string) {
	elements, _ := doc.Elements() // those before a fault will do
	for _, e := range elements {
		if inner, ok := e.Value().DocumentOK(); ok && len(inner) > bsoncore.EmptyDocumentLength {
			paths = append(paths, pathsOf(inner, prefix+e.Key()+".")...)
		} else {
			paths = append(paths, prefix+e.Key())
		}
	}
	return paths
}

func listOf(names []string) string {
	const most = 50
	if len(names) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// isIndexed asks the planner, which also knows of views, collations and partial indexes.
func (c *collection) isIndexed(ctx context.Context) (bool, error) {
	find := bson.D{{Key: "find", Value: c.documents.Name()}, {Key: "filter", Value: c.matching(c.order.reachable())},
		{Key: "sort", Value: c.order.sort()}, {Key: "limit", Value: 1}}
	plan, err := c.documents.Database().RunCommand(ctx, bson.D{{Key: "explain", Value: find}, {Key: "verbosity", Value: "queryPlanner"}},
		options.RunCmd().SetReadPreference(readpref.Primary())).Raw()
	return err == nil && !sorts(bsoncore.Document(plan)), err
}

// sorts reports whether the chosen plan has a stage that sorts.
func sorts(plan bsoncore.Document) bool {
	elements, _ := plan.Elements()
	return slices.ContainsFunc(elements, func(e bsoncore.Element) bool {
		switch v := e.Value(); {
		case e.Key() == "rejectedPlans", e.Key() == "command":
			return false
		case e.Key() == "$sort", e.Key() == "stage" && v.Equal(valueOf("SORT")):
			return true
		default:
			return (v.Type == bsoncore.TypeEmbeddedDocument || v.Type == bsoncore.TypeArray) && sorts(v.Data)
		}
	})
}
