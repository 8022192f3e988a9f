package sim

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"golang.org/x/sync/errgroup"
)

// fullSchedules are enough for every required fault and event to occur.
const fullSchedules = 2000

func defaultSchedules() uint64 {
	if os.Getenv("REEL_TEST_LONG") == "" {
		return fullSchedules / 10
	}
	return fullSchedules
}

var (
	schedules = flag.Uint64("schedules", defaultSchedules(), "how many schedules to run")
	firstSeed = flag.Uint64("first", 1, "the seed of the first schedule")
	oneSeed   = flag.Uint64("seed", 0, "run only this schedule, and print its trace")
	tallyFile = flag.String("tally", "", "run just that many schedules in this process, and write their tally to this file")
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
	counts := tally{}
	switch {
	case *oneSeed != 0:
		trace, broken := play(t, newServer(t), *oneSeed, kfkOffset, counts)
		t.Log("\n" + strings.Join(trace, "\n"))
		if broken != nil {
			t.Fatal(broken)
		}
		return
	case *tallyFile != "":
		playInTurn(t, *schedules, kfkOffset, counts)
		text, err := json.Marshal(counts)
		must(errors.Join(err, os.WriteFile(*tallyFile, text, 0o600)))
		return
	case failFast():
		playInTurn(t, count, kfkOffset, counts)
	default:
		playInProcesses(t, count, counts)
	}
	t.Logf("%d schedules from seed %d:\n%s", count, *firstSeed, counts)
	if never := counts.missing(boundaries, events); *schedules >= fullSchedules && never != nil {
		t.Errorf("these never occurred: %s", strings.Join(never, "; "))
	}
}

func failFast() bool { return flag.Lookup("test.failfast").Value.String() == "true" }

func playInTurn(t *testing.T, count uint64, kfkOffset bool, counts tally) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // one thing happens at a time, so more cores only cost
	server := newServer(t)
	for i := range count {
		seed := *firstSeed + i
		if _, broken := play(t, server, seed, kfkOffset, counts); broken != nil {
			t.Errorf("%v; replay: go test ./internal/test/sim -run %s -seed %d", broken, t.Name(), seed)
			if failFast() {
				t.FailNow()
			}
		}
	}
}

// playInProcesses shares the seeds among copies of this test, one for each core. Goroutines
// would not do, as a schedule seeds the random numbers of its whole process.
func playInProcesses(t *testing.T, count uint64, counts tally) {
	const share = 200
	var (
		copies errgroup.Group
		mu     sync.Mutex
	)
	copies.SetLimit(runtime.GOMAXPROCS(0))
	dir := t.TempDir()
	for begun := uint64(0); begun < count; begun += share {
		if begun > 0 && begun%10_000 == 0 {
			t.Logf("%d schedules so far", begun)
		}
		copies.Go(func() error {
			path := filepath.Join(dir, fmt.Sprint(begun))
			output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-tally="+path,
				fmt.Sprint("-first=", *firstSeed+begun), fmt.Sprint("-schedules=", min(share, count-begun))).CombinedOutput()
			if err != nil {
				t.Errorf("%v:\n%s", err, output)
			}
			var theirs tally
			text, err := os.ReadFile(path)
			err = errors.Join(err, json.Unmarshal(text, &theirs))
			mu.Lock()
			defer mu.Unlock()
			counts.add(theirs)
			return err
		})
	}
	if err := copies.Wait(); err != nil {
		t.Fatal(err)
	}
}

func (t tally) add(other tally) {
	for row, columns := range other {
		if t[row] == nil {
			t[row] = map[string]int{}
		}
		for column, n := range columns {
			t[row][column] += n
		}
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
