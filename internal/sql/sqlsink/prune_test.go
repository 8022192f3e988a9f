package sqlsink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func (w *writer) prune(before int64) {
	w.Helper()
	w.must(w.fullSink.(reel.MarkerKeeper).Prune(w.Context(), reel.Mark{Pipeline: w.mark.Pipeline, ID: w.mark.ID, Step: before}))
}

func TestPruningLeavesOneRowAndSparesAnIdleWorker(t *testing.T) {
	everywhere(t, func(s *site) {
		idle, busy := s.begin(sqlsink.Options{}), s.begin(sqlsink.Options{})
		idle.write(`{"id":1}`)
		backlog := numbered(fmt.Sprintf("('%s', #, 'committed', 'p', 't', '', 1, 0, '{}')", idle.mark.ID), 2, 5100)
		s.exec("INSERT INTO reel_commits (pipeline_id, step, state, pipeline, destination, step_column, epoch, replaces, detail) VALUES " + strings.Join(backlog, ","))
		busy.mark.ID, busy.mark.Step = idle.mark.ID, 6000
		busy.write(`{"id":2}`)
		busy.prune(6001)
		busy.prune(6001)
		s.expect("SELECT step, state FROM reel_commits WHERE state <> 'layout' ORDER BY step", "-6001,pruned|6001,committed")

		idle.mark.Step = 6001
		idle.write(`{"id":3}`) // its last marker is gone, and not by a restore
	})
}

func TestDescribeTellsOfUpserts(t *testing.T) {
	everywhere(t, func(s *site) {
		for _, upsert := range []bool{false, true} {
			info, err := s.sink(sqlsink.Options{Upsert: upsert, Key: []string{"id"}}).Describe(s.Context(), reel.SourceInfo{})
			if err != nil || info.Upserts != upsert {
				s.Errorf("with Upsert %v Describe returned %+v, %v", upsert, info, err)
			}
		}
	}, "sqlite")
}
