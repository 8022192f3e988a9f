package exec

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/recordform"
)

const (
	defaultTimeout = 10 * time.Minute
	// lingering is how long error output is awaited from processes that outlive the command.
	lingering = time.Second
	inputPart = 64 << 10
	tailSize  = 2 << 10
)

// A command is a program that was found. Messages give its name and never its
// arguments, which may hold secrets.
type command struct {
	Options
	name, path     string
	stdout, stderr io.Writer
}

func newCommand(o Options) (*command, error) {
	if len(o.Command) == 0 || o.Command[0] == "" {
		return nil, errors.New("the command is empty: give a program and its arguments, such as [python3, extract.py]")
	}
	if o.Timeout < 0 {
		return nil, errors.New("the command's timeout cannot be negative")
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the command cannot run in %s, which is not a folder", dir)
	}
	o.Command, o.Dir, o.Timeout = slices.Clone(o.Command), dir, cmp.Or(o.Timeout, defaultTimeout)
	name, program := o.Command[0], o.Command[0]
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	path, err := exec.LookPath(program)
	if err == nil {
		return &command{Options: o, name: name, path: path, stdout: os.Stdout, stderr: os.Stderr}, nil
	}
	if first, _, spaced := strings.Cut(name, " "); spaced {
		return nil, fmt.Errorf("cannot run the program \"%s …\": no shell splits a command, so give each argument as an item of the list", first)
	}
	return nil, fmt.Errorf("cannot run the program %q: %w; name one in PATH, or an executable file such as ./extract.py", name, errors.Unwrap(err))
}

// run gives the command one step, and its output to read unless that is nil. Any
// failure is permanent, except that of ctx.
func (c *command) run(ctx context.Context, b *reel.Batch, read func(io.Reader) error) error {
	step := b.Step.Number
	if b.Step.Kind == reel.KindRedo && b.Step.Target != nil {
		step = *b.Step.Target
	}
	defer reel.Waiting(ctx, fmt.Sprintf("the command %s to finish step %d", c.name, step))()
	timed, cancel := context.WithTimeoutCause(ctx, c.Timeout,
		fmt.Errorf("was stopped after %s: mend it, or raise its timeout or lower step.records", c.Timeout))
	defer cancel()

	errorOutput := &tail{to: c.stderr}
	cmd := &exec.Cmd{Path: c.path, Args: c.Command, Dir: c.Dir, SysProcAttr: detached(), WaitDelay: lingering,
		Stdout: c.stdout, Stderr: errorOutput}
	cmd.Env = append(cmd.Environ(), "REEL_STEP="+strconv.FormatInt(step, 10), "REEL_RECORDS="+strconv.Itoa(len(b.Records)))
	if b.Mark.Pipeline != "" {
		cmd.Env = append(cmd.Env, "REEL_PIPELINE="+b.Mark.Pipeline)
	}
	err := converse(timed, cmd, b.Records, read)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return reel.Permanentf("in step %d the command %s %w%s", step, c.name, err, errorOutput.quote())
}

// converse runs cmd to its end. Its error continues the sentence "the command …".
func converse(ctx context.Context, cmd *exec.Cmd, records []reel.Record, read func(io.Reader) error) (err error) {
	// Linux ties the command's life to the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// This process keeps the input's reading end open, to see what is left in it.
	unread, input, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("did not start: %w", err)
	}
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		feed(input, records)
	}()
	defer func() {
		unread.Close()
		input.Close()
		<-fed
	}()
	cmd.Stdin = unread

	output := io.NopCloser(nil)
	if read != nil {
		cmd.Stdout = nil
		output, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("did not start: %w", err)
	}
	kill := func() {
		killTree(cmd.Process)
		output.Close() // a process that has left the group may hold the other end
	}
	spare := context.AfterFunc(ctx, kill)
	if read != nil {
		if err = read(output); err != nil {
			kill()
		}
	}
	exit := cmd.Wait()
	switch {
	case !spare():
		return context.Cause(ctx)
	case err != nil:
		return err
	case exit != nil && !errors.Is(exit, exec.ErrWaitDelay):
		err = fmt.Errorf("failed: %w", exit)
	default:
		if n, _ := unread.Read(make([]byte, 1)); n == 0 {
			return nil
		}
		err = errors.New("ended without reading all its input, which would lose records: make it read to the end")
	}
	kill()
	return err
}

// feed writes the records until they end or the pipe is closed, which only a step
// that has failed does.
func feed(input io.WriteCloser, records []reel.Record) {
	defer input.Close()
	var part []byte
	for i := range records {
		if part = recordform.Append(part, &records[i]); len(part) >= inputPart || i == len(records)-1 {
			if _, err := input.Write(part); err != nil {
				return
			}
			part = part[:0]
		}
	}
}

// A tail passes on what is written to it, and keeps the last bytes.
type tail struct {
	to   io.Writer
	last []byte
}

func (t *tail) Write(p []byte) (int, error) {
	_, _ = t.to.Write(p) // a closed standard error must not fail a step
	t.last = append(t.last, p...)
	t.last = slices.Delete(t.last, 0, max(0, len(t.last)-tailSize))
	return len(p), nil
}

func (t *tail) quote() string {
	text := bytes.TrimSpace(bytes.ToValidUTF8(t.last, nil))
	if len(text) == 0 {
		return ""
	}
	return "; its error output ends:\n" + string(text)
}
