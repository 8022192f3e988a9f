//go:build unix

package jq

import (
	"syscall"
	"time"
)

// cpuTime returns how long the process has run, on all processors together.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
