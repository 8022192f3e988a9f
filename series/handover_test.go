package series

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestHistoryAndFeedOverlap(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		live := r.feed(r.recorder(RecordOptions{}), "4 5 6")
		r.holds("")
		r.equal(values(r.stored(r.headLog())), "4 5 6")
		r.equal(r.timeline(), "missing -4, parked 4-6")
		r.load("1 2 3 4 5")
		r.comesToHold("1 2 3 4 5 6")
		testenv.Eventually(r, "the hand-over", func() bool { return len(r.stored(r.headLog())) == 0 })
		r.feed(live, "7")
		r.holds("1 2 3 4 5 6 7")
		r.equal(r.finish(live), "written 1, skipped 3, parked 0")
		r.equal(len(r.stored(r.headLog())), "0")
		r.equal(r.timeline(), "covered 1-7")
		r.equal(r.status().Ordered, "true")
	})
}

func TestLargeOverlap(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		all := make([]reel.Record, 120_000)
		for i := range all {
			all[i] = reel.Record{Time: second(i / 7), Value: strconv.AppendInt(nil, int64(i), 10)}
		}
		live, history := r.recorder(RecordOptions{}), r.backfill(BackfillOptions{})
		r.offer(live, all[20_000:])
		r.equal(r.finish(live), "written 0, skipped 0, parked 100000, missing -2857")
		r.offer(history, all[:50_000])
		r.equal(r.finish(history), "written 120000, skipped 29994, parked 100000")
		summary, err := r.splice(SpliceOptions{})
		r.must(err)
		r.equal(counts(summary), "written 0, skipped 100000, parked 0")
		r.equal(values(r.stored(r.mainLog())) == values(all), "true")
	})
}

func TestMeetingInsideEqualTimesNeedsTheWholeHistory(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		r.finish(r.feed(r.recorder(RecordOptions{}), "2b 2c 2c 2d 3"))
		r.must(r.feed(r.backfill(BackfillOptions{}), "1 2a").Close())
		summary, err := r.splice(SpliceOptions{})
		r.refused(err, "more records may belong at", "--accept-gap")
		r.equal(counts(summary), "written 0, skipped 0, parked 5, missing 2-2")
		r.equal(r.load("1 2a 2a 2b 2c"), "written 3, skipped 2, parked 5")
		_, err = r.splice(SpliceOptions{})
		r.must(err)
		r.holds("1 2a 2a 2b 2c 2c 2d 3")
	})
}

func TestSegmentsJoinInTimeOrder(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		for _, run := range []string{"20 21", "5 6 7", "6 7 8"} {
			r.finish(r.feed(r.recorder(RecordOptions{}), run))
		}
		r.equal(r.load("1 2"), "written 2, skipped 0, parked 8, missing 2-5")
		r.equal(r.timeline(), "covered 1-2, missing 2-5, parked 5-7, parked 6-8, missing 8-20, parked 20-21")
		summary, err := r.splice(SpliceOptions{MaxGap: 3 * time.Second})
		r.refused(err, "end at 2020-01-01T00:00:08Z: backfill from there up to 2020-01-01T00:00:20Z")
		r.equal(summary.Written, "4")
		r.holds("1 2 5 6 7 8")
		_, err = r.splice(SpliceOptions{AcceptGap: true})
		r.must(err)
		r.holds("1 2 5 6 7 8 20 21")
		r.equal(len(r.stored(r.headLog())), "0")
	})
}

func TestHistoryOfTheGapsAloneKeepsWhatLiesBetween(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		for _, run := range []string{"3 4 5 6", "9 10 11a", "14 15"} {
			r.finish(r.feed(r.recorder(RecordOptions{}), run))
		}
		r.equal(r.load("1 2 3 6 7 8 11a 11b 12 13 14"), "written 15, skipped 2, parked 2")
		_, err := r.splice(SpliceOptions{})
		r.must(err)
		r.holds("1 2 3 4 5 6 7 8 9 10 11a 11b 12 13 14 15")
		r.equal(len(r.stored(r.headLog())), "0")
	})
}

func TestOutageLeavesAGapUnlessItIsSmall(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		first := r.feed(r.recorder(RecordOptions{NoHistory: true}), "1 2")
		r.holds("1 2")
		crash(first)
		r.equal(r.finish(r.feed(r.recorder(RecordOptions{MaxGap: 2 * time.Second}), "4")), "written 1, skipped 0, parked 0")
		live := r.feed(r.recorder(RecordOptions{MaxGap: 2 * time.Second, NoHistory: true}), "8 9")
		r.equal(r.timeline(), "covered 1-4, missing 4-8, parked 8-9")
		r.load("5 6")
		r.comesToHold("1 2 4 5 6 8 9")
		r.finish(live)
	})
}

func TestFeedIsNotPassedOverByALaterSegment(t *testing.T) {
	r := fakeRig(t)
	r.finish(r.feed(r.recorder(RecordOptions{}), "5 6"))
	r.load("1 2")
	live := r.feed(r.recorder(RecordOptions{MaxGap: 2 * time.Second}), "3")
	r.finish(r.feed(live, "4"))
	r.holds("1 2 3 4 5 6")
}

