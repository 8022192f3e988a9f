// Package timing holds the periods that tests would otherwise have to wait out.
// Users cannot set them, and correctness rests on none of them.
//
// A Go test assigns to them before any pipeline runs. The tests of the binary
// keep the defaults, and wait side by side.
package timing

import "time"

var (
	// Heartbeat is how often a worker shows in the ledger that it is alive.
	Heartbeat = time.Second
	// Lapse is how long after its last heartbeat a worker counts as gone. It
	// decides only who works; the epochs keep that safe.
	Lapse = 10 * time.Second
	// Lasting is how long a wait takes before it is worth telling.
	Lasting = 2 * time.Second
	// UnknownLimit is how long an error of no known class is retried.
	UnknownLimit = 30 * time.Second
	// StopGrace is how long the step in flight may take once a run is told to stop.
	StopGrace = 30 * time.Second
)
