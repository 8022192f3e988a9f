package reeltest

import (
	"slices"

	"github.com/reel/reel"
)

var readChecks = []check[sourceTrial]{
	{"Empty", readEmpty},
	{"RecordLimit", readUnderRecordLimit},
	{"ByteLimit", readUnderByteLimit},
	{"Resume", resumeAnywhere},
	{"Reread", rereadSteps},
	{"GoBack", goBack},
	{"ClosedRange", readClosedRange},
	{"NothingLeft", readNothingLeft},
	{"RangesOnly", readRangesOnly},
}

func readEmpty(t sourceTrial) {
	r := t.open()
	t.expect("an empty source", r.drain(r.bounds(), upTo(10)), nil)
	t.Append(1)
	t.expect("a source that was empty", r.drain(r.bounds(), upTo(10)), span(1, 1))
}

func readUnderRecordLimit(t sourceTrial) {
	// Ids of one, two and three digits catch positions that are compared as text.
	ids := slices.Concat(span(1, 12), span(95, 104))
	t.Append(ids[:9]...)
	t.Append(ids[9:]...)
	r := t.open()
	t.expect("reading 5 records at a time", r.drain(r.bounds(), upTo(5)), ids)
}

func readUnderByteLimit(t sourceTrial) {
	t.Append(span(1, 6)...)
	r := t.open()
	t.expect("reading with a limit of 1 byte", r.drain(r.bounds(), reel.Limits{Bytes: 1}), span(1, 6))
}

func resumeAnywhere(t sourceTrial) {
	t.Append(span(1, 3)...)
	t.Append(span(4, 6)...)
	r := t.open()
	r.needRereads()
	pages := r.drain(r.bounds(), upTo(1))
	t.expect("reading a record at a time", pages, span(1, 6))
	for i, p := range pages {
		t.expect("resuming on a new instance", t.open().drain(p.rest, upTo(4)), idsOf(pages[i+1:]))
	}
}

func rereadSteps(t sourceTrial) {
	t.Append(span(1, 10)...)
	first := t.open()
	first.needRereads()
	pages := first.drain(first.bounds(), upTo(4))
	t.expect("the first reading", pages, span(1, 10))
	t.Append(11)
	second := t.open()
	for _, p := range pages {
		again := second.drain(p.prefixes, upTo(3))
		t.expect("reading a step's ranges again", again, idsOf([]page{p}))
		for _, q := range again {
			for i, record := range q.batch.Records {
				was := p.batch.Records[slices.Index(p.ids, q.ids[i])]
				// A source may stamp a record with the time when it is read.
				record.Time = was.Time
				if !sameRecord(record, was) {
					t.Fatalf("a record was read as %+v and then as %+v", was, record)
				}
			}
		}
	}
}

func goBack(t sourceTrial) {
	t.Append(span(1, 10)...)
	r := t.open()
	r.needRereads()
	all := r.bounds()
	r.read(all, upTo(3)) // discarded, as after a failed step
	pages := r.drain(all, upTo(3))
	t.expect("reading from the start again", pages, span(1, 10))
	for i, p := range slices.Backward(pages) {
		t.expect("going back", r.drain(p.rest, upTo(3)), idsOf(pages[i+1:]))
	}
}

func readClosedRange(t sourceTrial) {
	t.Append(span(1, 5)...)
	r := t.open()
	early := r.bounds()
	t.Append(span(6, 9)...)
	t.expect("a range closed before the later records", r.drain(early, upTo(100)), span(1, 5))
	t.expect("the range after it", r.drain(after(early, r.bounds()), upTo(100)), span(6, 9))
}

// after returns the part of late that lies after early.
func after(early, late []reel.Range) []reel.Range {
	rest := slices.Clone(late)
	for i := range rest {
		for _, g := range early {
			if g.Partition == rest[i].Partition {
				rest[i].From = g.Until
			}
		}
	}
	return rest
}

func readNothingLeft(t sourceTrial) {
	t.Append(span(1, 4)...)
	r := t.open()
	early := r.bounds()
	t.Append(span(5, 12)...)
	late := r.bounds()
	t.Append(13)
	// These start at their ends, and past them.
	for _, want := range [][]reel.Range{after(early, early), after(late, early)} {
		if p := r.read(want, upTo(100)); len(p.prefixes) > 0 {
			t.Errorf("Read of %v, which have nothing left, returned %v", want, p.prefixes)
		}
	}
}

// readRangesOnly checks that the ranges of steps without records, when they are
// read later, give every record once and no more than was counted.
func readRangesOnly(t sourceTrial) {
	t.Append(span(1, 4)...)
	t.Append(span(5, 7)...)
	r := t.open()
	if !r.info.RangesOnly {
		t.Skip("the source has no steps without records")
	}
	limits := upTo(3)
	limits.RangesOnly = true
	var pages []page
	for want := r.bounds(); ; {
		var b reel.Batch
		b.Reset(limits)
		prefixes, err := r.source.Read(t.ctx, slices.Clone(want), &b)
		if t.must("Read", err); len(prefixes) == 0 {
			break
		}
		uncounted := b.Count()
		for _, prefix := range prefixes {
			read := r.drain([]reel.Range{prefix}, upTo(10))
			if n := int64(len(idsOf(read))); n > prefix.Count || n < prefix.Count && !r.info.Offsets {
				t.Fatalf("Read returned %v for the records %v", prefix, idsOf(read))
			}
			pages, uncounted = append(pages, read...), uncounted-prefix.Count
			want[slices.IndexFunc(want, func(g reel.Range) bool { return g.Partition == prefix.Partition })].From = prefix.Until
		}
		// Each partition's share of a step may be rounded up.
		if len(b.Records) > 0 || uncounted != 0 || b.Count() >= int64(limits.Records+len(prefixes)) {
			t.Fatalf("under the limits %+v, Read added %d records and counted %d for %v", limits, len(b.Records), b.Count(), prefixes)
		}
	}
	t.expect("reading the ranges of steps without records", pages, span(1, 7))
}