func TestRunningBackfillYields(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		live := r.feed(r.recorder(RecordOptions{}), "2 3 4")
		history := r.feed(r.backfill(BackfillOptions{}), "1 2 3")
		r.awaitEnd(history)
		r.equal(errors.Is(history.Append(r.Context(), events("4")[0]), ErrYielded), "true")
		summary, err := history.Finish(r.Context())
		r.must(err)
		r.equal([]any{summary.Written, summary.Yielded, summary.Gap}, "[4 true <nil>]")
		r.finish(r.feed(live, "5"))
		r.holds("1 2 3 4 5")
	})
}

func TestLateBackfillLeavesTheFeedAlone(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		live := r.feed(r.recorder(RecordOptions{NoHistory: true}), "2 3")
		patient := r.another()
		patient.beat = time.Second
		late := patient.backfill(BackfillOptions{})
		r.refused(late.Append(r.Context(), events("1")[0]), "older than the first record")
		r.equal(errors.Is(late.Append(r.Context(), events("9")[0]), ErrYielded), "true")
		r.equal(r.finish(late), "written 0, skipped 0, parked 0, yielded")
		r.finish(r.feed(live, "4"))
		r.holds("2 3 4")
	})
}

// unhurried writers never beat, so only a fence can tell them of a rival.
func (r *rig) unhurried() *rig {
	other := r.another()
	other.beat = time.Hour
	return other
}

func TestFencedRecorderTakesTheTopicBack(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		live := r.feed(r.unhurried().recorder(RecordOptions{NoHistory: true}), "1 2a 2a")
		r.equal(r.load("1 2a 2a 2a 2b"), "written 2, skipped 3, parked 0")
		r.equal(r.finish(r.feed(live, "2a 2b 2a 3")), "written 5, skipped 2, parked 0")
		r.holds("1 2a 2a 2a 2b 2a 3")
	})
}

func TestFencedBackfillOutlastsASplice(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		r.finish(r.feed(r.recorder(RecordOptions{}), "2 3 4a"))
		history := r.feed(r.backfill(BackfillOptions{}), "1 2 3")
		_, err := r.splice(SpliceOptions{})
		r.must(err)
		r.equal(r.finish(r.feed(history, "4a 4a 5")), "written 6, skipped 2, parked 0")
		r.holds("1 2 3 4a 4a 5")
	})
}

func TestNewerWriterTakesOver(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		for _, start := range []func() *Writer{
			func() *Writer { return r.backfill(BackfillOptions{}) },
			func() *Writer { return r.recorder(RecordOptions{}) },
		} {
			older, newer := start(), start()
			r.awaitEnd(older)
			_, err := older.Finish(r.Context())
			r.equal(errors.Is(err, reel.ErrTakenOver), "true")
			r.equal(errors.Is(older.Append(r.Context(), events("9")[0]), reel.ErrTakenOver), "true")
			r.finish(r.feed(newer, "1 2"))
		}
		r.holds("1 2")
	})
}

func TestDisplacedWriterCommitsNothing(t *testing.T) {
	r := newRig(t, testenv.Kafka(t))
	zombie := r.unhurried()
	history, live := r.feed(zombie.backfill(BackfillOptions{}), "1"), r.feed(zombie.recorder(RecordOptions{}), "5")
	newHistory, newLive := r.backfill(BackfillOptions{}), r.recorder(RecordOptions{})
	for _, w := range []*Writer{history, live} {
		if err := w.Append(r.Context(), events("9")[0]); !errors.Is(err, reel.ErrTakenOver) {
			t.Fatalf("a displaced writer got %v", err)
		}
	}
	r.feed(newLive, "5 6")
	r.finish(r.feed(newHistory, "1 2 5"))
	r.finish(newLive)
	r.holds("1 2 5 6")
}

// An old run can initialise its ID just after a newer one has claimed the role.
func TestStrayFenceDoesNotEndTheOwner(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		live := r.feed(r.recorder(RecordOptions{}), "1a")
		stray, err := live.session.initialise(r.Context(), recordSlot)
		r.must(err)
		stray.close()
		r.equal(r.finish(r.feed(live, "1a 2")), "written 0, skipped 0, parked 3, missing -1")
	})
}

func TestSpliceIsRefusedWhileARecorderRuns(t *testing.T) {
	onBothBrokers(t, func(r *rig) {
		_, err := r.splice(SpliceOptions{})
		r.refused(err, "does not exist")
		live := r.feed(r.recorder(RecordOptions{}), "1")
		_, err = r.unhurried().splice(SpliceOptions{AcceptGap: true})
		r.refused(err, "is recording")
		crash(r.feed(live, "2"))
		testenv.Eventually(r, "the recorder to be lost", func() bool { return r.status().Writers[0].State == "lost" })
		_, err = r.splice(SpliceOptions{AcceptGap: true})
		r.must(err)
		r.holds("1 2")
	})
}
