package elastic

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func by(index string, cursor ...string) SourceOptions {
	return SourceOptions{Index: index, CursorOptions: CursorOptions{Cursor: cursor, Lag: new(time.Duration)}}
}

// A reader stands in for a pipeline.
type reader struct {
	*testing.T
	*Source
	at   reel.Position
	step reel.Limits
	// witness is that of at.
	witness string
}

func open(t *testing.T, url string, o SourceOptions) *reader {
	t.Helper()
	return connect(t, Connection{URL: url}, o)
}

func connect(t *testing.T, c Connection, o SourceOptions) *reader {
	t.Helper()
	source, err := NewSource(c, o)
	must(t, err)
	t.Cleanup(func() { source.Close() })
	return &reader{T: t, Source: source, step: reel.Limits{Records: 2}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *reader) describe() reel.SourceInfo {
	r.Helper()
	info, err := r.Describe(r.Context())
	must(r.T, err)
	return info
}

func (r *reader) read(ctx context.Context, until reel.Position) ([]reel.Record, error) {
	var b reel.Batch
	b.Reset(r.step)
	got, err := r.Read(ctx, []reel.Range{{Partition: r.index.name, From: r.at, Until: until, Witness: r.witness}}, &b)
	if len(got) > 0 {
		r.at, r.witness = got[0].Until, got[0].Witness
	}
	return b.Records, err
}

// drain reads up to the present end.
func (r *reader) drain() (records []reel.Record) {
	r.Helper()
	bounds, err := r.Bounds(r.Context())
	must(r.T, err)
	for bounds[0].Until != "" {
		step, err := r.read(r.Context(), bounds[0].Until)
		if must(r.T, err); len(step) == 0 {
			break
		} else if len(step) > r.step.Records {
			r.Fatalf("a step has %d records", len(step))
		}
		records = append(records, step...)
	}
	return records
}

// follows expects just these ids to come, and then nothing.
func (r *reader) follows(want ...int) {
	r.Helper()
	var records []reel.Record
	testenv.Eventually(r.T, fmt.Sprint("the records ", want), func() bool {
		step, err := r.read(r.Context(), "")
		must(r.T, err)
		records = append(records, step...)
		return len(step) == 0 && len(records) >= len(want)
	})
	r.expect(records, want...)
}

func (r *reader) ids(records []reel.Record) (ids []int) {
	r.Helper()
	for _, record := range records {
		var value struct {
			ID int `json:"id"`
		}
		must(r.T, json.Unmarshal(record.Value, &value))
		ids = append(ids, value.ID)
	}
	return ids
}

func (r *reader) expect(records []reel.Record, want ...int) {
	r.Helper()
	if got := r.ids(records); !slices.Equal(got, want) {
		r.Fatalf("got the records %v, want %v; now at %s", got, want, r.at)
	}
}

func expectError(t *testing.T, err error, permanent bool, words ...string) {
	t.Helper()
	if err == nil || reel.IsPermanent(err) != permanent || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("got the error %v (permanent: %v), want one with %q (permanent: %v)", err, reel.IsPermanent(err), words, permanent)
	}
}

func (r *reader) refuses(words ...string) {
	r.Helper()
	_, err := r.Describe(r.Context())
	expectError(r.T, err, true, words...)
}

// documents makes one for each id from first to last, with more members if given.
func documents(first, last int, more string) (made []string) {
	for id := first; id <= last; id++ {
		made = append(made, fmt.Sprintf(`{"id":%d%s}`, id, more))
	}
	return made
}

func span(first, last int) (ids []int) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}
