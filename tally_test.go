package reel

import (
	"fmt"
	"testing"

	"github.com/reel/reel/internal/ledger"
)

func tallyOfKeys(keys ...int) ledger.Tally {
	var b Batch
	b.Reset(Limits{})
	for _, key := range keys {
		b.Add(Record{Key: fmt.Append(nil, key), Offset: NoOffset})
	}
	return tallyOf(&b)
}

func TestAStoredTallyStillCountsWhatIsMissing(t *testing.T) {
	const stored = "3:AAAAAAKgjsrdAAAAAAAAAWK1IWAAAAAA"
	if got := tallyOfKeys(1, 2, 3).String(); got != stored {
		t.Fatalf("the tally of three keys is stored as %q, and has been %q", got, stored)
	}
	for _, c := range []struct {
		stored  string
		now     []int
		missing int64
	}{
		{stored, []int{3, 1, 2}, 0}, {stored, []int{1, 2, 3, 4}, 0}, {stored, []int{2}, 2}, {stored, nil, 3},
		{stored, []int{1, 2, 4}, 1},
		{"", []int{7, 8}, 1}, // a step of ledger format 1 has only its count
		{"3", []int{7, 8, 9}, 0},
	} {
		if got := ledger.TallyOf(ledger.Step{Count: 3, Tally: c.stored}).MissingFrom(tallyOfKeys(c.now...)); got != c.missing {
			t.Errorf("%q lacks %d in %v, want %d", c.stored, got, c.now, c.missing)
		}
	}
}
