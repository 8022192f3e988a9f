package jq

import (
	"syscall"
	"time"
)

// cpuTime returns how long the process has run, on all processors together.
func cpuTime() time.Duration {
	const self, tick = ^syscall.Handle(0), 100 * time.Nanosecond
	var created, exited, kernel, user syscall.Filetime
	_ = syscall.GetProcessTimes(self, &created, &exited, &kernel, &user) // it fails only for a wrong handle
	ticks := func(t syscall.Filetime) time.Duration {
		return time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)
	}
	return (ticks(kernel) + ticks(user)) * tick
}
