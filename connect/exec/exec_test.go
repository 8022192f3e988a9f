//go:build unix

package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/reeltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTransform(t *testing.T, command ...string) *transform {
	t.Helper()
	if _, err := exec.LookPath(command[0]); err != nil {
		t.Skip(err)
	}
	made, err := NewTransform(Options{Command: command, Dir: t.TempDir()})
	must(t, err)
	made.(*transform).stderr = io.Discard
	return made.(*transform)
}

func rows(n int) *reel.Batch {
	b := &reel.Batch{Step: reel.Step{Number: 9, Kind: reel.KindData}}
	for i := range n {
		b.Add(reel.Record{Partition: "t/0", Offset: int64(i), Value: fmt.Appendf(nil, `{"id":%d}`, i)})
	}
	return b
}

func TestEchoChangesNothing(t *testing.T) {
	t.Parallel()
	in := rows(0)
	for range 3000 { // far more than a pipe holds
		for _, value := range [][]byte{nil, {}, []byte("null"), []byte("é\n"), []byte(`"a"`), {0xff}, []byte("[1]")} {
			in.Add(reel.Record{Key: value, Value: value, Offset: reel.NoOffset, Time: time.Unix(1, 1).UTC(), Headers: []reel.Header{{Key: "h", Value: value}}})
		}
	}
	for _, command := range [][]string{{"cat"}, {"cat", "/dev/stdin"},
		{"python3", "-c", "import sys, json\nfor line in sys.stdin.buffer: print(json.dumps(json.loads(line)))"}} {
		var out reel.Batch
		must(t, newTransform(t, command...).Apply(t.Context(), in, &out))
		if !reflect.DeepEqual(out.Records, in.Records) {
			t.Errorf("%s changed the records", command)
		}
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		script  string
		records int
		want    string
	}{
		{`seq 100000 >&2; echo boom >&2; exit 3`, 50_000, `(?s)step 9 .* exit status 3; .*100000\nboom$`},
		{`true`, 1, "without reading all"},
		{`head -n 1`, 50_000, "without reading all"},
		{`head -n 1; echo oops; sleep 600`, 50_000, "line 2: .*oops"},
		{`yes '{"value":1}'`, 1, "limit of 1 MiB"},
		{`kill -9 $$`, 1, "killed"},
	} {
		tr := newTransform(t, "sh", "-c", c.script)
		tr.mostGrowth = 1 << 20
		err := tr.Apply(t.Context(), rows(c.records), new(reel.Batch))
		if !reel.IsPermanent(err) || len(err.Error()) > 2*tailSize ||
			!regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %s", c.script, err, c.want)
		}
	}
}

// The child holds a named pipe open, so its end shows as the pipe's.
func TestTimeoutKillsChildren(t *testing.T) {
	t.Parallel()
	tr := newTransform(t, "sh", "-c", `echo stuck >&2; sleep 600 >alive & wait`)
	tr.Timeout = 2 * time.Second
	alive := filepath.Join(tr.Dir, "alive")
	must(t, syscall.Mkfifo(alive, 0o600))
	ended := make(chan error)
	go func() {
		_, err := os.ReadFile(alive)
		ended <- err
	}()
	err := tr.Apply(t.Context(), rows(50_000), new(reel.Batch))
	if !reel.IsPermanent(err) || !strings.Contains(err.Error(), "after 2s") || !strings.HasSuffix(err.Error(), "stuck") {
		t.Errorf("got %v", err)
	}
	select {
	case err := <-ended:
		must(t, err)
	case <-time.After(30 * time.Second):
		t.Error("the command's child is still running")
	}
}

func TestCancelIsNoFailureOfTheCommand(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := newTransform(t, "sleep", "600").Apply(ctx, rows(1), new(reel.Batch)); !errors.Is(err, context.DeadlineExceeded) || reel.IsPermanent(err) {
		t.Errorf("got %v", err)
	}
}

