package series

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

var faultSeeds = flag.Uint64("fault-seeds", 4, "how many seeds TestAnyFaultsEndWithTheInput tries on each broker")

func TestAnyFaultsEndWithTheInput(t *testing.T) {
	t.Parallel()
	for seed := range *faultSeeds {
		t.Run(fmt.Sprint("fake/", seed), func(t *testing.T) { t.Parallel(); newStorm(fakeRig(t), seed).run() })
		t.Run(fmt.Sprint("real/", seed), func(t *testing.T) { t.Parallel(); newStorm(newRig(t, testenv.Kafka(t)), 1000+seed).run() })
	}
}

// A storm feeds one input to backfills and recorders that start, crash and
// double at random, over connections that lose commits and their replies.
type storm struct {
	*rig
	saboteur
	faulty  *rig
	random  *rand.Rand
	input   []reel.Record
	runners []*runner
}

// A runner is a writer and its place in the input.
type runner struct {
	*Writer
	live        bool
	next, until int
	safe        atomic.Int64 // the end of what was acknowledged
}

func newStorm(r *rig, seed uint64) *storm {
	s := &storm{rig: r, random: rand.New(rand.NewPCG(seed, 5))}
	s.faulty = r.sabotaged(&s.saboteur)
	for at := dawn; len(s.input) < 150; at = at.Add(time.Duration(1+s.random.IntN(4)) * 300 * time.Microsecond) {
		for range 1 + s.random.IntN(6) {
			s.input = append(s.input, reel.Record{Time: at, Value: fmt.Appendf(nil, "%d%c", at.Sub(dawn).Microseconds(), 'a'+s.random.IntN(2))})
		}
	}
	return s
}

// tieStart returns where the records at the time of input[i] begin.
func (s *storm) tieStart(i int) int {
	return slices.IndexFunc(s.input, func(r reel.Record) bool { return r.Time.Equal(s.input[i].Time) })
}

// start begins a run. One that fails to start is one more crash.
func (s *storm) start(on *rig, live bool, from, until int) {
	var (
		w   *Writer
		err error
	)
	if live {
		w, err = on.Record(s.Context(), RecordOptions{Logger: quiet})
	} else {
		w, err = on.Backfill(s.Context(), BackfillOptions{Logger: quiet})
	}
	if err != nil && on == s.faulty && !reel.IsPermanent(err) {
		return
	}
	s.must(err)
	s.Cleanup(func() { crash(w) })
	s.runners = append(s.runners, &runner{Writer: w, live: live, next: from, until: until})
}

func (s *storm) push(r *runner, n int) {
	for end := min(r.next+n, r.until); r.next < end; r.next++ {
		safe := int64(r.next + 1)
		s.tolerate(r.AppendAsync(s.Context(), s.input[r.next], func(err error) {
			if err == nil {
				r.safe.Store(safe)
			}
		}))
	}
}

func (s *storm) tolerate(err error) {
	s.Helper()
	if !errors.Is(err, reel.ErrTakenOver) && !errors.Is(err, ErrYielded) {
		s.must(err)
	}
}

func (s *storm) run() {
	all := len(s.input)
	feedAt := 10 + s.random.IntN(40) // a feed may start anywhere, also among equal times
	for range 40 {
		if event := s.random.IntN(12); event < 3 || len(s.runners) == 0 {
			if s.random.IntN(2) == 0 {
				feedAt = min(max(feedAt+s.random.IntN(30)-12, 0), all-1) // an outage, or a replay
				s.start(s.faulty, true, feedAt, all)
			} else { // a history that is finished ends with all the records of its last time
				s.start(s.faulty, false, 0, s.tieStart(min(feedAt+s.random.IntN(20), all-1)))
			}
		} else {
			s.disturb(event, &feedAt)
		}
		s.checkPrefix()
	}
	s.loseReplies.Store(0)
	s.loseRequests.Store(0)
	for _, r := range s.runners {
		crash(r.Writer)
	}
	// A last feed and a last history, neither of which has all the input.
	from := all - 30 + s.random.IntN(20)
	s.start(s.rig, true, from, all)
	s.start(s.rig, false, 0, s.tieStart(all-1))
	live, history := s.runners[len(s.runners)-2], s.runners[len(s.runners)-1]
	s.push(live, all)
	s.push(history, all)
	for _, r := range []*runner{history, live} {
		_, err := r.Finish(s.Context())
		s.must(err)
	}
	s.holds(values(s.input))
	s.equal([]any{len(s.stored(s.headLog())), s.status().Ordered}, "[0 true]")
}

func (s *storm) disturb(event int, feedAt *int) {
	i := len(s.runners) - 1 - min(s.random.IntN(len(s.runners)), s.random.IntN(len(s.runners)))
	r := s.runners[i]
	switch event {
	case 3:
		s.loseReplies.Add(1)
	case 4:
		s.loseRequests.Add(1)
	case 5:
		s.push(r, 5)
		time.Sleep(time.Duration(s.random.IntN(20)) * time.Millisecond) // to land anywhere in a commit
		crash(r.Writer)
		s.checkKept(r)
		s.runners = slices.Delete(s.runners, i, i+1)
	case 6:
		if !r.live {
			s.push(r, len(s.input))
		}
		_, err := r.Finish(s.Context())
		s.tolerate(err)
		s.checkKept(r)
		s.runners = slices.Delete(s.runners, i, i+1)
	default:
		if r.live {
			s.push(r, 1+s.random.IntN(6))
			*feedAt = max(*feedAt, r.next)
		} else {
			s.push(r, 1+s.random.IntN(50))
		}
		if s.random.IntN(2) == 0 {
			s.tolerate(r.Flush(s.Context()))
		}
	}
}

// visible reads a log without waiting for a crashed writer's open transaction.
func (s *storm) visible(head bool) (words []string) {
	log := s.mainLog()
	if head {
		log = s.headLog()
	}
	s.must(s.look(s.Context(), func(v survey) error {
		words = nil
		return v.scan(s.Context(), v.whole(log), func(r *kgo.Record) bool {
			words = append(words, string(r.Value))
			return true
		})
	}))
	return words
}

// checkPrefix holds at every moment: no reader ever sees a hole or a duplicate.
func (s *storm) checkPrefix() {
	s.Helper()
	if got := strings.Join(s.visible(false), " "); !strings.HasPrefix(values(s.input), got) {
		s.Fatalf("the topic holds\n%s\nwhich does not start\n%s", got, values(s.input))
	}
}

// checkKept finds the last record that a run acknowledged.
func (s *storm) checkKept(r *runner) {
	if safe := r.safe.Load(); safe > 0 {
		word := string(s.input[safe-1].Value)
		testenv.Eventually(s, "acknowledged record "+word, func() bool {
			return slices.Contains(s.visible(true), word) || slices.Contains(s.visible(false), word)
		})
	}
}
