package ledger

import (
	"context"
	"slices"

	"github.com/reel/reel/internal/fault"
)

// A Target finds the step that a rewind or a reset goes to. It is nil if they go to
// positions that the source gives.
type Target func(*Tx) (int64, error)

// A Move is the ledger's part of the plan for a rewind or a reset.
type Move struct {
	Entry Entry
	// From is where the pipeline stands. To is where it stood after Step, if there is a target.
	From, To Positions
	Step     *int64
}

func (tx *Tx) move(target Target) (m Move, err error) {
	m.Entry = tx.Entry
	if m.From, err = tx.Positions(); err != nil || target == nil {
		return m, err
	}
	number, err := target(tx)
	if err == nil {
		err = tx.checkTarget(number)
	}
	if err == nil {
		m.Step = &number
		m.To, err = tx.PositionsAt(number)
	}
	return m, err
}

// A RewindPlan is a move, and what lies after its step.
type RewindPlan struct {
	Move
	// Later are the data steps whose output is in the sink, totalled.
	Later Selection
	// Overlaps is set if a rewind among them undid nothing. They then overlap or
	// leave gaps, so their sum is not what comes again, and there may be Unread.
	Overlaps bool
	Unread   []Unread
}

// PlanRewind refuses a target that cannot be gone back to.
func (c *Client) PlanRewind(ctx context.Context, is Identity, target Target) (RewindPlan, error) {
	return view(ctx, c, func(tx *Tx) (p RewindPlan, err error) {
		if err := tx.Entry.SameEnds(is); err != nil {
			return p, err
		}
		if p.Move, err = tx.move(target); err != nil || p.Step == nil {
			return p, err
		}
		if p.Later, err = tx.outputFrom(*p.Step + 1); err != nil {
			return p, err
		}
		overlap, err := tx.firstStep(tx.stepsBy("kind"),
			"kind = 'rewind' AND pipeline = @pipeline AND step > ? AND NOT undoes", *p.Step)
		if p.Overlaps = overlap != nil; p.Overlaps {
			p.Unread, err = tx.unreadBefore(*p.Step)
		}
		return p, err
	})
}

// outputFrom totals the data steps, from first on, whose output is in the sink.
func (tx *Tx) outputFrom(first int64) (Selection, error) {
	chosen, err := tx.withOutput(Selection{First: first, Last: tx.Entry.LastStep})
	if err != nil {
		return chosen, err
	}
	return tx.total(chosen)
}

// Output totals the history's data steps whose output is in the sink.
func (c *Client) Output(ctx context.Context) (Selection, error) {
	return view(ctx, c, func(tx *Tx) (Selection, error) { return tx.outputFrom(tx.Entry.StartStep) })
}

// Unread is a stretch that no step up to an undo's target has read, and that a
// later Rewind may have gone back to: it lies before the start, or was skipped.
type Unread struct {
	Range
	Rewind int64
}

// unreadBefore returns candidates, of which those that run backwards hold nothing.
func (tx *Tx) unreadBefore(target int64) (stretches []Unread, _ error) {
	rewinds, err := tx.steps(tx.stepsBy("kind"), "kind = 'rewind' AND pipeline = @pipeline AND step > ? AND NOT undoes AND state = 'done' ORDER BY step",
		tx.Entry.StartStep)
	first := slices.IndexFunc(rewinds, func(s Step) bool { return s.Number > target })
	if err != nil || first < 0 {
		return nil, err
	}
	start, err := tx.PositionsAt(tx.Entry.StartStep)
	for i, rewind := range rewinds {
		for _, r := range rewind.Ranges {
			switch {
			case rewind.Target != nil: // it went to where a step had been
			case i < first && r.Until != "":
				stretches = append(stretches, Unread{Range{Partition: r.Partition, From: r.From, Until: r.Until}, rewinds[first].Number})
			case i >= first && start[r.Partition] != "":
				stretches = append(stretches, Unread{Range{Partition: r.Partition, From: r.Until, Until: start[r.Partition]}, rewind.Number})
			}
		}
	}
	return stretches, err
}

// PlanReset returns the move and the pending steps. If the recorded positions are of
// another source, the move has only its entry.
func (c *Client) PlanReset(ctx context.Context, is Identity, target Target) (m Move, pending []Step, err error) {
	m, err = view(ctx, c, func(tx *Tx) (_ Move, err error) {
		if tx.Entry.Source != is.Source {
			return Move{Entry: tx.Entry}, nil
		}
		if pending, err = tx.PendingSteps(); err != nil {
			return Move{}, err
		}
		return tx.move(target)
	})
	return m, pending, err
}

// PlanRedo totals the data steps that a filter picks and whose output is in the sink.
func (c *Client) PlanRedo(ctx context.Context, is Identity, f Filter) (Selection, error) {
	return c.chooseData(ctx, f, func(tx *Tx, chosen Selection) (Selection, error) {
		if err := tx.Entry.SameEnds(is); err != nil {
			return chosen, err
		}
		if f.First > 0 && f.First == f.Last {
			if err := tx.checkTarget(f.First); err != nil {
				return chosen, err
			}
		}
		return tx.withOutput(chosen)
	})
}

// PlanReplay totals all the data steps that a filter picks.
func (c *Client) PlanReplay(ctx context.Context, is Identity, f Filter) (Selection, error) {
	return c.chooseData(ctx, f, func(tx *Tx, chosen Selection) (Selection, error) {
		return chosen.and("kind = 'data'"), tx.Entry.SameSource(is)
	})
}

// chooseData picks data steps to read again, and refuses unless there are some.
func (c *Client) chooseData(ctx context.Context, f Filter, narrow func(*Tx, Selection) (Selection, error)) (Selection, error) {
	return view(ctx, c, func(tx *Tx) (chosen Selection, err error) {
		if err := tx.checkFilter(f); err != nil {
			return chosen, err
		}
		if chosen, err = tx.choose(f); err != nil {
			return chosen, err
		}
		chosen.First = max(chosen.First, tx.Entry.StartStep)
		if chosen, err = narrow(tx, chosen); err != nil {
			return chosen, err
		}
		if chosen, err = tx.total(chosen); err != nil || chosen.Steps > 0 {
			return chosen, err
		}
		return chosen, fault.Permanentf("that picks no data step that is done and not undone; `reel steps` lists steps %d to %d",
			tx.Entry.StartStep, tx.Entry.LastStep)
	})
}

// CheckOwnOutput refuses to remove the output of steps from first on if another
// job wrote some of it, since its rows carry no step number.
func (e Entry) CheckOwnOutput(first int64) error {
	if first <= e.ImportedStep {
		return fault.Permanentf("steps up to %d were imported from kfk_offset, and reel cannot tell which output is theirs: "+
			"choose later steps, or remove that output yourself and rewind with --keep-output", e.ImportedStep)
	}
	return nil
}