func TestSinkEnvironmentAndOutput(t *testing.T) {
	// Only the leader of a process group, which a terminal's Ctrl-C misses, can signal -$$.
	c := newTransform(t, "sh", "-c", `cat >/dev/null; kill -0 -$$ && echo $REEL_PIPELINE $REEL_STEP $REEL_RECORDS; echo note >&2`).command
	var stdout, stderr strings.Builder
	c.stdout, c.stderr = &stdout, &stderr
	b := rows(2)
	b.Mark.Pipeline = "orders"
	must(t, sink{c}.Write(t.Context(), b))
	b.Step.Kind, b.Step.Target = reel.KindRedo, new(int64(4))
	must(t, sink{c}.Write(t.Context(), b))
	if stdout.String() != "orders 9 2\norders 4 2\n" || stderr.String() != "note\nnote\n" {
		t.Errorf("got %q and %q", &stdout, &stderr)
	}
}

func TestFindingTheProgram(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "runs"), []byte("#!/bin/sh\ncat\n"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600))
	tr, err := NewTransform(Options{Command: []string{"./runs"}, Dir: dir})
	must(t, err)
	must(t, tr.Apply(t.Context(), rows(1), new(reel.Batch)))
	for program, want := range map[string]string{"": "empty", "runs": "not found", "./plain": "permission denied", "cat secret": "no shell"} {
		if _, err := NewSink(Options{Command: []string{program}, Dir: dir}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", program, err, want)
		}
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	reeltest.Sink(t, func(t *testing.T) reeltest.SinkFixture {
		dir := t.TempDir()
		return reeltest.SinkFixture{
			Open: func() reel.Sink {
				s, err := NewSink(Options{Command: []string{"sh", "-c", "cat >>out"}, Dir: dir})
				must(t, err)
				return s
			},
			IDs: func() (ids []int64) {
				text, _ := os.ReadFile(filepath.Join(dir, "out"))
				for _, match := range regexp.MustCompile(`"id":(\d+)`).FindAllSubmatch(text, -1) {
					id, _ := strconv.ParseInt(string(match[1]), 10, 64)
					ids = append(ids, id)
				}
				return ids
			},
		}
	})
}

func TestErrorRejectsTheInput(t *testing.T) {
	t.Parallel()
	const marks = `s/"id":[13]}/"id":"bad"},"error":"odd"/`
	for name, c := range map[string]struct{ script, want string }{
		"by offset, after a filter": {`/"id":0/d;` + marks, `[1 3] 1`},
		"by order":                  {marks + `;s/.*"value"/{"value"/`, `[1 3] 2`},
		"by value":                  {`/"id":0/d;s/"id":3}/"id":3.0},"error":"odd"/;s/.*"value"/{"value"/`, `[3] 2`},
		"by nothing":                {`/"id":0/d;` + marks + `;s/.*"value"/{"value"/`, `"odd" with a record that it was not given`},
	} {
		var out reel.Batch
		err := newTransform(t, "sed", c.script).Apply(t.Context(), rows(4), &out)
		got := fmt.Sprint(err)
		if rejects, ok := errors.AsType[reel.Rejects](err); ok && got == "odd" {
			var indexes []int
			for _, r := range rejects {
				indexes = append(indexes, r.Index)
			}
			got = fmt.Sprint(indexes, len(out.Records))
		}
		if !strings.Contains(got, c.want) || !reel.IsPermanent(err) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestPageExample(t *testing.T) {
	page, err := os.ReadFile("../../docs/guides/own-code.md")
	must(t, err)
	script := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1]
	var in, out reel.Batch
	for _, value := range [][]byte{[]byte(`{"email":"a@example.com"}`), []byte(`{"email":""}`), nil} {
		in.Add(reel.Record{Value: value})
	}
	rejects, _ := errors.AsType[reel.Rejects](newTransform(t, "python3", "-c", string(script)).Apply(t.Context(), &in, &out))
	if len(rejects) != 1 || rejects[0].Index != 1 || len(out.Records) != 2 || !strings.Contains(string(out.Records[0].Value), `"domain": "example.com"`) {
		t.Errorf("got %+v and the rejects %v", out.Records, rejects)
	}
}
