package monitor

import (
	"testing"
	"time"

	"github.com/reel/reel/internal/pulse"
)

// What a run still owed when it was taken over is its successor's to deliver.
func TestAnEndedRunIsNotBehind(t *testing.T) {
	run := New().Pipeline("orders")
	run.Pulse.Add(pulse.Wait{Reason: "the sink", Since: time.Now().Add(-time.Minute)})
	if behind := run.Reading().Behind; behind < time.Minute {
		t.Fatalf("it is %s behind while it runs", behind)
	}
	run.End(nil)
	if got := run.Reading(); got != (pulse.Reading{}) {
		t.Errorf("after its end it reads %+v", got)
	}
}
