package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/series"
)

const seriesHeader = "timestamp,value"

// A timeline is a series on the real broker, which its first writer creates. Its
// input is rows, which are lines of CSV under seriesHeader.
type timeline struct {
	*topic
	url    string
	series *series.Topic
}

func newTimeline(t *testing.T) *timeline {
	t.Helper()
	url, name := testenv.Kafka(t), testenv.Name(t)
	s := &timeline{topic: &topic{t: t, name: name, broker: strings.TrimPrefix(url, "kafka://")}, url: url + "/" + name}
	var err error
	s.series, err = series.Open(series.Connection{URL: s.url})
	must(t, err)
	t.Cleanup(func() {
		s.series.Close()
		client, err := kgo.NewClient(kgo.SeedBrokers(s.broker))
		must(t, err)
		defer client.Close()
		_, err = kadm.NewClient(client).DeleteTopics(context.Background(), name, name+"-head", name+"-state")
		must(t, err)
	})
	return s
}

func sampleRows(t *testing.T, name string) []string {
	t.Helper()
	data, err := os.ReadFile(testenv.Data(t, name))
	must(t, err)
	return strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
}

func rowTime(row string) time.Time {
	at, _ := time.Parse(time.DateTime, row[:len(time.DateTime)]) // a zero time fails any comparison
	return at
}

func rowValues(rows []string) (values []string) {
	for _, row := range rows {
		at, value, _ := strings.Cut(row, ",")
		values = append(values, fmt.Sprintf(`{"timestamp":%q,"value":%s}`, at, value))
	}
	return values
}

// load starts a command that reads the rows from a file.
func (s *timeline) load(command string, rows []string, flags ...string) *process {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "rows.csv")
	must(s.t, os.WriteFile(path, []byte(seriesHeader+"\n"+strings.Join(rows, "\n")), 0o600))
	return s.loadFile(command, path, flags...)
}

func (s *timeline) loadFile(command, path string, flags ...string) *process {
	s.t.Helper()
	return start(s.t, append([]string{"series", command, s.url, path, "--time", "timestamp", "--json"}, flags...)...)
}

func (p *process) summary() (summary series.Summary) {
	p.t.Helper()
	must(p.t, json.Unmarshal([]byte(p.exits(0).stdout.String()), &summary))
	return summary
}

// A fed is a process that waits for rows on its standard input.
type fed struct {
	*process
	input io.WriteCloser
}

func (s *timeline) pipe(command string, flags ...string) fed {
	s.t.Helper()
	args := append([]string{"series", command, s.url, "--time", "timestamp", "--format", "csv", "--json"}, flags...)
	p := &process{t: s.t, cmd: exec.Command(binary, args...), ended: make(chan struct{}), endsWithin: patience}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	input, err := p.cmd.StdinPipe()
	must(s.t, err)
	must(s.t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // exits reads the status
	}()
	s.t.Cleanup(p.kill)
	return fed{p, input}.send([]string{seriesHeader})
}

func (f fed) send(rows []string) fed {
	f.t.Helper()
	if _, err := io.WriteString(f.input, strings.Join(rows, "\n")+"\n"); err != nil {
		f.fatalf("takes no input: %v", err)
	}
	return f
}

func (f fed) finish() series.Summary {
	f.t.Helper()
	must(f.t, f.input.Close())
	return f.summary()
}

// awaitSpan waits, while p runs, until a span of one of the kinds has reached a row's time.
func (s *timeline) awaitSpan(p *process, row string, kinds ...series.SpanKind) {
	s.t.Helper()
	p.until(fmt.Sprintf("%s to be %v", row, kinds), func() bool {
		time.Sleep(20 * time.Millisecond) // a status takes many requests
		status, err := s.series.Status(s.t.Context())
		return err == nil && slices.ContainsFunc(status.Spans, func(span series.Span) bool {
			return slices.Contains(kinds, span.Kind) && !span.To.Before(rowTime(row))
		})
	})
}

func (s *timeline) read(flags ...string) []string {
	s.t.Helper()
	return strings.FieldsFunc(run(s.t, append([]string{"series", "read", s.url, "--format", "value"}, flags...)...), isLineEnd)
}

func isLineEnd(r rune) bool { return r == '\n' }

func (s *timeline) follow() *process {
	s.t.Helper()
	return start(s.t, "series", "read", s.url, "--follow", "--format", "value")
}

// expectSeen checks that a follower comes to print exactly the rows.
func expectSeen(follower *process, rows []string) {
	follower.t.Helper()
	want := rowValues(rows)
	follower.until("the last row", func() bool { return strings.Contains(follower.stdout.String(), want[len(want)-1]) })
	expectSequence(follower.t, "the follower", strings.FieldsFunc(follower.stop().stdout.String(), isLineEnd), want)
}

// expect checks, with a plain consumer, that the topic holds exactly the rows, and that none is parked.
func (s *timeline) expect(rows []string) {
	s.t.Helper()
	expectSequence(s.t, "the topic", s.values(), rowValues(rows))
	status, err := s.series.Status(s.t.Context())
	must(s.t, err)
	if len(status.Spans) != 1 || !status.First.Equal(rowTime(rows[0])) || !status.Last.Equal(rowTime(rows[len(rows)-1])) {
		s.t.Fatalf("the status does not show the rows as one span: %+v", status)
	}
}

func expectSequence(t *testing.T, where string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s has %d records of %d, and number %d is %s, not %s", where, len(got), len(want), i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s has %d records, not %d", where, len(got), len(want))
	}
}
