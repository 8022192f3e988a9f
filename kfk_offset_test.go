package reel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// onEachOffsetTable gives a test a job that has made two steps over three
// partitions of topic "t", the second without partition 2, and left ids 6 to 8.
func onEachOffsetTable(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for name, server := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, server(t))
			r.log = model.NewLog(3)
			r.log.Prefix = "t/"
			r.log.Append(0, 1, 4, 6)
			r.log.Append(1, 2, 5, 7)
			r.log.Append(2, 3, 8)
			r.exec("CREATE TABLE kfk_offset (id INT AUTO_INCREMENT PRIMARY KEY, topic VARCHAR(45), `group` VARCHAR(45), step INT," +
				"`partition` INT, `from` BIGINT, `until` BIGINT, `count` BIGINT, `datetime` DATETIME, UNIQUE (topic, `group`, step, `partition`))")
			r.jobStep(1, "0 0 1", "1 0 1", "2 0 1")
			r.jobStep(2, "0 1 2", "1 1 2")
			r.exec("INSERT INTO kfk_offset VALUES (NULL, 't', 'another', 9, 0, 0, 3, 3, NOW())")
			test(r)
		})
	}
}

// jobStep adds rows, each given as "partition from until", as the job would.
func (r *rig) jobStep(step int, rows ...string) {
	for _, row := range rows {
		r.exec(fmt.Sprintf("INSERT INTO kfk_offset VALUES (NULL, 't', 'job', %d, %s, 1, CONVERT_TZ('2020-01-%02d 00:00:00', '+00:00', @@global.time_zone))",
			step, strings.ReplaceAll(row, " ", ", "), step))
	}
}

func (r *rig) replacing() *reel.Pipeline {
	p := r.pipeline()
	p.KfkOffsetGroup = "job"
	return p
}

// jobRows returns the rows of a step as "partition from until count".
func (r *rig) jobRows(step int64) (rows string) {
	must(r, r.db.QueryRow("SELECT COALESCE(GROUP_CONCAT(CONCAT_WS(' ', `partition`, `from`, `until`, `count`) ORDER BY `partition`), '')"+
		" FROM kfk_offset WHERE `group` = 'job' AND step = ?", step).Scan(&rows))
	return rows
}

func TestJobIsAdoptedAndMirrored(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.drain(r.replacing())
		r.holds(6, 7, 8)
		equal(r, r.history(), "0 start, 1 data, 2 data, 3 data, 4 data")
		equal(r, r.jobRows(4), "0 3 3 0,1 3 3 0,2 1 2 1")

		plan, err := r.replacing().Rewind(r.Context(), reel.ToTime(time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)).WithOutputKept())
		must(r, err)
		equal(r, r.jobRows(plan.Step), "0 1 1 0,1 1 1 0,2 1 1 0")
		refused(r, second(r.replacing().Rewind(r.Context(), reel.ToStep(1).WithUndo())), nil, "imported from kfk_offset")
		refused(r, second(r.replacing().Redo(r.Context(), reel.StepFilter{First: 2})), nil, "imported from kfk_offset")
	})
}

func TestDeleteWhileStoppedIsARewind(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.drain(r.replacing())
		r.exec("DELETE FROM kfk_offset WHERE step > 1")
		r.drain(r.replacing())
		r.holds(6, 7, 8, 4, 5, 6, 7, 8)
		equal(r, r.steps(reel.StepFilter{First: 5})[0].Kind, reel.KindRewind)
	})
}

func TestDeleteUnderAnIdleWorkerIsARewind(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.start(r.replacing())
		testenv.Eventually(r, "step 4", func() bool { return r.jobRows(4) != "" })
		r.exec("DELETE FROM kfk_offset")
		r.comesToHold(6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8)
	})
}

func TestDeleteIsNotHiddenByTheStepInFlight(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		p, frozen, wake := r.freezing(true)
		p.KfkOffsetGroup, p.UntilEmpty = "job", true
		running := r.start(p)
		<-frozen
		r.exec("DELETE FROM kfk_offset WHERE step > 1")
		wake()
		must(r, running.wait())
		r.holds(6, 7, 4, 5, 6, 7, 8)
		equal(r, r.jobRows(3), "")
	})
}

