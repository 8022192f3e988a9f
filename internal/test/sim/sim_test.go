package sim

import (
	"flag"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
)

// usualSchedules are enough for every required fault and event to occur.
const usualSchedules = 2000

var (
	schedules = flag.Uint64("schedules", usualSchedules, "how many schedules to run")
	firstSeed = flag.Uint64("first", 1, "the seed of the first schedule")
	oneSeed   = flag.Uint64("seed", 0, "run only this schedule, and print its trace")
)

func newServer(t *testing.T) *ledgerServer {
	// The live heap is tiny, and each claim makes new batches.
	before := debug.SetGCPercent(400)
	server := newLedgerServer()
	t.Cleanup(func() {
		server.close()
		debug.SetGCPercent(before)
	})
	return server
}

// play runs one schedule on an empty ledger.
func play(t *testing.T, server *ledgerServer, seed uint64, kfkOffset bool, counts tally) (trace []string, broken error) {
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed) // for the IDs of pipelines and workers
		server.empty()
		w := newWorld(seed, kfkOffset, server, counts)
		broken = w.run()
		counts.countOutcomes(&w.facts)
		w.printHistory()
		trace = w.trace
	})
	return trace, broken
}

func TestSchedules(t *testing.T) {
	playSchedules(t, *schedules, false, requiredBoundaries, requiredEvents)
}

func TestKfkOffsetSchedules(t *testing.T) {
	playSchedules(t, *schedules/5, true, requiredKfkBoundaries, requiredKfkEvents)
}

func playSchedules(t *testing.T, count uint64, kfkOffset bool, boundaries []boundary, events []string) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // one thing happens at a time, so more cores only cost
	server, counts := newServer(t), tally{}
	if *oneSeed != 0 {
		trace, broken := play(t, server, *oneSeed, kfkOffset, counts)
		t.Log("\n" + strings.Join(trace, "\n"))
		if broken != nil {
			t.Fatal(broken)
		}
		return
	}
	for i := range count {
		seed := *firstSeed + i
		if _, broken := play(t, server, seed, kfkOffset, counts); broken != nil {
			t.Errorf("%v; replay: go test ./internal/test/sim -run %s -seed %d", broken, t.Name(), seed)
			if flag.Lookup("test.failfast").Value.String() == "true" {
				return
			}
		}
		if (i+1)%10_000 == 0 {
			t.Logf("%d schedules so far", i+1)
		}
	}
	t.Logf("%d schedules from seed %d:\n%s", count, *firstSeed, counts)
	if never := counts.missing(boundaries, events); *schedules >= usualSchedules && never != nil {
		t.Errorf("these never occurred: %s", strings.Join(never, "; "))
	}
}

func TestSeedGivesTheSameTraceTwice(t *testing.T) {
	server := newServer(t)
	for i := range *schedules/20 + *schedules/100 {
		seed, kfkOffset := *firstSeed+i, i >= *schedules/20
		first, _ := play(t, server, seed, kfkOffset, tally{})
		second, _ := play(t, server, seed, kfkOffset, tally{})
		if !slices.Equal(first, second) {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(first, "\n"), strings.Join(second, "\n"))
		}
	}
}
