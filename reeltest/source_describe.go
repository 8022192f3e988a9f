package reeltest

import (
	"slices"
	"time"

	"github.com/reel/reel"
)

var describeChecks = []check[sourceTrial]{
	{"Describe", describeSource},
	{"Measure", measure},
	{"SeekTime", seekTime},
}

func describeSource(t sourceTrial) {
	r := t.open()
	if r.info.Identity == "" || len(r.info.Start) == 0 {
		t.Fatalf("Describe gave no identity or no partition: %+v", r.info)
	}
	t.Append(span(1, 4)...)
	all := r.bounds()
	for i, g := range all {
		start, known := r.info.Start[g.Partition]
		if !known {
			t.Fatalf("Bounds has the partition %q, and Describe has %v", g.Partition, r.info.Start)
		}
		all[i].From = start
	}
	t.expect("reading from the start that Describe gave", r.drain(all, upTo(10)), span(1, 4))
	for _, later := range []reel.SourceInfo{r.describe(), t.open().info} {
		if later.Identity != r.info.Identity {
			t.Errorf("the identity changed from %q to %q", r.info.Identity, later.Identity)
		}
	}
}

func measure(t sourceTrial) {
	r := t.open()
	measurer := need[reel.Measurer](t.trial, r.source)
	t.Append(span(1, 10)...)
	for _, want := range [][]reel.Range{r.bounds(), r.fromStart()} {
		got, err := measurer.Measure(t.ctx, slices.Clone(want))
		t.must("Measure", err)
		if !slices.EqualFunc(got, want, func(g, w reel.Range) bool {
			return g.Partition == w.Partition && g.From == w.From && (w.Until == "" || g.Until == w.Until) && g.Count >= -1
		}) {
			t.Fatalf("Measure of %v returned %v", want, got)
		}
		if !slices.ContainsFunc(got, func(g reel.Range) bool { return g.Count != 0 }) {
			t.Fatalf("Measure found nothing in %v, which hold 10 records", got)
		}
		if r.info.Rereads {
			closed := slices.DeleteFunc(got, func(g reel.Range) bool { return g.Until == "" })
			t.expect("reading the measured ranges", r.drain(closed, upTo(100)), span(1, 10))
		}
	}
}

func seekTime(t sourceTrial) {
	r := t.open()
	seeker := need[reel.Seeker](t.trial, r.source)
	r.needRereads()
	t.Append(span(1, 3)...)
	t.Append(span(4, 6)...)
	all := r.bounds()
	var records []reel.Record
	for _, p := range r.drain(all, upTo(100)) {
		records = append(records, p.batch.Records...)
	}
	if len(records) != 6 {
		t.Fatalf("the source gave %d records, want 6", len(records))
	}
	latest := slices.MaxFunc(records, func(a, b reel.Record) int { return a.Time.Compare(b.Time) }).Time
	for _, when := range []time.Time{records[0].Time.Add(-time.Hour), latest, latest.Add(time.Hour)} {
		var want []int64
		reached := map[string]bool{}
		for _, record := range records {
			if reached[record.Partition] || !record.Time.Before(when) {
				reached[record.Partition] = true
				want = append(want, r.idOf(record))
			}
		}
		slices.Sort(want)
		positions, err := seeker.SeekTime(t.ctx, when)
		t.must("SeekTime", err)
		rest := slices.Clone(all)
		for i := range rest {
			rest[i].From = positions[rest[i].Partition]
		}
		t.expect("reading from "+when.String(), r.drain(rest, upTo(100)), want)
	}
}