func TestHandBackAndTakeOverAgain(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		running := r.start(r.replacing())
		testenv.Eventually(r, "step 4", func() bool { return r.jobRows(4) != "" })
		r.jobStep(5, "0 3 4")
		refused(r, running.wait(), nil, "another job has added step 5")
		r.log.Append(0, 9, 10)
		r.drain(r.replacing())
		r.holds(6, 7, 8, 10)
		equal(r, r.history(), "0 start, 1 data, 2 data, 3 data, 4 data, 5 data, 6 data")
	})
}

// The job numbers its next step after the table's, which the ledger may have used.
func TestJobThatReusedStepNumbersIsFollowed(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.drain(r.replacing())
		r.exec("DELETE FROM kfk_offset WHERE step > 2")
		r.jobStep(3, "0 2 3")
		r.drain(r.replacing())
		r.holds(6, 7, 8, 7, 8)
	})
}

type startGiven struct{ *model.Log }

func (s startGiven) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := s.Log.Describe(ctx)
	info.StartSetting = "start: earliest"
	return info, err
}

func TestGroupWithoutRowsNeedsAStart(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		p := r.replacing()
		p.KfkOffsetGroup = "misspelt"
		refused(r, r.drainErr(p), nil, `no rows for group "misspelt"`, "`start`")
		p.Source = startGiven{r.log}
		r.drain(p)
		r.holds(1, 2, 3, 4, 5, 6, 7, 8)
	})
}

func TestOffsetTableNeedsMySQL(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	refused(t, r.drainErr(r.replacing()), nil, "ledger: mysql://")
}

func TestDeleteCannotGoToAnUndoneStep(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.drain(r.replacing())
		must(r, second(r.replacing().Rewind(r.Context(), reel.ToStep(2).WithUndo())))
		r.exec("DELETE FROM kfk_offset WHERE step > 3")
		r.drain(r.replacing())
		r.holds(6, 7, 8)
	})
}

// stuckUndo is the model table, failing for good once it has undone the steps.
type stuckUndo struct{ *model.Table }

func (s stuckUndo) Undo(ctx context.Context, m reel.Mark, steps []int64) error {
	return errors.Join(s.Table.Undo(ctx, m, steps), reel.Permanentf("interrupted"))
}

func TestDeleteCannotGoToAStepThatAnUnfinishedUndoRemoves(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"pending": func(*rig) {},
		"overtaken by a rewind": func(r *rig) {
			must(r, second(r.replacing().Rewind(r.Context(), reel.ToStep(2).WithOutputKept())))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachOffsetTable(t, func(r *rig) {
				r.drain(r.replacing())
				p := r.replacing()
				p.Sink = stuckUndo{r.table}
				refused(r, second(p.Rewind(r.Context(), reel.ToStep(2).WithUndo())), nil, "interrupted")
				between(r)
				r.exec("DELETE FROM kfk_offset WHERE step > 3")
				r.drain(r.replacing())
				r.holds(6, 7, 8)
			})
		})
	}
}

func TestDeleteOfAllRowsCannotGoToAnUndoneStartStep(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.drain(r.replacing())
		must(r, second(r.replacing().Rewind(r.Context(), reel.ToStep(2).WithUndo())))
		r.exec("UPDATE reel_steps SET committed_at = '2021-01-01' WHERE step = 3")
		pruner := r.replacing()
		pruner.Keep, pruner.Sink = time.Hour, tapped{r.table, func(*reel.Batch, func() error) error { return reel.Permanentf("stopped") }}
		refused(r, r.drainErr(pruner), nil, "stopped")
		equal(r, r.history(), "3 start, 4 data, 5 rewind, 6 data aborted")
		r.exec("DELETE FROM kfk_offset")
		r.drain(r.replacing())
		r.holds(6, 7, 8)
	})
}

func TestKeepCrossesAGapInStepNumbers(t *testing.T) {
	onEachOffsetTable(t, func(r *rig) {
		r.exec("UPDATE kfk_offset SET step = step + 6000")
		p := r.replacing()
		p.Keep = time.Hour
		r.drain(p)
		equal(r, r.history(), "6002 start, 6003 data, 6004 data")
	})
}
