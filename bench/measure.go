//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A job is done in several ways.
type job struct {
	title string
	rows  int
	ways  []*way
}

type way struct {
	name string
	// prepare empties the destination and returns the next run.
	prepare func(context.Context) (trial, error)
	slow    bool // it takes -slow-runs
	base    *way // what its time is compared with, if anything
	targets []target
	// guarantee is what a peer promises about delivery. Other ways have none.
	guarantee string
	rivalry   []target // reel's targets against a peer

	samples []sample
}

// A trial is one run.
type trial struct {
	cmd   *exec.Cmd
	check func(context.Context) error
	// begun, if set, tells when start-up is over.
	begun probe
	// done, if set, tells when a command that never ends has done the job.
	done probe
	// fatal, if set, is what such a command logs when it gives up.
	fatal string
}

type probe func(context.Context) (bool, error)

// A sample is what one run took. Its wall and CPU seconds include those of start-up.
type sample struct{ wall, cpu, startWall, startCPU, peakMiB float64 }

func wall(s sample) float64       { return s.wall }
func cpu(s sample) float64        { return s.cpu }
func startWall(s sample) float64  { return s.startWall }
func startCPU(s sample) float64   { return s.startCPU }
func steadyWall(s sample) float64 { return s.wall - s.startWall }
func steadyCPU(s sample) float64  { return s.cpu - s.startCPU }
func peakMiB(s sample) float64    { return s.peakMiB }

func (w *way) all(figure func(sample) float64) (values []float64) {
	for _, s := range w.samples {
		values = append(values, figure(s))
	}
	return values
}

func (w *way) median(figure func(sample) float64) float64 { return median(w.all(figure)) }
func (w *way) peak() float64                              { return slices.Max(w.all(peakMiB)) }
func (w *way) ratio() float64                             { return w.median(wall) / w.base.median(wall) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// measure lets the ways take turns, so that a drift in the machine's speed
// touches all alike.
func (w *workload) measure(ctx context.Context, j job, o options) error {
	for run := range max(o.runs, o.slowRuns) {
		for _, way := range j.ways {
			if way.slow && run >= o.slowRuns || !way.slow && run >= o.runs {
				continue
			}
			if err := w.addSample(ctx, j.title, way); err != nil {
				return fmt.Errorf("%s, %s: %w", j.title, way.name, err)
			}
		}
	}
	return nil
}

// addSample takes a run that counts, and tells how it went.
func (w *workload) addSample(ctx context.Context, title string, way *way) error {
	s, err := w.sample(ctx, way)
	if err == nil {
		way.samples = append(way.samples, s)
		fmt.Fprintf(os.Stderr, "%s, %s, run %d: %.2f s, %.2f s of CPU, %.0f MiB\n", title, way.name, len(way.samples), s.wall, s.cpu, s.peakMiB)
	}
	return err
}

func (w *workload) sample(ctx context.Context, way *way) (s sample, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	t, err := way.prepare(ctx)
	if err != nil {
		return s, err
	}
	if file, ok := t.cmd.Stdout.(*os.File); ok {
		defer file.Close()
	}
	peak, err := underTime(t.cmd, w.newPath())
	if err != nil {
		return s, err
	}
	log := &watchedLog{fatal: t.fatal, stop: cancel}
	t.cmd.Stderr = log
	if t.cmd.Stdout == nil {
		t.cmd.Stdout = log
	}
	syscall.Sync() // or this run would pay for writing the last one's pages
	if s, err = t.run(ctx); err != nil {
		return s, fmt.Errorf("%w\n%s", err, &log.text)
	}
	if s.peakMiB, err = peak(); err != nil {
		return s, err
	}
	return s, t.check(ctx)
}

// A watchedLog keeps what a command prints, and stops one that has given up.
type watchedLog struct {
	text  strings.Builder
	fatal string
	stop  func()
}

func (l *watchedLog) Write(text []byte) (int, error) {
	l.text.Write(text)
	if l.fatal != "" && strings.Contains(l.text.String(), l.fatal) {
		l.stop()
	}
	return len(text), nil
}

func (t trial) run(ctx context.Context) (s sample, err error) {
	started := time.Now()
	if err := t.cmd.Start(); err != nil {
		return s, err
	}
	running, ended := context.WithCancelCause(ctx)
	waited := make(chan error, 1)
	go func() {
		err := t.cmd.Wait()
		ended(errors.New("the command ended early"))
		waited <- err
	}()
	reach := func(p probe) (wall, cpu float64, err error) {
		if err := p.await(running); err != nil {
			return 0, 0, err
		}
		wall = time.Since(started).Seconds()
		cpu, err = groupCPU(t.cmd)
		return wall, cpu, err
	}
	if t.begun != nil {
		s.startWall, s.startCPU, err = reach(t.begun)
	}
	if err == nil && t.done == nil {
		err = <-waited
		s.wall, s.cpu = time.Since(started).Seconds(), (t.cmd.ProcessState.UserTime() + t.cmd.ProcessState.SystemTime()).Seconds()
		return s, err
	}
	if err == nil {
		s.wall, s.cpu, err = reach(t.done)
	}
	// GNU time outlives this signal. The status after it says nothing: the output is checked.
	_ = signalGroup(t.cmd, syscall.SIGINT)
	<-waited
	return s, err
}

func (p probe) await(ctx context.Context) error {
	for tick := time.Tick(50 * time.Millisecond); ; <-tick {
		reached, err := p(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if reached || err != nil {
			return err
		}
	}
}
