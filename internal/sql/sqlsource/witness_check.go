package sqlsource

import (
	"context"
	"fmt"
	"slices"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// check returns how the table contradicts the witness of a position, if it does,
// and brings the witness up to date.
func (s *source) check(ctx context.Context, r rows, w *witness, at reel.Position, full bool) (found *contradiction, now lineage, err error) {
	late, err := r.recount(ctx, w, at, full)
	if err != nil {
		return nil, now, err
	}
	old := w.Sample
	var c comparison
	if old != nil {
		if w.Sample, c, err = r.retake(ctx, old); err != nil {
			return nil, now, err
		}
	}
	// Asked last, so that it tells of whatever has changed the rows.
	if now, err = s.lineage(ctx, r); err != nil {
		return nil, now, err
	}
	if late == nil && c.turnedUp {
		late = &stretch{From: old.From, Until: old.Until}
	}
	if old != nil {
		if found = r.replacement(old, c, now, late != nil); found != nil {
			return found, now, nil
		}
		if c.anchored { // else the table may have been cut back, which shows once it grows
			w.Sample.hints = now.hints(r.layout, old.Until)
		}
	}
	if late != nil {
		found = r.passedOver(*late)
	}
	return found, now, nil
}

// replacement returns the sign that cursor values have been given out again, or nil.
// An update can make a row into any other, so the less the server hints at a
// replacement, the more rows must have become others.
func (l *layout) replacement(old *sample, c comparison, now lineage, turnedUp bool) *contradiction {
	lead, is := l.lead(), now.hints(l, old.Until)
	if schema.IsTime(lead.Type) { // a new table's rows have new times
		return nil
	}
	const several = 4
	var (
		rebuilt, wiped = differ(old.Storage, is.Storage), differ(old.Wipes, is.Wipes)
		remade         = rebuilt && wiped
		allChanged     = len(c.fates) > 0 && !slices.ContainsFunc(c.fates, func(f fate) bool { return f.changed == 0 })
		// A purge takes the oldest rows first, and an update of the cursor takes any.
		vanished = old.rows() > 0 && c.kept == 0 && slices.Contains(l.table.PrimaryKey, lead.Name)
	)
	switch {
	case old.Counted && now.Counter.Valid && !is.Counted && !c.anchored && !c.emptied:
		return l.replaced(now, fmt.Sprintf("the counter of %q has gone back to %d", lead.Name, now.Counter.Int64))
	case turnedUp && !c.anchored && (remade || vanished || now.Reissues && !l.table.View):
		return l.replaced(now, "rows that were read are gone, and others have turned up")
	case vanished && !c.emptied && !is.Counted && (remade || now.Reissues || wiped && c.head == headChanged):
		return l.replaced(now, "the last rows that were read are gone, and there are earlier ones")
	case remade && (c.lastAreOthers(1) || allChanged && c.head != headKept),
		wiped && (c.lastAreOthers(several) || allChanged && c.head == headChanged),
		rebuilt && c.lastAreOthers(several) && c.head == headChanged:
		found := l.replaced(now, "the last rows that were read have become other rows")
		found.advice += ifUpdated
		return found
	case now.traceless && len(c.fates) > 1 && c.lastAreOthers(several):
		found := l.replaced(now, "the last rows that were read have become other rows")
		found.doubtful, found.advice = true, found.advice+ifUpdated+orAlways
		return found
	case now.Reissues && c.lastMayBeAnother():
		return &contradiction{
			replaced: true, doubtful: true,
			sign: fmt.Sprintf("the last row that was read, at or just before %s, may have become another row", old.Until),
			advice: "it seems that " + l.reissue() + "; " + fetchAgain(old.From) +
				"; --undo also removes the deleted row from the sink, and so needs --accept-loss" + orAlways,
		}
	}
	return nil
}

// A contradiction matches [reel.ErrChanged], and [reel.ErrRecordsGone] if the table was replaced.
type contradiction struct {
	sign, advice string
	// doubtful is true if updates would explain it as well.
	replaced, doubtful bool
}

func (c *contradiction) Error() string { return c.sign + ": " + c.advice }

func (c *contradiction) Is(target error) bool {
	return target == reel.ErrChanged || c.replaced && target == reel.ErrRecordsGone
}

const (
	ifUpdated = "; if the rows were only updated, `reel reset --to-ledger` goes on from the position"
	orAlways  = "; where such updates are usual, set lag to 0s, which accepts the risk"
)

func (l *layout) reissue() string {
	return fmt.Sprintf("the id of a deleted last row was given out again, which AUTOINCREMENT on %q prevents", l.lead().Name)
}

func (l *layout) replaced(now lineage, sign string) *contradiction {
	cause := "the table was truncated, made again or restored from a backup"
	if now.Reissues {
		cause += ", or " + l.reissue()
	}
	return &contradiction{replaced: true, sign: sign, advice: "it seems that " + cause + ", so going on would miss rows; " +
		"`reel reset --to-earliest` adds all its present rows to the sink (first empty a table whose key would refuse them), " +
		"and `reel reset --to-latest` goes on without them"}
}

func (l *layout) passedOver(late stretch) *contradiction {
	name := l.lead().Name
	remedy := fmt.Sprintf("set lag to more than a writer's %q can be out of date (0s accepts such rows as missed)", name)
	switch {
	case l.table.View:
		remedy = "choose a cursor that rises when a row joins the result, or set lag (0s accepts such rows as missed)"
	case l.lead().Identity:
		remedy = fmt.Sprintf("leave %q to the server, and move its sequence past any value that was set by hand", name)
	}
	where := "up to " + string(late.Until)
	if late.From != "" {
		where = fmt.Sprintf("between %s and %s", late.From, late.Until)
	}
	return &contradiction{sign: "rows have turned up behind the position, " + where + ", and were not read", advice: remedy + "; " + fetchAgain(late.From)}
}

func fetchAgain(from reel.Position) string {
	step := "the start step (0, unless `reel steps` begins with a later one)"
	if from != "" {
		step = "the last step in `reel steps` that ends at or before " + string(from)
	}
	return "to fetch what was missed, run `reel rewind --to-step N`, where N is " + step +
		", with --undo or --keep-output if the sink can undo; to go on without it, run `reel reset --to-ledger`"
}
