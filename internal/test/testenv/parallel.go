package testenv

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// Tests that use this package mostly wait, for a server, a process or a timer.
// So more of them run at once than there are processors. The flag -parallel is
// parsed later, and has the last word.
func init() {
	testing.Init()
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
}
