package sqlsource

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
)

const day = 24 * time.Hour

// A stamp is a position that starts with a time.
type stamp struct {
	position reel.Position
	text     string
	// valid is false for such values as infinity and a zero date. Otherwise at is
	// an instant if zoned is set, and a wall time if not.
	valid, zoned bool
	at           time.Time
	// tick is the coarsest precision that holds the value. It is never finer than
	// the column's, and also fits a fine column that is filled with whole seconds.
	tick time.Duration
}

func (l *layout) stampOf(position reel.Position) stamp {
	s := stamp{position: position, tick: time.Second}
	if e, err := l.split(position); err == nil {
		text := keyset.Unquoted(e.Values[0])
		s.text = string(text)
		s.at, s.zoned, s.valid = units.ParseStamp(text)
	}
	switch {
	case !s.valid && l.lead().Type == reel.TypeDate, s.valid && len(s.text) == len(time.DateOnly):
		s.tick = day
	case s.valid && len(s.text) < len(time.DateTime):
		s.tick = time.Minute
	}
	for time.Duration(s.at.Nanosecond())%s.tick != 0 {
		s.tick /= 10
	}
	return s
}

// spell returns the position of the rows at t, written as s is, since SQLite
// compares times as text. The other servers read it in UTC.
func (s stamp) spell(t time.Time) reel.Position {
	layout := time.DateOnly
	if s.tick != day {
		separator := " "
		if s.valid {
			separator = s.text[len(time.DateOnly):][:1]
		}
		layout += separator + "15:04:05.999999999"
	}
	if s.zoned && len(s.text) > len(time.DateTime) {
		shown, _, _ := units.ParseStamp([]byte(s.text[:len(time.DateTime)]))
		t = t.Add(shown.Sub(s.at.Truncate(time.Second)))
	}
	return reel.Position(strconv.Quote(t.Format(layout)))
}

// closedTime returns the highest position whose time no writer can take from
// the clock any more: its whole tick lies before the server's clock, less the
// margin and the lag.
func (p *plan) closedTime(ctx context.Context, r rows, newest stamp, lag time.Duration, asked *poll) (reel.Position, error) {
	began, zoned := time.Now(), newest.zoned || r.lead().Type == reel.TypeTimestampTZ
	now, err := p.now(ctx, zoned)
	if err != nil {
		return "", err
	}
	// A server may round the present up to the next second. What lies beyond is
	// dated in the future, and must not carry the position there.
	present := units.HighestWallUntil(now).Truncate(time.Second).Add(time.Second)
	if newest.tick == day {
		present = units.HighestWallUntil(now).Truncate(day)
	}
	if !newest.valid || newest.at.After(present) {
		position, err := r.highestUntil(ctx, newest.spell(present))
		if newest = r.stampOf(position); err != nil || !newest.valid {
			return position, err
		}
	}
	var w waiter
	defer w.end()
	for {
		open := units.LowestWallFrom(now.Add(-p.Margin - lag)).Truncate(newest.tick)
		if newest.at.Before(open) {
			return newest.position, nil
		}
		wait := max(newest.at.Add(newest.tick).Sub(units.LowestWallFrom(now.Add(-p.Margin-lag))), time.Millisecond)
		if asked != nil && time.Since(began)+wait > asked.patience+p.Margin {
			return r.highestUntil(ctx, newest.spell(open.Add(-newest.tick)))
		}
		reason := fmt.Sprintf("the server's clock to leave %s behind", newest.text)
		if lag > 0 {
			reason += fmt.Sprintf(" by the lag of %v", lag)
		}
		if err := w.sleep(ctx, reason, min(wait, time.Minute)); err != nil {
			return "", err
		}
		if now, err = p.now(ctx, zoned); err != nil {
			return "", err
		}
	}
}

// now returns the server's time in the zone of the cursor's values.
func (p *plan) now(ctx context.Context, zoned bool) (time.Time, error) {
	now, err := p.Clock(ctx)
	switch {
	case zoned:
		return now.UTC(), err
	case p.zone != nil:
		return now.In(p.zone), err
	}
	return now, err
}

// highestUntil returns the last position with a row that is not after until, or "".
func (r rows) highestUntil(ctx context.Context, until reel.Position) (reel.Position, error) {
	return r.first(ctx, span{until: until, backwards: true})
}
