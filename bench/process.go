//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// command gives a program a process group, so that its children stop with it.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return signalGroup(cmd, syscall.SIGTERM) }, 30*time.Second
	return cmd
}

func signalGroup(cmd *exec.Cmd, signal syscall.Signal) error {
	return syscall.Kill(-cmd.Process.Pid, signal)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

// underTime makes GNU time the parent of cmd, and returns a function that reads
// the peak memory afterwards. Linux starts a child's peak at its parent's size,
// which is 1 MiB for time and far more for this program.
func underTime(cmd *exec.Cmd, report string) (peakMiB func() (float64, error), err error) {
	cmd.Args = append([]string{"time", "--quiet", "--format=%M", "--output=" + report, cmd.Path}, cmd.Args[1:]...)
	cmd.Path, err = exec.LookPath("time")
	return func() (float64, error) {
		text, err := os.ReadFile(report)
		if err != nil {
			return 0, err
		}
		kib, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		return kib / 1024, err
	}, err
}

// groupCPU returns the CPU seconds that a running command and its children have used so far.
func groupCPU(cmd *exec.Cmd) (seconds float64, _ error) {
	const ticksASecond = 100
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, fmt.Errorf("the CPU time of a running process needs Linux: %w", err)
	}
	for _, process := range processes {
		if s, err := process.Stat(); err == nil && s.PGRP == cmd.Process.Pid { // the process may have ended
			seconds += s.CPUTime() + float64(s.CUTime+s.CSTime)/ticksASecond
		}
	}
	return seconds, nil
}
