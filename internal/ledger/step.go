package ledger

import (
	"context"
	"time"
)

// A Step is a row of reel_steps with its ranges. The root package's Step explains
// the fields that users see.
type Step struct {
	Number                   int64
	Kind, State              string
	Time, Earliest, Latest   time.Time
	Count, Written, Rejected int64
	Worker                   string
	Target, Replaced         *int64
	Undo                     bool
	UndoneBy                 int64
	Ranges                   []Range

	// Epoch is that of the claim under which the step was intended.
	Epoch int64
	// Tally is the text of the [Tally] of the records from which its present output was made.
	Tally string
	// Behind is how many milliseconds its worker was behind as it finished a data step.
	Behind *int64
	// oldestPending is the oldest step that was pending when it was intended, if any was.
	oldestPending *int64
}

// The kinds and the states of a step, as they are stored.
const (
	KindStart  = "start"
	KindData   = "data"
	KindRewind = "rewind"
	KindRedo   = "redo"

	StatePending = "pending"
	StateDone    = "done"
	StateAborted = "aborted"
)

const (
	stepColumns = `step, kind, state, committed_at, records, written, rejected, earliest, latest,
		worker, epoch, target, undoes`
	rangeColumns = "step, partition_name, from_int, until_int, from_json, until_json, records"
)

// insertStep stores the step and sets its time, unless it has one.
func (tx *Tx) insertStep(s *Step) error {
	if s.Time.IsZero() {
		if _, err := tx.One("SELECT @now", nil, &s.Time); err != nil {
			return err
		}
	}
	row := list(s.Number, s.Kind, s.State, s.Time, s.Count, s.Written, s.Rejected, s.Earliest, s.Latest,
		s.Worker, s.Epoch, s.Target, s.Undo, s.oldestPending, s.Tally)
	if err := tx.Insert("reel_steps", stepColumns+", oldest_pending, tally", [][]any{row}); err != nil {
		return err
	}
	return tx.insertRanges(s.Number, s.Ranges)
}

func (tx *Tx) insertRanges(step int64, ranges []Range) error {
	rows := make([][]any, len(ranges))
	for i, r := range ranges {
		from, until := storePosition(r.From), storePosition(r.Until)
		rows[i] = list(step, r.Partition, from.integer, until.integer, from.text, until.text, r.Count, r.Witness)
	}
	return tx.Insert("reel_ranges", rangeColumns+", witness", rows)
}

// stepsBy is reel_steps, read by its index on the column.
func (tx *Tx) stepsBy(column string) string {
	return "reel_steps" + tx.Dialect.ByIndex("reel_steps_by_"+column)
}

// steps returns the steps that a condition picks, with their ranges. The table
// is reel_steps, perhaps by an index.
func (tx *Tx) steps(table, where string, args ...any) ([]Step, error) {
	var steps []Step
	var numbers []any
	place := map[int64]int{}
	var s Step
	err := tx.Each("SELECT "+stepColumns+", COALESCE(tally, '') FROM "+table+" WHERE "+where, args,
		list(&s.Number, &s.Kind, &s.State, &s.Time, &s.Count, &s.Written, &s.Rejected, &s.Earliest, &s.Latest,
			&s.Worker, &s.Epoch, &s.Target, &s.Undo, &s.Tally), func() {
			place[s.Number] = len(steps)
			steps, numbers = append(steps, s), append(numbers, s.Number)
		})
	if err != nil || len(steps) == 0 {
		return nil, err
	}
	var number int64
	var r Range
	var from, until storedPosition
	err = tx.Each("SELECT "+rangeColumns+", COALESCE(witness, '') FROM reel_ranges WHERE pipeline = @pipeline AND step IN ("+
		Placeholders(len(numbers))+") ORDER BY step, partition_name", numbers,
		list(&number, &r.Partition, &from.integer, &until.integer, &from.text, &until.text, &r.Count, &r.Witness), func() {
			r.From, r.Until = from.position(), until.position()
			s := &steps[place[number]]
			s.Ranges = append(s.Ranges, r)
		})
	return steps, err
}

// Step returns the step of that number, or nil.
func (c *Client) Step(ctx context.Context, number int64) (*Step, error) {
	return view(ctx, c, func(tx *Tx) (*Step, error) { return tx.step(number) })
}

// step returns the step of that number, or nil.
func (tx *Tx) step(number int64) (*Step, error) {
	return tx.firstStep("reel_steps", "pipeline = @pipeline AND step = ?", number)
}

// firstStep returns the first step that a condition picks, or nil.
func (tx *Tx) firstStep(table, where string, args ...any) (*Step, error) {
	steps, err := tx.steps(table, where+" LIMIT 1", args...)
	if len(steps) == 0 {
		return nil, err
	}
	return &steps[0], err
}

// PendingSteps returns those of all workers, oldest first.
func (tx *Tx) PendingSteps() ([]Step, error) {
	return tx.steps(tx.stepsBy("state"), "state = 'pending' AND pipeline = @pipeline ORDER BY step")
}
