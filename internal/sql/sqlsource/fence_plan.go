package sqlsource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
)

// A plan is a fence and the settings that go with it. It never changes.
type plan struct {
	*Fence
	layout *layout
	made   time.Time
	lag    *time.Duration
	// zone is that of a cursor without one, or nil for the clock's own.
	zone *time.Location
	// gap is the first reason why rows can be missed, or nil for a set-up that is
	// recognised as one in which none is.
	gap *Gap
}

// planLife is how long it can take to notice a redefined view or an altered sequence.
const planLife = 30 * time.Second

func (s *source) currentPlan(ctx context.Context, r rows) (*plan, error) {
	old := s.bounds.plan.Load()
	if old != nil && old.layout == r.layout && time.Since(old.made) < planLife {
		return old, nil
	}
	p, err := s.makePlan(ctx, r)
	if err == nil && old != nil && old.gap == nil && p.gap != nil {
		// The pipeline describes the source again, and so learns that the promise is gone.
		return nil, fmt.Errorf("%w: %s", ErrFenceStale, p.gap.Cause)
	}
	return p, err
}

// makePlan reads catalogs only.
func (s *source) makePlan(ctx context.Context, r rows) (*plan, error) {
	subject := &Subject{Timed: schema.IsTime(r.lead().Type), rows: r}
	for _, name := range s.options.Tables {
		table, err := r.lookUpOther(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("tables: %w", err)
		} else if table.View {
			return nil, reel.Permanentf("tables: %q is a view: name the tables behind it", name)
		}
		subject.Named = append(subject.Named, table)
	}
	fence, err := s.dialect.Fence(ctx, subject)
	if err != nil {
		return nil, err
	}
	p := &plan{Fence: fence, layout: r.layout, made: time.Now(), lag: s.options.Lag}
	var zoneGap, orderGap *Gap
	p.zone, zoneGap = p.findZone()
	if r.descending {
		orderGap = &Gap{Cause: "order is desc, which leaves new rows behind the position", Remedy: "remove order", Always: true}
	}
	p.gap = cmp.Or(orderGap, fence.Gap, fence.Origin.Gap, zoneGap)
	s.bounds.plan.Store(p)
	return p, nil
}

// findZone returns the zone in which the cursor's times are written, and a gap if
// they can go backwards at moments that reel cannot foresee.
func (p *plan) findZone() (*time.Location, *Gap) {
	lead, name := p.layout.lead(), p.Zone
	var converted string
	if len(p.Origin.Setters) > 0 {
		converted = p.Origin.Setters[0].Zone
	}
	switch {
	case lead.Type == reel.TypeTimestampTZ && !p.layout.dialect.TimesAsText && converted != "" && !strings.EqualFold(converted, cmp.Or(p.Zone, "UTC")):
		return nil, &Gap{
			Cause:  fmt.Sprintf("%q is given a time in %s, which the server reads as one in %s", lead.Name, converted, cmp.Or(p.Zone, "UTC")),
			Remedy: "give it CURRENT_TIMESTAMP",
		}
	case p.layout.zone != nil, !p.zoneless():
		return p.layout.zone, nil
	case converted != "":
		name = converted
	}
	// An abbreviation may load, and yet stand for other rules than the server's.
	if zone, err := time.LoadLocation(name); err == nil && (strings.Contains(name, "/") || zone == time.UTC) {
		return zone, nil
	} else if converted == "" && !p.ZoneShifts {
		return nil, nil
	}
	return nil, &Gap{
		Cause:  fmt.Sprintf("%q holds local times (%s), which repeat when the clocks go back", lead.Name, name),
		Remedy: "set timezone to that zone's name, such as Europe/Berlin",
	}
}

func (p *plan) zoneless() bool {
	kind := p.layout.lead().Type
	return schema.IsTime(kind) && kind != reel.TypeTimestampTZ
}

func (p *plan) zoneName() string {
	if p.zone != nil {
		return p.zone.String()
	}
	return cmp.Or(p.Zone, "UTC")
}

