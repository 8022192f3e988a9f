package reeltest

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/reel/reel"
)

// A SourceFixture gives the suite a store that is empty at first.
type SourceFixture struct {
	// Open returns a new instance of the source, set to start at the beginning.
	Open func() reel.Source
	// Append commits one record for each id, whose value is a JSON object with
	// the field "id". The ids rise, and a step can end after any of the records.
	Append func(ids ...int64)
}

// Source checks a source against the contract of [reel.Source], and of
// [reel.Measurer] and [reel.Seeker] if it has them. It calls setup once for each
// subtest.
func Source(t *testing.T, setup func(t *testing.T) SourceFixture) {
	for _, c := range slices.Concat(readChecks, followChecks, describeChecks) {
		t.Run(c.name, func(t *testing.T) {
			fixture := setup(t)
			c.run(sourceTrial{newTrial(t), fixture})
		})
	}
}

type sourceTrial struct {
	trial
	SourceFixture
}

// A reader is one instance of the source, after Describe as in a pipeline.
type reader struct {
	trial
	source reel.Source
	info   reel.SourceInfo
	// schemas has each that it has given, as it was then.
	schemas map[*reel.Schema]string
}

func (t sourceTrial) open() reader {
	t.Helper()
	r := reader{trial: t.trial, source: t.Open(), schemas: map[*reel.Schema]string{}}
	t.closeAtEnd(r.source)
	r.info = r.describe()
	return r
}

func (r reader) describe() reel.SourceInfo {
	r.Helper()
	info, err := r.source.Describe(r.ctx)
	r.must("Describe", err)
	return info
}

func (r reader) needRereads() {
	if !r.info.Rereads {
		r.Skip("the source cannot read a range again")
	}
}

// bounds returns the closed ranges that hold all records.
func (r reader) bounds() []reel.Range {
	r.Helper()
	ranges, err := r.source.Bounds(r.ctx)
	r.must("Bounds", err)
	return slices.DeleteFunc(slices.Clone(ranges), func(g reel.Range) bool { return g.Until == "" })
}

// fromStart returns the ranges with which a new pipeline follows the source.
func (r reader) fromStart() []reel.Range {
	var ranges []reel.Range
	for _, partition := range slices.Sorted(maps.Keys(r.info.Start)) {
		ranges = append(ranges, reel.Range{Partition: partition, From: r.info.Start[partition]})
	}
	return ranges
}

// A page is the outcome of one Read.
type page struct {
	batch    *reel.Batch
	ids      []int64
	prefixes []reel.Range
	rest     []reel.Range // the wanted ranges less the prefixes
}

// upTo returns limits under which a Read that follows returns soon.
func upTo(records int) reel.Limits {
	return reel.Limits{Records: records, Interval: 5 * pause}
}

// read calls Read and checks what holds for every call of it.
func (r reader) read(want []reel.Range, limits reel.Limits) page {
	r.Helper()
	p := page{batch: new(reel.Batch), rest: slices.Clone(want)}
	p.batch.Reset(limits)
	prefixes, err := r.source.Read(r.ctx, slices.Clone(want), p.batch)
	r.must("Read", err)
	p.prefixes = slices.Clone(prefixes)

	held := map[string][]int64{}
	for _, record := range p.batch.Records {
		r.must("a record's Op", record.Validate())
		r.checkSchema(record)
		id := r.idOf(record)
		p.ids = append(p.ids, id)
		held[record.Partition] = append(held[record.Partition], id)
	}
	for _, prefix := range p.prefixes {
		i := slices.IndexFunc(p.rest, func(g reel.Range) bool { return g.Partition == prefix.Partition })
		ids := held[prefix.Partition]
		switch {
		case i < 0 || prefix.From != want[i].From || p.rest[i].From != want[i].From:
			r.Fatalf("Read of %v returned %v, which are not one prefix of each", want, prefixes)
		case prefix.Until == prefix.From || !json.Valid([]byte(prefix.Until)):
			r.Fatalf("Read of %v returned %v, which has not moved to a JSON position", want, prefix)
		case prefix.Count != int64(len(ids)):
			r.Fatalf("Read returned %v for the %d records %v", prefix, len(ids), ids)
		case !slices.IsSorted(ids):
			r.Fatalf("Read gave partition %s out of order: %v", prefix.Partition, ids)
		}
		p.rest[i].From = prefix.Until
		delete(held, prefix.Partition)
	}
	if len(held) > 0 {
		r.Fatalf("Read gave the records %v outside its prefixes %v", held, prefixes)
	}
	r.checkOffsets(p)
	r.checkLimits(p.batch)
	return p
}

