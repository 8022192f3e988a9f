package spark

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/test/testenv"
)

// shared serves most tests, as a new session costs more than many statements do.
var shared *sparkconn.Session

func TestMain(m *testing.M) {
	if url := os.Getenv("REEL_TEST_SPARK"); url != "" {
		var err error
		if shared, err = sparkconn.Open(sparkconn.Config{URL: url, Conf: map[string]string{
			// For a few rows, one task and no compiling are quickest.
			"spark.sql.files.minPartitionNum": "1", "spark.sql.leafNodeDefaultParallelism": "1",
			"spark.sql.codegen.factoryMode": "NO_CODEGEN", "spark.sql.adaptive.enabled": "false",
		}}); err != nil {
			panic(err)
		}
		defer shared.Close()
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !reel.IsPermanent(err) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a permanent error with %q", err, part)
		}
	}
}

func by(cursor ...string) CursorOptions {
	return CursorOptions{Cursor: cursor, Lag: new(time.Duration)}
}

// borrow returns a source in the shared session, which must not be closed.
func borrow(t *testing.T, statement string, o CursorOptions) *cursorSource {
	testenv.Spark(t)
	return newCursorSource(&query{session: shared, options: SourceOptions{Query: statement, CursorOptions: o}})
}

// A folder has files of ids, and is a view in the shared session.
type folder struct {
	t          *testing.T
	path, view string
}

func newFolder(t *testing.T) folder {
	testenv.Spark(t)
	f := folder{t, t.TempDir(), testenv.Name(t)}
	must(t, shared.Query(t.Context(), sparkconn.SQL(f.creation()), func(*sparkconn.Row) error { return nil }))
	return f
}

func (f folder) creation() string {
	return fmt.Sprintf("CREATE TEMPORARY VIEW %s (id bigint) USING csv OPTIONS (path %s)", f.view, sparkconn.QuoteText(f.path))
}

func (f folder) add(ids ...int64) {
	var lines []byte
	for _, id := range ids {
		lines = fmt.Appendln(lines, id)
	}
	hidden := filepath.Join(f.path, "_new")
	must(f.t, os.WriteFile(hidden, lines, 0o644))
	must(f.t, os.Rename(hidden, filepath.Join(f.path, fmt.Sprint(ids[0]))))
}

// everything returns the range that a new pipeline reads with --until-empty.
func everything(t *testing.T, s reel.Source) reel.Range {
	t.Helper()
	info, err := s.Describe(t.Context())
	must(t, err)
	ranges, err := s.Bounds(t.Context())
	must(t, err)
	ranges[0].From = info.Start[partitionName]
	return ranges[0]
}

// drain reads a range, and returns its steps and their records.
func drain(t *testing.T, s reel.Source, rest reel.Range, limits reel.Limits) (steps []reel.Range, records []reel.Record) {
	t.Helper()
	for {
		b := new(reel.Batch)
		b.Reset(limits)
		got, err := s.Read(t.Context(), []reel.Range{rest}, b)
		if must(t, err); len(got) == 0 {
			return steps, records
		}
		steps, records, rest.From = append(steps, got[0]), append(records, b.Records...), got[0].Until
	}
}

func values(records []reel.Record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.Value))
	}
	return texts
}

func counts(steps []reel.Range) (n []int64) {
	for _, step := range steps {
		n = append(n, step.Count)
	}
	return n
}