// refusal says why following needs a lag that is not set, if it does.
func (p *plan) refusal() error {
	if p.gap == nil || p.lag != nil {
		return nil
	}
	return reel.Permanent(*p.gap)
}

// describeFence asks the server afresh, and adds what following promises to info.
func (s *source) describeFence(ctx context.Context, r rows, info *reel.SourceInfo) error {
	p, err := s.makePlan(ctx, r)
	if err != nil {
		return err
	}
	if info.Unfollowable == nil {
		info.Unfollowable = p.refusal()
	}
	info.Guarantee, info.MayMiss = p.guarantee()
	info.Warnings = slices.Concat(info.Warnings, p.Warnings, p.cursorWarnings())
	if len(s.options.Cursor) == 0 && !p.seesUpdates() {
		key := r.lead().Name
		info.MissesUpdates = reel.Permanentf("the sink upserts, but the cursor is the primary key %q, which an update does not move, so the sink would keep old rows: "+
			"set cursor to a column that each update raises, or to %s if rows never change", key, key)
		info.Warnings = append(info.Warnings, fmt.Sprintf("the cursor is the primary key %q, which follows inserts only: "+
			"for updates, set cursor to a column that each update raises", key))
	}
	return nil
}

func (p *plan) seesUpdates() bool {
	return slices.ContainsFunc(p.Origin.Setters, func(s Setter) bool { return s.OnUpdate })
}

func (p *plan) guarantee() (sentence string, mayMiss bool) {
	lead, lag := p.layout.lead(), *cmp.Or(p.lag, new(time.Duration))
	switch {
	case p.gap == nil:
	case p.gap.Always:
		return "new rows can be missed, since " + p.gap.Cause, true
	case lag == 0:
		return "a row is missed if it commits after one with a higher cursor value was read, since " + p.gap.Cause, true
	case schema.IsTime(lead.Type):
		return fmt.Sprintf("a row is missed if it commits more than %v after its time, since %s", lag, p.gap.Cause), true
	default:
		return fmt.Sprintf("a row is missed if it commits more than %v after one with a higher cursor value, since %s", lag, p.gap.Cause), true
	}
	clocked := p.Origin.Setters[0].Clock != NoClock
	condition := fmt.Sprintf("writers leave %q to the server", lead.Name)
	if clocked {
		condition += "'s clock"
	}
	if p.zoneless() {
		condition += " in " + p.zoneName()
	}
	if p.Origin.Filtered {
		condition += ", and each row is in the result from the commit that sets its cursor"
	}
	if p.Users != nil && p.lag != nil {
		condition += fmt.Sprintf(", and no statement that writes takes more than %v", lag+p.Margin)
	}
	if mayMiss = clocked && p.layout.dialect.OneWriter; mayMiss {
		condition += ", and no transaction outlasts its time's tick and the lag"
	}
	return fmt.Sprintf("no row is missed as long as %s, since %s", condition, p.Method), mayMiss
}

func (p *plan) cursorWarnings() (warnings []string) {
	lead := p.layout.lead()
	warn := func(format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf("cursor %q ", lead.Name)+fmt.Sprintf(format, args...))
	}
	switch {
	case p.Origin.Gap != nil && p.zoneless() && p.layout.zone == nil:
		warn("has no time zone, and is taken to be in %s: if writers use another, set timezone", p.zoneName())
	case p.Origin.Gap != nil, p.seesUpdates(), p.layout.table.View, slices.Contains(p.layout.table.PrimaryKey, lead.Name):
	case schema.IsTime(lead.Type):
		warn("has a default, which does not move on UPDATE: an update is read only if it sets the column too")
	default:
		warn("follows inserts only: for updates, set cursor to a column that each update raises")
	}
	if p.layout.descending && schema.IsTime(lead.Type) {
		warn("is read downwards from the present, so rows dated in the future are never read")
	}
	if lead.Type == reel.TypeDate {
		warn("is a date, so a row is read only once its day is over, and --until-empty waits for that")
	}
	return warnings
}
