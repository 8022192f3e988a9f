package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/testenv"
)

// A feedSite is a folder with a pipeline file and a table of three items, and the job's end of a feed there.
type feedSite struct {
	*testing.T
	dir, broker string
	cmd         *exec.Cmd
	replies     io.WriteCloser
	pipe        io.ReadCloser
	lines       *bufio.Reader
	stderr      bytes.Buffer
}

func newFeedSite(t *testing.T) *feedSite {
	t.Parallel()
	s := &feedSite{T: t, dir: t.TempDir(), broker: "no broker"}
	s.source("{url: 'sqlite:shop.db', table: item, time: at}")
	s.sql(`CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, at TEXT);
		INSERT INTO item VALUES (1, 'née' || char(10) || '😀', '2026-01-09T00:00:01Z'), (2, NULL, '2026-01-09T00:00:02Z'), (3, 'c', '2026-01-09T00:00:03Z')`)
	return s
}

func (s *feedSite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *feedSite) source(settings string) {
	s.must(os.WriteFile(filepath.Join(s.dir, "reel.yaml"), []byte("name: items\nstep: {records: 2, interval: 50ms}\nsource: "+settings+"\n"), 0o600))
}

func (s *feedSite) sql(statements string) {
	db, err := sqlite.Open("sqlite:" + filepath.Join(s.dir, "shop.db"))
	s.must(err)
	defer db.Close()
	_, err = db.Exec(statements)
	s.must(err)
}

// kafka makes the source a topic with five records, stamped a second apart.
func (s *feedSite) kafka() {
	url, _ := testenv.FakeKafka(s, kfake.SeedTopics(1, "orders"))
	s.broker = strings.TrimPrefix(url, "kafka://")
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker))
	s.must(err)
	defer client.Close()
	for second := range 5 {
		record := &kgo.Record{Topic: "orders", Value: []byte("{}"), Timestamp: time.Date(2026, 1, 9, 0, 0, second, 0, time.UTC)}
		s.must(client.ProduceSync(s.Context(), record).FirstErr())
	}
	s.source("{url: '" + url + "/orders'}")
}

func (s *feedSite) command(words string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "reel", strings.Fields(words)...)
	cmd.Dir = s.dir
	return cmd
}

func (s *feedSite) reel(words string) string {
	s.Helper()
	out, err := s.command(words).CombinedOutput()
	if err != nil {
		s.Fatalf("reel %s: %v\n%s", words, err, out)
	}
	return string(out)
}

func (s *feedSite) start(words string) {
	cmd := s.command(words)
	s.stderr.Reset()
	s.cmd, cmd.Stderr = cmd, &s.stderr
	s.replies, _ = cmd.StdinPipe() // these fail only after Start
	s.pipe, _ = cmd.StdoutPipe()
	s.lines = bufio.NewReader(s.pipe)
	s.must(cmd.Start())
	s.Cleanup(func() { _ = cmd.Wait() })
}

func (s *feedSite) line() string {
	line, _ := s.lines.ReadString('\n')
	return strings.ReplaceAll(strings.TrimSuffix(line, "\n"), s.broker, "BROKER")
}

func (s *feedSite) send(line string) { _, _ = io.WriteString(s.replies, line+"\n") } // reel may have hung up

func (s *feedSite) ack(step int64) { s.send(fmt.Sprintf(`{"ack":%d}`, step)) }

func (s *feedSite) exits(status int, says string) {
	s.Helper()
	rest, _ := io.ReadAll(s.lines)
	_ = s.cmd.Wait()
	if got := s.cmd.ProcessState.ExitCode(); got != status || !strings.Contains(s.stderr.String(), says) || says == "" && len(rest) > 0 {
		s.Fatalf("exit status %d, want %d and %q, after:\n%.500s\n%s", got, status, says, rest, &s.stderr)
	}
}

type feedMessage struct {
	Type                 string
	Step                 int64
	Records              int
	Supersedes, Overlaps []int64
	Reset                bool
}

// next returns the next step or rewind, or the zero message at the end.
func (s *feedSite) next() (m feedMessage) {
	s.Helper()
	if line := s.line(); line != "" {
		s.must(json.Unmarshal([]byte(line), &m))
	}
	for range m.Records {
		s.line()
	}
	if m.Type == "hello" {
		return s.next()
	}
	return m
}

// drain acknowledges all that a feed has, and tells it in short.
func (s *feedSite) drain() string {
	s.Helper()
	var told []string
	s.start("feed --until-empty")
	for m := s.next(); m.Step != 0; m = s.next() {
		if s.ack(m.Step); m.Reset {
			told = append(told, fmt.Sprint("reset", m.Step, m.Supersedes, m.Overlaps))
		} else if m.Type == "rewind" {
			told = append(told, fmt.Sprint("rewind", m.Step, m.Supersedes, m.Overlaps))
		} else {
			told = append(told, fmt.Sprint(m.Step))
		}
	}
	s.exits(0, "items: read")
	return strings.Join(told, ", ")
}

