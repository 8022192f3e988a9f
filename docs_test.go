package reel_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestLedgerPageQueryRuns(t *testing.T) {
	page, err := os.ReadFile("docs/reference/ledger.md")
	must(t, err)
	query := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(page)[1]
	onEachLedger(t, func(r *rig) {
		r.threeSteps()
		var step, from, until int64
		var at any
		ours := strings.NewReplacer("'orders'", "'test'", "'orders/0'", "'0'").Replace(string(query))
		must(r, r.db.QueryRowContext(r.Context(), ours).Scan(&step, &at, &from, &until))
		equal(r, []int64{step, from, until}, "[3 3 4]")
	})
}
