package reel

import (
	"testing"

	"github.com/reel/reel/internal/ledger"
)

func TestMarkerKeepsTheSpellingOfPositions(t *testing.T) {
	const at = Position(`["R&D <new>",7]`)
	s := session{Pipeline: &Pipeline{}}
	detail, err := readMarkDetail(s.mark(&ledger.Step{}, &ledger.Marker{Positions: ledger.Positions{"rows": ledger.Position(at)}}))
	if err != nil || detail.Positions["rows"] != at {
		t.Fatalf("%s came back as %s (%v)", at, detail.Positions["rows"], err)
	}
}
