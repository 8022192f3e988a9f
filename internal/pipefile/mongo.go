package pipefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/mongo"
)

var mongoConnector = connector{
	kind: "MongoDB", prefixes: []string{"mongodb://", "mongodb+srv://"},
	source: func() settings[reel.Source] { return &mongoSource{} },
}

type mongoSource struct {
	location
	Collection string `yaml:"collection" required:"the collection or view to read" doc:"The collection or view to read."`
	Filter     string `yaml:"filter" doc:"A query in Extended JSON, in quotes, that documents must match."`
	cursorSettings
}

func (s *mongoSource) open(f *File) (reel.Source, error) {
	source, client, err := mongo.OpenSource(s.URL, mongo.SourceOptions{Collection: s.Collection, Filter: s.Filter, CursorOptions: mongo.CursorOptions(s.cursorOptions())})
	if err == nil {
		f.closers = append(f.closers, client)
	}
	return source, err
}

func (s *mongoSource) draft(ctx context.Context, d *draft, url string) error {
	const lag, noCollection = "5s", "$" // which is in no collection's name
	s.URL, s.Collection = url, cmp.Or(d.table, noCollection)
	if err := s.Lag.UnmarshalText([]byte(lag)); err != nil {
		return err
	}
	source, err := s.open(d.file)
	if err != nil {
		return RequestError{err}
	}
	info, err := source.Describe(ctx)
	var missing interface{ Collections() []string }
	if errors.As(err, &missing) && d.table == "" {
		switch names := missing.Collections(); len(names) {
		case 0:
			return errors.New("the database has no collection that this user can see")
		case 1:
			d.table = names[0]
			return s.draft(ctx, d, url)
		default:
			return RequestError{fmt.Errorf("choose a collection with --table: %s", strings.Join(names, ", "))}
		}
	} else if err != nil {
		return err
	}
	d.subject, d.table = s.Collection, ""
	d.url("SOURCE", url)
	d.setting("collection", s.Collection, "")
	d.setting("lag", lag, "a guess: longer than a write takes to be replicated, plus the difference between clocks")
	d.comment("The cursor is _id, which follows inserts only.")
	d.comment("To follow updates too, name a field that every change raises:")
	d.comment("cursor: updated_at")
	d.comment(`filter: '{"status": "paid"}'  # Extended JSON`)
	if info.Unfollowable != nil {
		d.comment("Note: " + info.Unfollowable.Error() + ".")
	}
	return nil
}
