package compat

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/series"
)

const seriesName = "readings"

func reading(id int) reel.Record {
	return reel.Record{Time: timeOf(id), Key: []byte("probe"), Value: fmt.Appendf(nil, `{"id":%d}`, id),
		Headers: []reel.Header{{Key: "unit", Value: []byte("°C")}}}
}

// write gives the readings to a new writer, and finishes it.
func (w *world) write(first, last int) func(*series.Writer, error) {
	return func(writer *series.Writer, err error) {
		w.t.Helper()
		must(w.t, err)
		for id := first; id <= last; id++ {
			must(w.t, writer.AppendAsync(w.t.Context(), reading(id), nil))
		}
		_, err = writer.Finish(w.t.Context())
		must(w.t, err)
	}
}

// recordSeries leaves readings 1 to 9 in the series, 9 to 11 parked within reach
// of a complete backfill, 14 and 15 parked behind a hole, and a lost backfill.
func (w *world) recordSeries() *txtar.Archive {
	ctx, topic := w.t.Context(), w.series(seriesName)
	history, live := series.BackfillOptions{Logger: quiet}, series.RecordOptions{Logger: quiet}
	w.write(3, 6)(topic.Record(ctx, live))
	w.write(1, 3)(topic.Backfill(ctx, history))
	_, err := topic.Splice(ctx, series.SpliceOptions{Logger: quiet})
	must(w.t, err)
	w.write(9, 11)(topic.Record(ctx, live))
	w.write(14, 15)(topic.Record(ctx, live))
	w.write(7, 9)(topic.Backfill(ctx, history))
	lost, err := topic.Backfill(ctx, history)
	must(w.t, err)
	defer lost.Close()
	testenv.Eventually(w.t, "the backfill to show", func() bool {
		status, err := topic.Status(ctx)
		return err == nil && len(status.Writers) == 1
	})
	return w.save(w.seeSeries())
}

func (w *world) seeSeries() []byte {
	status, err := w.series(seriesName).Status(w.t.Context())
	must(w.t, err)
	for i := range status.Writers { // these go by the clock
		status.Writers[i].State, status.Writers[i].Seen = "", time.Time{}
	}
	for i := range status.Spans { // and this is prose
		status.Spans[i].Why = ""
	}
	return w.sightings([]sighting{{seriesName, status}})
}

func (w *world) expectReadings(when string, last int) {
	w.t.Helper()
	var want []reel.Record
	for id := 1; id <= last; id++ {
		want = append(want, reading(id))
	}
	if got := w.read(seriesName); !reflect.DeepEqual(got, want) {
		w.t.Fatalf("%s, the series holds%s\nwant%s", when, spell(got), spell(want))
	}
}

func spell(records []reel.Record) (text string) {
	for _, r := range records {
		text += fmt.Sprintf("\n%s %s %s %s", r.Time.Format(time.RFC3339Nano), r.Key, r.Value, r.Headers)
	}
	return text
}

func TestStoredSeriesCarriesOn(t *testing.T) {
	t.Parallel()
	eachFixture(t, "series", func(t *testing.T, fixture *txtar.Archive) {
		w := newWorld(t, sqliteDatabase)
		w.expectSeen(w.load(fixture), w.seeSeries())
		w.expectReadings("as stored", 9)

		ctx, topic := t.Context(), w.series(seriesName)
		summary, err := topic.Splice(ctx, series.SpliceOptions{Logger: quiet})
		if err == nil || summary.Parked != 2 {
			t.Fatalf("a splice left %d readings parked, want the 2 behind the hole (%v)", summary.Parked, err)
		}
		w.expectReadings("after a splice", 11)
		w.write(1, 14)(topic.Backfill(ctx, series.BackfillOptions{Logger: quiet}))
		_, err = topic.Splice(ctx, series.SpliceOptions{Logger: quiet})
		must(t, err)
		w.expectReadings("after a backfill and a splice", 15)
		w.write(14, 17)(topic.Record(ctx, series.RecordOptions{Logger: quiet}))
		w.expectReadings("after a recorder", 17)
	})
}
