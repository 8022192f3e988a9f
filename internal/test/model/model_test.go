package model_test

import (
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/model"
	"github.com/reel/reel/reeltest"
)

// A test of the protocol proves something only if the models keep the contracts.

func TestLogConforms(t *testing.T) {
	reeltest.Source(t, func(*testing.T) reeltest.SourceFixture {
		log := model.NewLog(2)
		return reeltest.SourceFixture{Open: func() reel.Source { return log }, Append: func(ids ...int64) {
			for _, id := range ids {
				log.Append(int(id%2), id)
			}
		}}
	})
}

func TestTableConforms(t *testing.T) {
	reeltest.Sink(t, func(*testing.T) reeltest.SinkFixture {
		table := model.NewTable()
		return reeltest.SinkFixture{Open: func() reel.Sink { return table }, IDs: table.IDs,
			Unstorable: &reel.Record{Value: []byte(`{"bad":true}`)}}
	})
}