func (s *feedSite) drains(want string) {
	s.Helper()
	if got := s.drain(); got != want {
		s.Fatalf("the feed gave %q, want %q", got, want)
	}
}

func (s *feedSite) refusesStep(step int, advice string) {
	s.Helper()
	if out, err := s.command(fmt.Sprint("rewind --yes --to-step ", step)).CombinedOutput(); err == nil || !strings.Contains(string(out), advice) {
		s.Fatalf("a rewind to step %d gave %v, want %q, after:\n%s", step, err, advice, out)
	}
}

// reach starts a feed, and acknowledges the steps before the given one.
func (s *feedSite) reach(step int64) {
	s.start("feed")
	for m := s.next(); m.Step != step; m = s.next() {
		if m.Step == 0 {
			s.exits(0, "step "+fmt.Sprint(step))
		}
		s.ack(m.Step)
	}
}

func (s *feedSite) abandon(step int64) {
	s.reach(step)
	s.must(s.replies.Close())
	s.exits(1, "was not acknowledged")
}

func (s *feedSite) play(vector string) {
	for line := range strings.Lines(vector) {
		mark, text, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(line, "@ ")), " ")
		number, _ := strconv.Atoi(text)
		switch mark {
		case "$":
			s.start(text)
		case "<":
			if got := s.line(); got != text {
				s.Fatalf("reel printed\n%s\nwant\n%s", got, text)
			}
		case ">":
			s.send(text)
		case "close":
			s.must(s.replies.Close())
		case "exit":
			s.exits(number, "")
		case "sql":
			s.sql(text)
		case "transform":
			s.source("{url: 'sqlite:shop.db', table: item, time: at}\ntransform: " + text)
		case "kafka":
			s.kafka()
		case "reel":
			s.reel(text)
		case "drain":
			s.drain()
		case "abandon":
			s.abandon(int64(number))
		case "#", "=", "fail", "stop":
		default:
			s.Fatalf("unknown line in the vector: %s", line)
		}
	}
}

