package pulse

import (
	"testing"
	"testing/synctest"
	"time"
)

// story runs on a fake clock. after moves it on and checks the reading.
func story(t *testing.T, tell func(p *Pulse, after func(d, behind time.Duration, stalled bool))) {
	synctest.Test(t, func(t *testing.T) {
		p := new(Pulse)
		tell(p, func(d, behind time.Duration, stalled bool) {
			t.Helper()
			time.Sleep(d)
			if r := p.Take(); r.Behind != behind || r.Stalled != stalled {
				t.Fatalf("behind %s and stalled %t, want %s and %t", r.Behind, r.Stalled, behind, stalled)
			}
		})
	})
}

const s = time.Second

func TestABacklogIsBehindUntilItsLastStep(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		after(time.Hour, 0, false)
		p.Read(false)
		after(s, s, false)
		p.Read(false)
		p.Delivered(1, s)
		after(s, 2*s, false)
		p.ReadNothing() // so the full batch in flight was the last
		after(s, 3*s, false)
		p.Delivered(1, s)
		after(time.Hour, 0, false)
	})
}

func TestABusyPipelineThatKeepsUpIsBehindByOneStep(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		p.Read(true)
		for range 5 {
			p.Read(true)
			p.Delivered(1, s)
			after(s, s, false)
		}
	})
}

func TestAnOutageCountsUntilThePipelineHasCaughtUp(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		over := p.Add(Wait{Reason: "the source", Since: time.Now(), Cause: Failing})
		after(s, 0, false)
		after(9*s, 10*s, true)
		over()
		p.Read(false)
		p.Delivered(1, s)
		after(s, 11*s, false)
		p.Read(true)
		p.Discard()
		after(s, 12*s, false)
		p.ReadNothing()
		after(s, 0, false)
	})
}

func TestASlowWaitIsAStallOnceItOutlastsUsualSteps(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		p.Read(true)
		p.Delivered(1, time.Minute)
		p.Add(Wait{Reason: "a command", Since: time.Now()})
		after(130*s, 130*s, false)
		after(s, 131*s, true)
	})
}

func TestAQueryThatIsAlwaysSlowIsAStallOnlyAtFirst(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		query := func(takes time.Duration, stalled bool) {
			t.Helper()
			answered := p.Add(Wait{Reason: "a query", Since: time.Now()})
			after(takes, takes, stalled)
			answered()
			p.Add(Wait{Reason: "a quick one", Since: time.Now()})()
			p.ReadNothing()
		}
		query(30*s, true)
		query(30*s, false)
		query(71*s, true)
		query(2*s, false)
		query(15*s, true)
	})
}

func TestTheNextTrysWaitDoesNotHideTheError(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		began := time.Now()
		p.Add(Wait{Reason: "a retry to succeed: refused", Since: began, Cause: Failing})
		after(s, 0, false)
		p.Add(Wait{Reason: "the sink", Since: time.Now()})
		after(2*s, 3*s, true)
		want := Wait{"a retry to succeed: refused; the next try waits for the sink", began, Failing}
		if got := p.Take().Wait; got != want {
			t.Errorf("the wait is %v, want %v", got, want)
		}
	})
}

func TestAPlannedWaitIsNeitherBehindNorStalled(t *testing.T) {
	story(t, func(p *Pulse, after func(d, behind time.Duration, stalled bool)) {
		over := p.Add(Wait{Reason: "its turn", Since: time.Now(), Cause: CauseIn(AsPlanned(t.Context()))})
		after(time.Hour, 0, false)
		over()
		after(s, 0, false)
	})
}