func (r reader) idOf(record reel.Record) int64 {
	r.Helper()
	if record.Op == reel.OpDelete || record.Op == reel.OpTruncate {
		r.Fatalf("the source gave a %s, though records were only appended", record.Op)
	}
	var value struct{ ID *int64 }
	if err := json.Unmarshal(record.Value, &value); err != nil || value.ID == nil {
		r.Fatalf("the value %q is not a JSON object with an id", record.Value)
	}
	return *value.ID
}

// checkSchema checks that a schema never changes, that equal ones are one pointer, and
// that it is true of the record.
func (r reader) checkSchema(record reel.Record) {
	r.Helper()
	if record.Schema == nil {
		return
	}
	text, err := json.Marshal(record.Schema)
	r.must("storing a schema", err)
	for known, was := range r.schemas {
		if known == record.Schema && was != string(text) {
			r.Fatalf("the schema %s was changed to %s: make a new one", was, text)
		} else if known != record.Schema && was == string(text) {
			r.Fatalf("the schema %s came under a new pointer, which means a schema change: use Shared", text)
		}
	}
	r.schemas[record.Schema] = string(text)
	var row map[string]any
	_ = json.Unmarshal(record.Value, &row) // idOf reports a value that is no row
	for _, c := range record.Schema.Columns {
		if c.NotNull && row[c.Name] == nil || c.Key > 0 && record.Key == nil {
			r.Fatalf("the column %+v is not true of the value %s with the key %q", c, record.Value, record.Key)
		}
	}
}

// checkOffsets checks that a record with an Offset can be found by it: it lies
// in its prefix.
func (r reader) checkOffsets(p page) {
	r.Helper()
	for _, prefix := range p.prefixes {
		first, hasFirst := prefix.From.Int()
		last, hasLast := prefix.Until.Int()
		if r.info.Offsets {
			last--
		} else {
			first++
		}
		for _, record := range p.batch.Records {
			if record.Partition != prefix.Partition || record.Offset == reel.NoOffset && !r.info.Offsets {
				continue
			}
			if hasFirst && record.Offset < first || hasLast && record.Offset > last {
				r.Fatalf("Read gave offset %d in the range %v", record.Offset, prefix)
			}
		}
	}
}

func (r reader) checkLimits(b *reel.Batch) {
	r.Helper()
	var before reel.Batch
	before.Reset(b.Limits())
	for _, record := range b.Records {
		if before.Full() {
			r.Fatalf("Read went on after the batch was full: %d records of %d bytes under the limits %+v",
				len(b.Records), b.Size(), b.Limits())
		}
		before.Add(record)
	}
}

// drain reads closed ranges until nothing is left.
func (r reader) drain(want []reel.Range, limits reel.Limits) []page {
	r.Helper()
	var pages []page
	for len(want) > 0 {
		p := r.read(want, limits)
		if len(p.prefixes) == 0 {
			break
		}
		r.must("reading closed ranges to their end", r.ctx.Err())
		pages, want = append(pages, p), p.rest
	}
	return pages
}

// expect checks that the pages hold exactly the ids, each once.
func (t trial) expect(what string, pages []page, ids []int64) {
	t.Helper()
	if got := idsOf(pages); !slices.Equal(got, ids) {
		t.Fatalf("%s gave the records %v, want %v", what, got, ids)
	}
}

func idsOf(pages []page) []int64 {
	var ids []int64
	for _, p := range pages {
		ids = append(ids, p.ids...)
	}
	slices.Sort(ids)
	return ids
}

// follow reads open ranges until n records have come, and returns the rest.
func (r reader) follow(want []reel.Range, n int) ([]page, []reel.Range) {
	r.Helper()
	var pages []page
	for len(idsOf(pages)) < n {
		if r.ctx.Err() != nil {
			r.Fatalf("following gave the records %v, want %d of them", idsOf(pages), n)
		}
		p := r.read(want, upTo(3))
		if len(p.prefixes) == 0 {
			time.Sleep(pause)
			continue
		}
		pages, want = append(pages, p), p.rest
	}
	return pages, want
}
