package ledger

import (
	"context"
	"database/sql"
	"iter"
	"slices"
	"time"

	"github.com/reel/reel/internal/fault"
)

// A Filter picks steps, as the root package's StepFilter explains.
type Filter struct {
	First, Last  int64
	Since, Until time.Time
	Partition    string
	Offset       int64
}

// A Selection is a set of steps: those from First to Last that meet a condition.
type Selection struct {
	First, Last int64
	// Steps, Read and Written are its sums, once it has been totalled. They are
	// Estimated if the steps are too many to add up at once.
	Steps, Read, Written int64
	Estimated            bool

	condition string
	args      []any
}

func (s Selection) and(condition string, args ...any) Selection {
	s.condition += " AND " + condition
	s.args = append(s.args[:len(s.args):len(s.args)], args...)
	return s
}

// where returns the selection as a condition on reel_steps.
func (s Selection) where() (string, []any) {
	return "pipeline = @pipeline AND step BETWEEN ? AND ?" + s.condition, append(list(s.First, s.Last), s.args...)
}

// choose turns a filter into a selection with tight bounds, so that paging
// through it does not walk the rest of a long ledger.
func (tx *Tx) choose(f Filter) (Selection, error) {
	chosen := Selection{First: f.First, Last: tx.Entry.LastStep}
	if f.Last > 0 {
		chosen.Last = min(chosen.Last, f.Last)
	}
	if !f.Since.IsZero() {
		chosen = chosen.and("committed_at >= ?", f.Since)
	}
	if !f.Until.IsZero() {
		chosen = chosen.and("committed_at <= ?", f.Until)
	}
	if chosen.condition != "" {
		// Steps end out of order only if they were pending together. So no step of
		// the stretch is older than what was pending beside its first ones, and its
		// newest is among the last to end, short of a thousand workers.
		byTime := " FROM (SELECT step, oldest_pending FROM " + tx.stepsBy("time") + " WHERE pipeline = @pipeline" +
			chosen.condition + " ORDER BY committed_at "
		if err := tx.narrow(&chosen, "SELECT (SELECT MIN(COALESCE(oldest_pending, step))"+byTime+"LIMIT 1000) a), "+
			"(SELECT MAX(step)"+byTime+"DESC LIMIT 1000) z)", slices.Concat(chosen.args, chosen.args)); err != nil {
			return chosen, err
		}
	}
	if f.Partition == "" {
		return chosen, nil
	}
	holding := " FROM reel_ranges r WHERE r.pipeline = @pipeline AND partition_name = ? AND "
	args := list(f.Partition, f.Offset, f.Offset)
	if tx.Entry.HasOffsets {
		holding += "from_int <= ? AND ? < until_int"
	} else { // a cursor runs up or down, and leaves out From either way
		holding += "((from_int IS NULL OR from_int < ?) AND ? <= until_int OR until_int <= ? AND ? < from_int)"
		args = append(args, f.Offset, f.Offset)
	}
	chosen = chosen.and("kind IN ('data', 'redo') AND EXISTS (SELECT 1"+holding+" AND r.step = reel_steps.step)", args...)
	// "+ 0" keeps the planner from walking the steps from each end to the first match.
	err := tx.narrow(&chosen, "SELECT MIN(step + 0), MAX(step + 0)"+holding, args)
	return chosen, err
}

// narrow keeps the selection within the two step numbers that the query gives.
func (tx *Tx) narrow(chosen *Selection, query string, args []any) error {
	var first, last sql.NullInt64
	_, err := tx.One(query, args, &first, &last)
	chosen.First, chosen.Last = max(chosen.First, first.Int64), min(chosen.Last, last.Int64)
	if !first.Valid {
		chosen.Last = -1
	}
	return err
}

