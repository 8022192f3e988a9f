// Package timing holds the periods that tests would otherwise have to wait out.
// Users cannot set them, and correctness rests on none of them.
//
// A Go test assigns to them before any pipeline runs. A test of the binary
// divides them all when it links:
//
//	go build -ldflags '-X github.com/reel/reel/internal/timing.divisor=5' ./cmd/reel
package timing

import (
	"strconv"
	"time"
)

var (
	// Heartbeat is how often a worker shows in the ledger that it is alive.
	Heartbeat = Scaled(time.Second)
	// Lapse is how long after its last heartbeat a worker counts as gone. It
	// decides only who works; the epochs keep that safe.
	Lapse = Scaled(10 * time.Second)
	// Lasting is how long a wait takes before it is worth telling.
	Lasting = Scaled(2 * time.Second)
	// UnknownLimit is how long an error of no known class is retried.
	UnknownLimit = Scaled(30 * time.Second)
	// StopGrace is how long the step in flight may take once a run is told to stop.
	StopGrace = Scaled(30 * time.Second)
)

var divisor string // set by the linker, in tests only

// Scaled returns d, or the part of it that a test's build of the binary asks for.
func Scaled(d time.Duration) time.Duration {
	n, _ := strconv.Atoi(divisor)
	return d / time.Duration(max(n, 1))
}
