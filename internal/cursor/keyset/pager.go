package keyset

import (
	"context"
	"errors"
	"unsafe"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

const (
	// firstPage is small because nothing is yet known about the records' size.
	firstPage = 32
	// pageGrowth is how many times larger than the last a page may be.
	pageGrowth = 16
	// groupRoom is the least memory that records of one position may fill.
	groupRoom = limit.Record
	// recordSize is the memory that a record takes beside its bytes.
	recordSize = int(unsafe.Sizeof(reel.Record{}))
)

var errLargeGroup = errors.New("rows with one cursor value do not fit in a step")

// A Pager fills batches from a [Keyset]. It asks for no more records than are
// likely to fit, judging by the last page.
type Pager struct {
	lastRecords, lastBytes int
	spool                  reel.Batch
	tie                    tie
}

// Fill adds records after from to b until b is full or the range is drained. It
// returns where the next range starts, which is from if there was no record.
func (p *Pager) Fill(ctx context.Context, k Keyset, from, until reel.Position, b *reel.Batch) (next reel.Position, drained bool, err error) {
	page := p.rows
	if b.Limits().RangesOnly {
		page = outline
	} else if grouped, ok := k.(Grouped); ok && !grouped.Unique() {
		page = p.groups
	}
	for next = from; !b.Full() && !drained; {
		records, bytes := b.Count(), b.Size()
		var end reel.Position
		began := next
		within, limit := p.tie.narrow(k, next, until)
		if end, drained, err = page(ctx, within, next, limit, b); err != nil {
			return from, false, err
		}
		if b.Count() > records {
			next, p.lastRecords, p.lastBytes = end, int(b.Count()-records), b.Size()-bytes
		}
		if drained = drained || next == limit; drained && limit != until {
			next, drained, p.tie = limit, false, tie{}
		} else if !drained {
			if err = p.tie.notice(ctx, k, began, next, until, b.Limits().Records); err != nil {
				return from, false, err
			}
		}
	}
	if drained && next != from {
		next = until
	}
	return next, drained, nil
}

// pageSize returns how many records to ask for: at least one.
func (p *Pager) pageSize(b *reel.Batch) int {
	limits := b.Limits()
	size := min(limits.Records-len(b.Records), max(firstPage, p.lastRecords*pageGrowth))
	if p.lastRecords > 0 {
		// The margin saves a second query for the step's last few records.
		fitting := (limits.Bytes - b.Size()) / max(1, p.lastBytes/p.lastRecords)
		size = min(size, fitting+fitting/64+1)
	}
	return size
}

// rows reads a page that may end at any record.
func (p *Pager) rows(ctx context.Context, k Keyset, from, until reel.Position, b *reel.Batch) (end reel.Position, drained bool, err error) {
	size, offered, declined := p.pageSize(b), 0, false
	end, err = k.Scan(ctx, from, until, size, func(r *reel.Record) bool {
		offered++
		if declined = b.Full(); !declined {
			b.Add(*r)
		}
		return !declined
	})
	return end, offered < size && !declined, err
}

// outline counts a page, in the place of reading it.
func outline(ctx context.Context, k Keyset, from, until reel.Position, b *reel.Batch) (end reel.Position, drained bool, err error) {
	counted, n := k.(Counted), int64(b.Limits().Records)-b.Count()
	if end, err = counted.Nth(ctx, from, until, int(n)); err != nil {
		return "", false, err
	}
	if drained = end == ""; drained {
		end = until
	}
	if drained || !counted.Unique() {
		if n, err = counted.Count(ctx, from, end); err != nil {
			return "", false, err
		}
	}
	b.AddUnread(n)
	return end, drained, nil
}

// groups reads a page that ends with all the records of one position. Which
// records are equal is the store's to say (a collation may equate "a" and "A"),
// so the end is chosen first, and a page that proves too large is read again.
func (p *Pager) groups(ctx context.Context, k Keyset, from, until reel.Position, b *reel.Batch) (end reel.Position, drained bool, err error) {
	for size := p.pageSize(b); ; size = max(1, min(size, len(p.spool.Records))/2) {
		if end, err = k.(Grouped).Nth(ctx, from, until, size); err != nil {
			return "", false, err
		}
		if drained = end == ""; drained {
			end = until
		}
		// A page is sized to fill the step, so one that passes it by a little is kept.
		room, overflowed := b.Limits().Bytes+b.Limits().Bytes/16, false
		if size == 1 {
			room = max(4*b.Limits().Bytes, groupRoom)
		}
		p.spool.Reset(b.Limits())
		// So many records are sure to overflow, and the server need not gather more.
		tooMany := size + room/recordSize + 2
		_, err = k.Scan(ctx, from, end, tooMany, func(r *reel.Record) bool {
			held := p.spool.Size() + max(0, len(p.spool.Records)-size)*recordSize
			if overflowed = held > room; !overflowed {
				p.spool.Add(*r)
			}
			return !overflowed
		})
		switch {
		case err != nil:
			return "", false, err
		case !overflowed:
			for _, r := range p.spool.Records {
				b.Add(r)
			}
			return end, drained, nil
		case size == 1:
			return "", false, reel.Permanentf("%w: those at %s fill more than %d MiB; "+
				"add a column that breaks ties to cursor, such as an id", errLargeGroup, end, room>>20)
		}
	}
}
