package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel"
	"github.com/reel/reel/series"
)

// The visitor counts, one a minute and numbered from 0. History and feed overlap.
const feedStarts, historyEnds, feedPauses, feedEnds = 9_900, 10_000, 10_200, 10_300

var errSequence = errors.New("the follower did not see each count once, in order")

func visitors(minute int) reel.Record {
	return reel.Record{
		Time:  time.Date(2020, 1, 1, 0, minute, 0, 0, time.UTC),
		Value: fmt.Appendf(nil, `{"minute":%d,"visitors":%d}`, minute, minute*7919%300),
	}
}

func handOver(ctx context.Context, s *stage) error {
	topic, err := series.Open(series.Connection{URL: s.broker + "/visitors"})
	if err != nil {
		return err
	}
	defer topic.Close()
	quiet := slog.New(slog.DiscardHandler)

	s.say("The shop counts its visitors each minute. The live feed starts before any history is loaded.")
	s.command("series record kafka://broker/visitors --time at &")
	feed, err := topic.Record(ctx, series.RecordOptions{Logger: quiet})
	if err != nil {
		return err
	}
	defer feed.Close()
	if err := count(ctx, feed, feedStarts, feedPauses); err != nil {
		return err
	}
	if err := s.showSpans(ctx, topic, feedPauses-feedStarts); err != nil {
		return err
	}

	s.command("series read kafka://broker/visitors --follow &")
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // a lost count must not hang the demo
	defer cancel()
	group, playing := errgroup.WithContext(ctx)
	caughtUp := make(chan int, 1)
	group.Go(func() error { return watch(playing, topic, quiet, caughtUp) })
	group.Go(func() error {
		if err := s.backfill(playing, topic, quiet); err != nil {
			return err
		}
		select {
		case <-playing.Done():
			return playing.Err()
		case seen := <-caughtUp:
			if seen != feedPauses {
				return fmt.Errorf("%w: it caught up after %d of %d", errSequence, seen, feedPauses)
			}
			s.say("The parked feed joins the history, and the follower has caught up after %s counts.", number(int64(seen)))
		}
		s.say("The feed's next %d go straight to the topic.", feedEnds-feedPauses)
		return count(playing, feed, feedPauses, feedEnds)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if _, err := feed.Finish(ctx); err != nil {
		return err
	}
	if err := s.showSpans(ctx, topic, 0); err != nil {
		return err
	}
	s.say("The follower saw all %s counts once and in order, though %d were in both history and feed.", number(feedEnds), historyEnds-feedStarts)
	return nil
}

// count writes the minutes [from, until), and waits until they are safe.
func count(ctx context.Context, w *series.Writer, from, until int) error {
	for minute := from; minute < until; minute++ {
		if err := w.AppendAsync(ctx, visitors(minute), nil); err != nil {
			return err
		}
	}
	return w.Flush(ctx)
}

func (s *stage) backfill(ctx context.Context, topic *series.Topic, log *slog.Logger) error {
	s.command("series backfill kafka://broker/visitors history.csv --time at")
	history, err := topic.Backfill(ctx, series.BackfillOptions{Logger: log})
	if err != nil {
		return err
	}
	defer history.Close()
	if err := count(ctx, history, 0, historyEnds); err != nil && !errors.Is(err, series.ErrYielded) {
		return err
	}
	s.say("  history.csv has %s counts, and reaches the feed", number(historyEnds))
	_, err = history.Finish(ctx)
	return err
}

// watch follows the topic up to the feed's last count. It sends how many it had
// seen when it caught up.
func watch(ctx context.Context, topic *series.Topic, log *slog.Logger, caughtUp chan<- int) error {
	seen := 0
	for r, err := range topic.Read(ctx, series.Query{Follow: true, Logger: log, CaughtUp: func() { caughtUp <- seen }}) {
		if err != nil {
			return err
		}
		if want := visitors(seen); !r.Time.Equal(want.Time) || string(r.Value) != string(want.Value) {
			return fmt.Errorf("%w: %s came in the place of %s", errSequence, r.Value, want.Value)
		}
		if seen++; seen == feedEnds {
			break
		}
	}
	return nil
}

// showSpans shows the time line, and fails unless that many counts are parked.
func (s *stage) showSpans(ctx context.Context, topic *series.Topic, wantParked int64) error {
	s.command("series status kafka://broker/visitors")
	status, err := topic.Status(ctx)
	if err != nil {
		return err
	}
	var parked int64
	for _, span := range status.Spans {
		from := span.From.Format(time.DateTime)
		if span.From.IsZero() {
			from = "the start"
		}
		s.say("  %-7s  %s to %s", span.Kind, from, span.To.Format(time.DateTime))
		parked += span.Records
	}
	if parked != wantParked {
		return fmt.Errorf("%d counts are parked, and %d should be", parked, wantParked)
	}
	return nil
}
