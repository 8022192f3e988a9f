package feed

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/recordform"
)

const (
	longestReply = 4 << 10
	// writeSize spares the link a second copy of the step.
	writeSize = 256 << 10
	// lastWords is how long a write may take once the feed is ending.
	lastWords = 2 * time.Second
)

var errHungUp = errors.New("the job has ended, or closed reel's standard input")

// A Link is the two pipes to a job. One message at a time awaits its acknowledgement.
type Link struct {
	out io.Writer
	buf []byte
	// torn is set while the job has only part of a message, after which no other may follow.
	torn bool

	// due is the step to be acknowledged, or 0.
	due   atomic.Int64
	acked chan struct{}
	// lost ends, with the cause, when no more replies can come.
	lost context.Context
}

// NewLink starts to read the job's replies. A read cannot be cancelled, so that
// goes on until they end or the process does.
func NewLink(replies io.Reader, out io.Writer) *Link {
	lost, lose := context.WithCancelCause(context.Background())
	l := &Link{out: out, acked: make(chan struct{}, 1), lost: lost}
	go func() { lose(l.listen(replies)) }()
	return l
}

func (l *Link) listen(replies io.Reader) error {
	lines := bufio.NewScanner(replies)
	lines.Buffer(nil, longestReply)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		var r reply
		// The line is not quoted: a job that prints here by mistake may print anything.
		if err := json.Unmarshal(line, &r, json.RejectUnknownMembers(true)); err != nil || r.Ack == nil {
			return errors.New(`the job sent a line that is not {"ack":STEP}; it must write nothing else to reel's standard input`)
		}
		switch due := l.due.Swap(0); due {
		case 0:
			return fmt.Errorf("the job acknowledged step %d when no acknowledgement was due; each message takes one", *r.Ack)
		case *r.Ack:
			l.acked <- struct{}{}
		default:
			return fmt.Errorf("the job acknowledged step %d in its place", *r.Ack)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf(`the job sent a line of over %d bytes, where {"ack":STEP} and a line feed belong`, longestReply)
	case err != nil:
		return fmt.Errorf("cannot read the job's replies: %w", err)
	}
	return errHungUp
}

// exchange sends a message with its records, and waits until the job has acknowledged the step.
func (l *Link) exchange(ctx context.Context, number int64, message any, records []reel.Record) error {
	defer reel.Waiting(ctx, fmt.Sprintf("the job to acknowledge step %d", number))()
	ctx, release := l.whileOpen(ctx)
	defer release()
	l.due.Store(number)
	err := l.send(ctx, message, records)
	if err == nil {
		select {
		case <-l.acked:
			return nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if len(l.acked) > 0 { // it acknowledged, and then left
		<-l.acked
		return nil
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("reel was told to stop, and the job did not answer in time")
	}
	return reel.Permanent(unacknowledged{number, err})
}

type unacknowledged struct {
	step  int64
	cause error
}

func (e unacknowledged) Error() string {
	return fmt.Sprintf("step %d was not acknowledged, so the next feed gives it again: %v", e.step, e.cause)
}

// whileOpen returns a context that also ends when the link is lost, with that cause.
func (l *Link) whileOpen(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.lost, func() { cancel(context.Cause(l.lost)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (l *Link) send(ctx context.Context, message any, records []reel.Record) error {
	if l.torn {
		return errors.New("the job did not take all of the message before it")
	}
	line, err := json.Marshal(message, json.Deterministic(true))
	if err != nil {
		return err
	}
	l.torn = true
	for l.buf = append(append(l.buf[:0], line...), '\n'); len(l.buf) > 0 || len(records) > 0; l.buf = l.buf[:0] {
		for ; len(records) > 0 && len(l.buf) < writeSize; records = records[1:] {
			l.buf = recordform.Append(l.buf, &records[0])
		}
		if err := l.write(ctx, l.buf); err != nil {
			return err
		}
	}
	l.torn = false
	return nil
}

// write gives up on a pipe that stays full after ctx has ended. The link is torn
// then, so nothing touches the bytes again.
func (l *Link) write(ctx context.Context, data []byte) error {
	written := make(chan error, 1)
	go func() {
		_, err := l.out.Write(data)
		written <- err
	}()
	var err error
	select {
	case err = <-written:
	case <-ctx.Done():
		select {
		case err = <-written:
		case <-time.After(lastWords):
			return context.Cause(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("the job no longer reads reel's standard output: %w", err)
	}
	return nil
}

// Fail tells the job why the feed ends, if it still listens.
func (l *Link) Fail(message string) {
	ending, cancel := context.WithCancel(context.Background())
	cancel()
	_ = l.send(ending, failure{Type: "error", Message: message}, nil) // standard error has it too
}
