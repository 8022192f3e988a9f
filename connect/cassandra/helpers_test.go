package cassandra

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv/cqltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b T) bool { return reflect.DeepEqual(a, b) }) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func expectRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if !reel.IsPermanent(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a permanent error that says %q", err, words)
	}
}

var noLag = CursorOptions{Lag: new(time.Duration)}

func newSource(t *testing.T, c Connection, o SourceOptions) *Source {
	t.Helper()
	s, err := NewSource(c, o)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// A reader reads a source of one partition as a pipeline does.
type reader struct {
	t *testing.T
	*Source
	info reel.SourceInfo
	at   reel.Range
}

// open describes a source whose query has {} for the table.
func open(t *testing.T, table cqltest.Table, query string, o CursorOptions) *reader {
	t.Helper()
	return describe(t, newSource(t, Connection{Session: table.Session}, SourceOptions{Query: table.Fill(query), CursorOptions: o}))
}

func describe(t *testing.T, s *Source) *reader {
	t.Helper()
	info, err := s.Describe(t.Context())
	must(t, err)
	r := &reader{t: t, Source: s, info: info}
	for name, start := range info.Start {
		r.at = reel.Range{Partition: name, From: start}
	}
	return r
}

// step reads at most n records, or the default number for 0, and moves on.
func (r *reader) step(n int) ([]reel.Record, error) {
	var b reel.Batch
	b.Reset(reel.Limits{Records: n})
	got, err := r.Read(r.t.Context(), []reel.Range{r.at}, &b)
	if len(got) > 0 {
		r.at.From, r.at.Witness = got[0].Until, got[0].Witness
	}
	return b.Records, err
}

func (r *reader) poll(n int) []reel.Record {
	r.t.Helper()
	records, err := r.step(n)
	must(r.t, err)
	return records
}

func (r *reader) untilEnd() *reader {
	r.t.Helper()
	bounds, err := r.Bounds(r.t.Context())
	must(r.t, err)
	r.at.Until = bounds[0].Until
	return r
}

func (r *reader) between(from, until reel.Position) []int {
	r.t.Helper()
	r.at.From, r.at.Until, r.at.Witness = from, until, ""
	return ids(r.poll(0))
}

// oneByOne reads to the end, and returns each record's id and position.
func (r *reader) oneByOne() (all []int, positions []reel.Position) {
	r.t.Helper()
	for r.untilEnd(); len(all) < 1000; {
		records := r.poll(1)
		if len(records) == 0 {
			break
		}
		all, positions = append(all, ids(records)...), append(positions, r.at.From)
	}
	return all, positions
}

// ids gives 0 for a record that has none.
func ids(records []reel.Record) (all []int) {
	for _, r := range records {
		var value struct{ ID int }
		if err := json.Unmarshal(r.Value, &value); err != nil {
			panic(err)
		}
		all = append(all, value.ID)
	}
	return all
}

func values(records []reel.Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}
