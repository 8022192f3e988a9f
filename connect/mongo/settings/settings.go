// Package settings is how a pipeline file names a MongoDB collection. It is for the reel command alone.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mongo"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/quoting"
	"github.com/reel/reel/internal/pipefile/connector"
)

// Connector is this package's entry in the list of connectors.
var Connector = connector.Connector{
	Kind: "MongoDB", Title: "MongoDB", Prefixes: []string{"mongodb://", "mongodb+srv://"},
	Doc:    "A `mongodb://` or `mongodb+srv://` connection string that names the database.",
	Source: func() connector.Source { return &source{} },
}

type source struct {
	connector.Location
	Collection string `yaml:"collection" required:"the collection or view to read" doc:"The collection or view to read."`
	Filter     string `yaml:"filter" code:"true" doc:"A query in Extended JSON, in quotes, that documents must match."`
	keyset.Options
}

func (*source) Language([]string) *quoting.Language { return quoting.JSON }

func (s *source) Open(env *connector.Env) (reel.Source, error) {
	source, client, err := mongo.OpenSource(s.URL, mongo.SourceOptions{Collection: s.Collection, Filter: s.Filter, CursorOptions: mongo.CursorOptions(s.Options)})
	if err == nil {
		env.Own(client)
	}
	return source, err
}

func (s *source) Draft(ctx context.Context, d *connector.Draft, url string) error {
	const lag, noCollection = 5 * time.Second, "$" // which is in no collection's name
	s.URL, s.Collection, s.Lag = url, cmp.Or(d.Table, noCollection), new(lag)
	source, err := s.Open(d.Env)
	if err != nil {
		return connector.RequestError{Err: err}
	}
	info, err := source.Describe(ctx)
	var missing interface{ Collections() []string }
	if errors.As(err, &missing) && d.Table == "" {
		switch names := missing.Collections(); len(names) {
		case 0:
			return errors.New("the database has no collection that this user can see")
		case 1:
			d.Table = names[0]
			return s.Draft(ctx, d, url)
		default:
			return connector.RequestError{Err: fmt.Errorf("choose a collection with --table: %s", strings.Join(names, ", "))}
		}
	} else if err != nil {
		return err
	}
	d.Subject, d.Table = s.Collection, ""
	d.URL(url)
	d.Setting("collection", s.Collection, "")
	d.Setting("lag", lag.String(), "a guess: longer than a write takes to be replicated, plus the difference between clocks")
	d.Comment("The cursor is _id, which follows inserts only.")
	d.Comment("To follow updates too, name a field that every change raises:")
	d.Comment("cursor: updated_at")
	d.Comment(`filter: '{"status": "paid"}'  # Extended JSON`)
	if info.Unfollowable != nil {
		d.Comment("Note: " + info.Unfollowable.Error() + ".")
	}
	return nil
}