// withOutput narrows a selection to the data steps whose output is in the sink.
func (tx *Tx) withOutput(chosen Selection) (Selection, error) {
	all, err := tx.undos(chosen.First)
	// NOT IN keeps the planner off the indexes by kind and state, where nearly
	// every step would match.
	chosen = chosen.and("kind NOT IN ('start', 'rewind', 'redo') AND state NOT IN ('pending', 'aborted')")
	for _, u := range all {
		chosen = chosen.and("step NOT BETWEEN ? AND ?", u.target+1, u.step)
	}
	return chosen, err
}

func (tx *Tx) firstOf(chosen Selection) (*Step, error) {
	where, args := chosen.where()
	return tx.firstStep("reel_steps", where+" ORDER BY step", args...)
}

// mostSummed keeps a plan quick however long the ledger is.
const mostSummed = 50_000

// total narrows a selection to its first and last step. It sums up the head, and
// takes the rest to be like it.
func (tx *Tx) total(chosen Selection) (Selection, error) {
	where, args := chosen.where()
	for order, end := range map[string]*int64{"ASC": &chosen.First, "DESC": &chosen.Last} {
		if found, err := tx.One("SELECT step FROM reel_steps WHERE "+where+" ORDER BY step "+order+" LIMIT 1", args, end); !found {
			return Selection{}, err
		}
	}
	head := chosen
	head.Last = min(head.Last, head.First+mostSummed-1)
	where, args = head.where()
	_, err := tx.One("SELECT COUNT(*), SUM(records), SUM(written) FROM reel_steps WHERE "+where, args, &chosen.Steps, &chosen.Read, &chosen.Written)
	if span := chosen.Last - chosen.First + 1; span > mostSummed {
		chosen.Estimated = true
		for _, sum := range []*int64{&chosen.Steps, &chosen.Read, &chosen.Written} {
			*sum = int64(float64(*sum) * float64(span) / mostSummed)
		}
	}
	return chosen, err
}

// Steps returns the steps that a filter picks, oldest first, as far as they exist
// when it is called. See [paged].
func (c *Client) Steps(ctx context.Context, filter Filter) iter.Seq2[Step, error] {
	chosen, err := view(ctx, c, func(tx *Tx) (Selection, error) { return tx.choose(filter) })
	return paged(func() ([]Step, bool, error) {
		if err != nil || chosen.First > chosen.Last {
			return nil, false, err
		}
		page, err := c.NextPage(ctx, &chosen, false)
		return page, true, err
	})
}

// paged returns a sequence, for one use, that takes a transaction for each page. An error ends it.
func paged[T any](next func() (page []T, more bool, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			page, more, err := next()
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range page {
				if !yield(row, nil) {
					return
				}
			}
			if !more {
				return
			}
		}
	}
}

// stepsPerPage bounds the memory and the transactions of whatever walks the ledger.
const stepsPerPage = 500

// NextPage takes the first steps out of the selection. If it must be whole, it fails
// rather than pass over steps that have been pruned since they were chosen.
func (c *Client) NextPage(ctx context.Context, chosen *Selection, whole bool) ([]Step, error) {
	page, err := view(ctx, c, func(tx *Tx) (page []Step, err error) {
		if start := tx.Entry.StartStep; whole && chosen.First <= start {
			return nil, fault.Permanentf("step %d is no longer in the ledger: `keep` or `reel reset` has meanwhile started the "+
				"history anew at step %d; choose later steps", chosen.First, start)
		}
		where, args := chosen.where()
		if page, err = tx.steps("reel_steps", where+" ORDER BY step LIMIT ?", append(args, stepsPerPage)...); err != nil {
			return nil, err
		}
		undos, err := tx.undos(chosen.First)
		for i := range page {
			page[i].UndoneBy = undos.covering(page[i].Number).step
		}
		return page, err
	})
	switch {
	case err != nil:
	case len(page) < stepsPerPage:
		chosen.First = chosen.Last + 1
	default:
		chosen.First = page[len(page)-1].Number + 1
	}
	return page, err
}
