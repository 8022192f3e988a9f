package mongo

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/mongotest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// docsIn returns a database whose collection "docs" has the documents.
func docsIn(t *testing.T, documents ...string) *mongotest.Database {
	t.Helper()
	db := mongotest.New(t)
	db.Run(`{"create": "docs"}`)
	if len(documents) > 0 {
		db.Insert("docs", documents...)
	}
	return db
}

// by returns the options that read "docs" by a cursor, with no lag.
func by(cursor ...string) SourceOptions {
	return SourceOptions{Collection: "docs", CursorOptions: CursorOptions{Cursor: cursor, Lag: new(time.Duration)}}
}

// A reader is a source and a position in it.
type reader struct {
	t      *testing.T
	source reel.Source
	info   reel.SourceInfo
	at     reel.Range
}

func newSourceOn(t *testing.T, db *mongotest.Database, o SourceOptions) reel.Source {
	t.Helper()
	source, err := NewSource(db.Database, o)
	must(t, err)
	return source
}

func open(t *testing.T, db *mongotest.Database, o SourceOptions) *reader {
	t.Helper()
	return describe(t, newSourceOn(t, db, o))
}

func describe(t *testing.T, source reel.Source) *reader {
	t.Helper()
	info, err := source.Describe(t.Context())
	must(t, err)
	r := &reader{t: t, source: source, info: info}
	for r.at.Partition, r.at.From = range info.Start {
	}
	return r
}

// step reads one batch, up to r.at.Until if that is set.
func (r *reader) step(records int) ([]reel.Record, error) {
	var b reel.Batch
	b.Reset(reel.Limits{Records: records})
	got, err := r.source.Read(r.t.Context(), []reel.Range{r.at}, &b)
	if len(got) > 0 {
		r.at.From, r.at.Witness = got[0].Until, got[0].Witness
	}
	return b.Records, err
}

// copy reads to the present end in steps of a size.
func (r *reader) copy(records int) (all []reel.Record, err error) {
	bounds, err := r.source.Bounds(r.t.Context())
	if err != nil || bounds[0].Until == "" {
		return nil, err
	}
	r.at.Until = bounds[0].Until
	defer func() { r.at.Until = "" }()
	for {
		got, err := r.step(records)
		if all = append(all, got...); err != nil || len(got) == 0 {
			return all, err
		}
	}
}

// expect copies, and checks the field n of the records.
func (r *reader) expect(records int, want ...int) {
	r.t.Helper()
	all, err := r.copy(records)
	must(r.t, err)
	if got := numbers(r.t, all); !slices.Equal(got, want) {
		r.t.Fatalf("steps of %d gave %v, want %v", records, got, want)
	}
}

func numbers(t *testing.T, records []reel.Record) (all []int) {
	t.Helper()
	for _, r := range records {
		var doc struct{ N int }
		must(t, json.Unmarshal(r.Value, &doc))
		all = append(all, doc.N)
	}
	return all
}

// stops follows until there is an error.
func (r *reader) stops() (err error) {
	r.t.Helper()
	testenv.Eventually(r.t, "an error", func() bool {
		_, err = r.step(10)
		return err != nil
	})
	return err
}

func (r *reader) warns(words string) bool {
	return strings.Contains(strings.Join(r.info.Warnings, "\n"), words)
}

func expectRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if !reel.IsPermanent(err) {
		t.Fatalf("got %v, want a permanent error that says %q", err, words)
	}
	expectWords(t, err, words...)
}

func expectWords(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got %v, want an error that says %q", err, word)
		}
	}
	if strings.Contains(err.Error(), "secret") {
		t.Fatalf("the error shows the password: %v", err)
	}
}