func TestFeedFollowsTheVectors(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../../clients/vectors/reel/*.txt")
	var all strings.Builder
	for _, path := range paths {
		all.WriteString(readText(t, path))
		t.Run(filepath.Base(path), func(t *testing.T) { newFeedSite(t).play(readText(t, path)) })
	}
	samples := regexp.MustCompile(`(?m)^[<>] \{.*`).FindAllString(readText(t, "../../docs/guides/feed.md"), -1)
	for _, sample := range samples {
		if !strings.Contains(all.String(), sample) {
			t.Errorf("the page has a line that no vector has: %s", sample)
		}
	}
	if len(samples) == 0 {
		t.Error("the page has no samples")
	}
}

func TestFeedRefusesBadReplies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ reply, says string }{
		"text":       {"s3cret", `not {"ack":STEP}`},
		"string":     {`{"ack":"1"}`, `not {"ack":STEP}`},
		"empty":      {`{}`, `not {"ack":STEP}`},
		"more":       {`{"ack":1,"ok":false}`, `not {"ack":STEP}`},
		"other step": {`{"ack":2}`, "acknowledged step 2 in its place"},
		"huge":       {strings.Repeat("x", 1<<20), "over 4096 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFeedSite(t)
			s.reach(1)
			s.send(c.reply)
			if s.exits(1, c.says); strings.Contains(s.stderr.String(), "s3cret") {
				t.Error("the error repeats the reply")
			}
			s.drains("1, 2")
		})
	}
}

func TestFeedTakesOneReplyForEachStep(t *testing.T) {
	s := newFeedSite(t)
	s.reach(2)
	s.send("\ufeff\r\n" + ` { "ack": 2 }` + "\r")
	s.ack(2)
	s.exits(1, "no acknowledgement was due")
	s.drains("")
}

func TestFeedSurvivesAJobThatStopsReading(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*feedSite) io.Closer{
		"output": func(s *feedSite) io.Closer { return s.pipe },
		"input":  func(s *feedSite) io.Closer { return s.replies },
	} {
		t.Run(name, func(t *testing.T) {
			s := newFeedSite(t)
			s.sql("UPDATE item SET name = hex(zeroblob(2000000))")
			s.start("feed")
			s.line()
			s.line()
			s.must(leave(s).Close())
			_ = s.cmd.Wait()
			s.exits(1, "step 1 was not acknowledged")
			s.drains("1, 2")
		})
	}
}

func TestFeedFinishesItsStepAfterASignal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it sends a signal")
	}
	s := newFeedSite(t)
	s.reach(2)
	s.must(s.cmd.Process.Signal(os.Interrupt))
	s.ack(2)
	s.exits(0, "")
	s.drains("")
}

func TestFeedAnnouncesRewinds(t *testing.T) {
	t.Parallel()
	t.Run("until a step follows", func(t *testing.T) {
		s := newFeedSite(t)
		s.abandon(2)
		s.reel("rewind --to-latest --yes")
		s.drains("rewind3 [2] []")
		s.reel("rewind --to-earliest --yes")
		s.abandon(5)
		s.drains("rewind3 [2] [], rewind4 [1 2] [], 5, 6")
		s.drains("")
	})
	t.Run("to an idle job", func(t *testing.T) {
		s := newFeedSite(t)
		s.reach(2)
		s.ack(2)
		s.sql("DELETE FROM item WHERE id = 3")
		s.reel("rewind --to-step 1 --yes")
		if m := s.next(); fmt.Sprint(m) != "{rewind 3 0 [2] [] false}" {
			t.Fatalf("got %v", m)
		}
	})
	t.Run("by position", func(t *testing.T) {
		s := newFeedSite(t)
		s.kafka()
		s.drains("1, 2, 3")
		s.reel("rewind --to-record-time 2026-01-09T00:00:01Z --yes")
		s.drains("rewind4 [2 3] [1], 5, 6")
		s.refusesStep(1, "choose step 0 or an earlier one, or step 4 or")
		// Steps 5 and 6 hold offsets 1 to 4, of which only the last comes again.
		s.reel("rewind --to-record-time 2026-01-09T00:00:04Z --yes")
		s.drains("rewind7 [3] [6], 8")
		s.reel("rewind --to-step 5 --yes")
		s.drains("rewind9 [6 8] [], 10")
	})
	t.Run("within a file", func(t *testing.T) {
		s := newFeedSite(t)
		s.must(os.WriteFile(filepath.Join(s.dir, "items.csv"), []byte("id,at\n1,2026-01-01\n2,2026-01-02\n3,2026-01-03\n"), 0o600))
		s.source("{url: 'file:items.csv', time: at}")
		s.drains("1, 2")
		s.reel("rewind --to-record-time 2026-01-02 --yes")
		s.drains("rewind3 [2] [1], 4")
	})
	t.Run("with a cursor of text", func(t *testing.T) {
		s := newFeedSite(t)
		s.source("{url: 'sqlite:shop.db', table: item, cursor: at, lag: 0s}")
		s.sql("INSERT INTO item VALUES (4, 'd', '2026-01-09T00:00:04Z'), (5, 'e', '2026-01-09T00:00:05Z')")
		s.drains("1, 2, 3")
		s.reel("rewind --to-step 1 --yes")
		s.drains("rewind4 [2 3] [], 5, 6")
		s.refusesStep(2, "choose step 1 or an earlier one, or step 4 or")
		s.reel("rewind --to-step 1 --yes")
		s.drains("rewind7 [2 3 5 6] [], 8, 9")
	})
	t.Run("never past dropped output", func(t *testing.T) {
		s := newFeedSite(t)
		s.drains("1, 2")
		s.reel("rewind --to-earliest --yes")
		s.refusesStep(2, "choose step 0 or an earlier one, or step 3 or")
		s.drains("rewind3 [1 2] [], 4, 5")
	})
	t.Run("back from a skip", func(t *testing.T) {
		s := newFeedSite(t)
		s.abandon(2)
		s.reel("rewind --to-latest --yes")
		s.reel("rewind --to-step 2 --yes")
		s.drains("rewind3 [2] [], rewind4 [2] [], 5")
	})
	t.Run("not from before a reset", func(t *testing.T) {
		s := newFeedSite(t)
		s.drains("1, 2")
		s.reel("rewind --to-step 0 --yes")
		s.reel("reset --to-step 2 --yes")
		s.drains("reset4 [] []")
		s.reel("reset --to-earliest --yes")
		s.drains("reset5 [] [], 6, 7")
		s.reel("rewind --to-earliest --yes")
		s.drains("rewind8 [6 7] [], 9, 10")
	})
}

func TestFeedShowsInOtherCommands(t *testing.T) {
	s := newFeedSite(t)
	s.abandon(2)
	for command, pattern := range map[string]string{
		"status": `(?s)Sink +a job, through reel feed.*Pending +step 2.*Backlog +1 record`, "steps": `2 +data +pending`,
		"check": "at step 1, with this source and sink", "replay --step 1": `"offset":2`,
	} {
		if out := s.reel(command); !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("reel %s does not print %s:\n%s", command, pattern, out)
		}
	}
}
