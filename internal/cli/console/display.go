package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/reel/reel/internal/pause"
)

const (
	redrawEvery  = 200 * time.Millisecond
	measureEvery = 3 * time.Second
	logEvery     = 10 * time.Second
)

// A Display shows the progress of runs, as bars or as lines of the log.
type Display struct {
	Out  io.Writer // what is written here appears above the bars
	Log  *slog.Logger
	bars *mpb.Progress // nil without a terminal
}

// NewDisplay returns a display on a command's standard error.
func NewDisplay(out io.Writer, withBars bool) *Display {
	d := &Display{Out: out}
	if withBars {
		d.bars = mpb.New(mpb.WithOutput(out), mpb.WithRefreshRate(redrawEvery))
		d.Out = wholeLines{d.bars}
	}
	d.Log = NewLogger(d.Out)
	return d
}

// wholeLines starts each write at the left margin, where the terminal's echo of
// ^C would otherwise leave the start of a bar standing.
type wholeLines struct{ io.Writer }

func (w wholeLines) Write(text []byte) (int, error) {
	_, err := w.Writer.Write(append([]byte("\r"), text...))
	return len(text), err
}

// Close waits until the bars are gone.
func (d *Display) Close() {
	if d.bars != nil {
		d.bars.Wait()
	}
}

// A Task is work on records whose progress can be shown.
type Task interface {
	// Progress must be quick.
	Progress() Progress
	// Measure renews the estimate of the records ahead, and may ask a server.
	Measure(context.Context)
	// Log writes the progress as one line.
	Log(*slog.Logger)
}

// Progress is how far a [Task] has come.
type Progress struct {
	Step  int64   // is 0 at first, and changes whenever work has been done
	Read  int64   // records so far
	Ahead int64   // records yet to read, or -1
	Rate  float64 // records a second
}

// Remaining estimates the time to catch up, or returns 0.
func (p Progress) Remaining() time.Duration {
	if p.Ahead <= 0 || p.Rate == 0 {
		return 0
	}
	return max(time.Second, time.Duration(float64(p.Ahead)/p.Rate)*time.Second)
}

func (p Progress) describe() string {
	if p.Step == 0 {
		return "waiting for records"
	}
	text := fmt.Sprintf("%s read  %s/s", humanize.Comma(p.Read), humanize.Comma(int64(p.Rate)))
	if p.Ahead == 0 {
		return text + "  caught up"
	} else if left := p.Remaining(); left > 0 {
		return text + "  " + left.String() + " left"
	}
	return text
}

// Show follows a task until stop is called.
func (d *Display) Show(ctx context.Context, name string, task Task) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	if d.bars == nil {
		watching.Go(func() {
			onProgress(ctx, task, logEvery, logEvery, func() {
				task.Measure(ctx)
				task.Log(d.Log)
			})
		})
	} else {
		watching.Go(func() { onProgress(ctx, task, redrawEvery, measureEvery, func() { task.Measure(ctx) }) })
		watching.Go(func() { d.drawBar(ctx, name, task) })
	}
	return func() {
		cancel()
		watching.Wait()
	}
}

// onProgress calls act when work has been done since its last call, so an idle
// task costs nothing. It looks every poll, and rests for rest after acting.
func onProgress(ctx context.Context, task Task, poll, rest time.Duration, act func()) {
	var seen int64
	for wait := poll; pause.For(ctx, wait) == nil; {
		wait = poll
		if step := task.Progress().Step; step != seen {
			act()
			seen, wait = step, rest
		}
	}
}

func (d *Display) drawBar(ctx context.Context, name string, task Task) {
	// With no total at first, a bar does not complete when the task catches up.
	bar := d.bars.AddBar(0, mpb.BarWidth(30), mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return task.Progress().describe() })))
	defer bar.Abort(true)
	for pause.For(ctx, redrawEvery) == nil {
		if p := task.Progress(); p.Ahead >= 0 {
			bar.SetTotal(p.Read+p.Ahead, false)
			bar.SetCurrent(p.Read)
		}
	}
}

// ShowSteps follows work of a known number of steps. advance counts one.
func (d *Display) ShowSteps(name string, total int64) (advance, stop func()) {
	if d.bars != nil {
		// The total may be an estimate, so reaching it must not complete the bar.
		bar := d.bars.AddBar(0, mpb.BarWidth(30), mpb.PrependDecorators(decor.Name(name, decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.CountersNoUnit("%d of %d steps")))
		bar.SetTotal(total, false)
		return bar.Increment, func() { bar.Abort(true) }
	}
	done, logged := 0, time.Now()
	return func() {
		if done++; time.Since(logged) >= logEvery {
			d.Log.Info("progress", "pipeline", name, "steps", done, "of", total)
			logged = time.Now()
		}
	}, func() {}
}
