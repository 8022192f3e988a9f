package reel_test

import (
	"context"
	"errors"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/internal/test/testenv"
)

// described is the model log with a change to what it says of itself.
type described struct {
	*model.Log
	edit func(*reel.SourceInfo)
}

func (d described) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := d.Log.Describe(ctx)
	d.edit(&info)
	return info, err
}

func TestAnUnfollowableSourceIsCopiedOnce(t *testing.T) {
	onEachLedger(t, func(r *rig) {
		copier := func() *reel.Pipeline {
			p := r.pipeline()
			p.Source = described{r.log, func(info *reel.SourceInfo) { info.Unfollowable = errors.New("set a lag") }}
			return p
		}
		r.drain(copier()) // of nothing, which leaves no position
		r.log.Append(0, 1, 2, 3, 4)
		refused(r, copier().Run(r.Context()), nil, "set a lag")

		interrupted := copier()
		interrupted.Transform = rewriting(func(id int64) string { return map[int64]string{1: `{"id":1}`, 2: `{"id":2}`}[id] })
		refused(r, r.drainErr(interrupted), nil, "no value")
		r.drain(copier())
		r.holds(1, 2, 3, 4)
		refused(r, r.drainErr(copier()), nil, "set a lag", "has copied before")

		r.rewind(reel.ToStep(0).WithUndo())
		r.drain(copier())
		r.holds(1, 2, 3, 4)
	})
}

// upserting is the model table, saying that it upserts.
type upserting struct{ *model.Table }

func (upserting) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	return reel.SinkInfo{Identity: "a table by key", Upserts: true}, nil
}

func TestAnUpsertSinkNeedsASourceThatSeesUpdates(t *testing.T) {
	r := newRig(t, testenv.SQLite(t))
	r.log.Append(0, 1)
	p := r.pipeline()
	p.Source = described{r.log, func(info *reel.SourceInfo) { info.MissesUpdates = errors.New("set a cursor") }}
	p.Sink = upserting{r.table}
	refused(r, p.Run(t.Context()), nil, "set a cursor")
	r.drain(p)
	refused(r, r.drainErr(p), nil, "set a cursor")
	p.Name, p.Sink = "inserts", r.table
	r.drain(p)
	r.drain(p)
}
