package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/pulse"
)

func TestStateGoesByThoseWhoOwnPartitions(t *testing.T) {
	owner := reel.WorkerStatus{Name: "owner", Alive: true, BehindSeconds: 2}
	stuck := reel.WorkerStatus{Name: "owner", Alive: true, WaitingFor: "the sink", BehindSeconds: 30}
	dead := reel.WorkerStatus{Name: "owner", WaitingFor: "the sink", BehindSeconds: 30}
	standby := reel.WorkerStatus{Name: "standby", Alive: true, WaitingFor: "the owner to end"}
	redo := reel.WorkerStatus{Name: "redo", Alive: true}
	for want, workers := range map[string][]reel.WorkerStatus{
		"running  2":                 {standby, owner},
		"waiting the sink 30":        {standby, stuck},
		"waiting the owner to end 9": {dead, standby},
		"stopped  9":                 {dead, redo},
	} {
		sum := summary{Ledger: &standing{Lag: Lag{BehindSeconds: 9}}}
		sum.judge(reel.Status{Workers: workers, Partitions: []reel.PartitionStatus{{Owner: "owner"}}}, pulse.Reading{})
		if got := fmt.Sprintf("%s %s %v", sum.State, sum.Reason, sum.Ledger.BehindSeconds); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARunThatCannotWriteItsHeartbeatIsWaiting(t *testing.T) {
	sum := summary{Ledger: new(standing)}
	sum.judge(reel.Status{Workers: []reel.WorkerStatus{{Name: "owner"}}, Partitions: []reel.PartitionStatus{{Owner: "owner"}}},
		pulse.Reading{Wait: pulse.Wait{Reason: "the ledger"}, Behind: time.Minute})
	if sum.State != "waiting" || sum.Reason != "the ledger" || sum.Ledger.BehindSeconds != 60 {
		t.Errorf("got %+v, with %+v", sum, sum.Ledger)
	}
}

func TestHeadKeepsTheFirstLinesHoweverTheyAreWritten(t *testing.T) {
	var h head
	for _, part := range []string{"a", "b\nx", strings.Repeat("é", longestLine), "more\nc\n"} {
		if _, err := h.Write([]byte(part)); err != nil {
			t.Fatal(err)
		}
	}
	cut := "x" + strings.Repeat("é", longestLine/2-1) + "… (cut short)"
	if got := strings.Join(h.lines, " "); got != "ab "+cut+" c" {
		t.Errorf("got %q", got)
	}
	if _, err := h.Write([]byte(strings.Repeat("d\n", mostRecords))); err == nil || len(h.lines) != mostRecords {
		t.Errorf("it keeps %d lines, and fails with %v", len(h.lines), err)
	}
}
