package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/test/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// threeRows returns a pipeline that makes a step of each row, and runs SQL in its ledger.
func threeRows(t *testing.T) (p *reel.Pipeline, exec func(string)) {
	db, err := sqlite.Open(testenv.SQLite(t))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	exec = func(statements string) {
		_, err := db.Exec(statements)
		must(t, err)
	}
	exec("CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1), (2), (3)")
	p = &reel.Pipeline{Name: "items", UntilEmpty: true, Limits: reel.Limits{Records: 1}, Logger: slog.New(slog.DiscardHandler)}
	p.Source, err = sqlite.NewSource(db, sqlite.SourceOptions{Table: "item"})
	must(t, err)
	p.Ledger, err = reel.OpenLedger(t.Context(), db)
	must(t, err)
	return p, exec
}

// serve feeds a job that acknowledges each message once hear has had it.
func serve(t *testing.T, p *reel.Pipeline, j *Job, hear func(rewind)) {
	replies, reply := io.Pipe()
	printed, out := io.Pipe()
	defer out.Close()
	go func() {
		defer reply.Close()
		for lines := json.NewDecoder(printed); ; {
			var m rewind
			if lines.Decode(&m) != nil {
				return
			} else if m.Step > 0 {
				hear(m)
				fmt.Fprintf(reply, "{\"ack\":%d}\n", m.Step)
			}
		}
	}()
	p.Sink, j.Link = j, NewLink(replies, out)
	must(t, j.Serve(t.Context(), p))
}

func TestStepDoesNotFollowTheRewindThatSupersedesIt(t *testing.T) {
	p, _ := threeRows(t)
	other, announced := &reel.Pipeline{Name: p.Name, Ledger: p.Ledger, Source: p.Source, Sink: new(Job)}, make(chan struct{})
	var heard []string
	steps := 0
	serve(t, p, &Job{Locate: func(ctx context.Context, _ []reel.Range, _ int) (none handoff.Reading, err error) {
		if steps++; steps == 2 {
			if _, err = other.Rewind(ctx, reel.ToStep(1)); err == nil {
				<-announced
			}
		}
		return none, reel.Permanent(err)
	}}, func(m rewind) {
		if heard = append(heard, fmt.Sprint(m.Type, m.Step, m.Supersedes)); m.Type == "rewind" {
			close(announced)
		}
	})
	if got, want := fmt.Sprint(heard), "[step1 [] rewind3 [2] step4 [] step5 []]"; got != want {
		t.Errorf("the job heard %s, want %s", got, want)
	}
}

func TestRewindListsFoldedStepsInParts(t *testing.T) {
	p, exec := threeRows(t)
	serve(t, p, new(Job), func(rewind) {})
	exec("UPDATE reel_pipelines SET last_step = 25000")
	_, err := p.Rewind(t.Context(), reel.ToStep(1))
	must(t, err)
	// What `keep` leaves of 25,000 steps.
	exec(`DELETE FROM reel_steps WHERE step < 3; DELETE FROM reel_ranges WHERE step < 3; UPDATE reel_pipelines SET start_step = 25000;
		UPDATE reel_steps SET step = 25000, kind = 'start' WHERE step = 3; UPDATE reel_ranges SET step = 25000 WHERE step = 3`)
	var sizes []int
	var all []int64
	serve(t, p, new(Job), func(m rewind) { sizes, all = append(sizes, len(m.Supersedes)), append(all, m.Supersedes...) })
	if !slices.Equal(sizes, []int{10_000, 10_000, 4999, 0, 0}) || all[0] != 2 || all[24998] != 25000 || len(slices.Compact(all)) != 24999 {
		t.Errorf("the messages list %v steps, or the wrong ones", sizes)
	}
}

func TestFrontier(t *testing.T) {
	for _, c := range []struct {
		at, from, until reel.Position
		all, some       bool
	}{
		{"5", "5", "7", true, true}, {"5", "4", "7", false, true}, {"5", "3", "5", false, false},
		{"5", "5", "3", true, true}, {"5", "6", "3", false, true}, {"5", "7", "5", false, false},
		{"", "3", "5", true, true}, {"5", "", "5", false, false},
		{`"b"`, `"b"`, `"a"`, true, true}, {`"b"`, `"c"`, `"b"`, false, false},
	} {
		all, some := newFrontier([]reel.Range{{Until: c.at}}).holds([]reel.Range{{From: c.from, Until: c.until}})
		if all != c.all || some != c.some {
			t.Errorf("%+v: got %v and %v", c, all, some)
		}
	}
	both := []reel.Range{{Partition: "a", From: "0", Until: "5"}, {Partition: "b", From: "5", Until: "9"}}
	if all, some := newFrontier([]reel.Range{{Partition: "a", Until: "5"}, {Partition: "b", Until: "5"}}).holds(both); all || !some {
		t.Errorf("a step with one partition on each side: got %v and %v", all, some)
	}
}
