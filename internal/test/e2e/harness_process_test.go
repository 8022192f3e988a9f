package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	// The test cache does not see what "go build" reads. With this import, a
	// change to the program runs the tests again.
	_ "github.com/reel/reel/internal/cli"
)

// patience bounds the wait for a process. It only runs out in a test that fails.
const patience = 2 * time.Minute

var binary string

func TestMain(m *testing.M) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "build reel:", err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "reel-e2e-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// Windows needs the suffix, and the others do not mind it.
	binary = filepath.Join(dir, "reel.exe")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../../../cmd/reel")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return 0, err
	}
	defer func() { quitChromium() }()
	return m.Run(), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output collects a stream and can be read while the process writes to it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A process is one call of the binary. It does not outlive its test.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
	endsWithin     time.Duration
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return launch(t, exec.Command(binary, args...))
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, ended: make(chan struct{}), endsWithin: patience}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = t.TempDir(), &p.stdout, &p.stderr
	must(t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // exits reads the status
	}()
	t.Cleanup(p.kill)
	return p
}

// run calls the binary, which must succeed, and returns its standard output.
func run(t *testing.T, args ...string) string {
	t.Helper()
	return start(t, args...).exits(0).stdout.String()
}

func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("reel %s: %s\nstandard error:\n%s", p.cmd.Args[1], fmt.Sprintf(format, args...), &p.stderr)
}

// exits waits for the process to end with the status.
func (p *process) exits(status int) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(p.endsWithin):
		p.fatalf("still runs after %v", p.endsWithin)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.fatalf("exit status %d, want %d", got, status)
	}
	return p
}

// says checks that the last line on standard error has all the words.
func (p *process) says(words ...string) *process {
	p.t.Helper()
	text := strings.TrimSpace(p.stderr.String())
	last := text[strings.LastIndexByte(text, '\n')+1:]
	for _, word := range words {
		if !mentions(last, word) {
			p.fatalf("the last line does not say %q", word)
		}
	}
	return p
}

// hides checks that the process printed the secret nowhere.
func (p *process) hides(secret string) *process {
	p.t.Helper()
	if strings.Contains(p.stdout.String()+p.stderr.String(), secret) {
		p.fatalf("printed the secret %q", secret)
	}
	return p
}

// until waits for a condition, during which the process must keep running. It
// polls often enough to notice single steps.
func (p *process) until(what string, done func() bool) {
	p.t.Helper()
	deadline := time.After(patience)
	for pause := time.Millisecond; !done(); pause = min(pause+pause/20, 200*time.Millisecond) {
		select {
		case <-p.ended:
			p.fatalf("ended (%v) before %s", p.cmd.ProcessState, what)
		case <-deadline:
			p.fatalf("waited %v for %s", patience, what)
		case <-time.After(pause):
		}
	}
}

// runs checks that the process has not ended.
func (p *process) runs() {
	p.t.Helper()
	select {
	case <-p.ended:
		p.fatalf("has ended (%v)", p.cmd.ProcessState)
	default:
	}
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.fatalf("cannot be sent %v: %v", s, err)
	}
}

// stop ends a run as Ctrl-C does.
func (p *process) stop() *process {
	p.t.Helper()
	p.signal(os.Interrupt)
	return p.exits(0)
}

// kill ends the process as kill -9 does.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.ended
}

func mentions(text, word string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(word))
}
