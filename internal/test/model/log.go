// Package model has a source and a sink that live in memory, for testing the
// commit protocol apart from any server.
package model

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/reel/reel"
)

// A Log is a source like a Kafka topic. Its records are {"id":N}, stamped N
// seconds after 1970, and its partitions are named "0", "1" and so on.
type Log struct {
	// Prefix, if set, starts each partition's name.
	Prefix string

	mu         sync.Mutex
	generation int
	partitions []logPartition
}

type logPartition struct {
	ids      []int64
	earliest int64
}

// NewLog returns an empty log.
func NewLog(partitions int) *Log { return &Log{partitions: make([]logPartition, partitions)} }

func (l *Log) name(partition int) string { return l.Prefix + strconv.Itoa(partition) }

// Append adds records to a partition, which it makes if need be.
func (l *Log) Append(partition int, ids ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.partitions) <= partition {
		l.partitions = append(l.partitions, logPartition{})
	}
	l.partitions[partition].ids = append(l.partitions[partition].ids, ids...)
}

// Expire removes a partition's records before the offset.
func (l *Log) Expire(partition int, before int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partitions[partition].earliest = before
}

// Recreate empties the log and gives it a new identity.
func (l *Log) Recreate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.generation++
	clear(l.partitions)
}

// Describe implements [reel.Source].
func (l *Log) Describe(context.Context) (reel.SourceInfo, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	info := reel.SourceInfo{Identity: fmt.Sprint("log ", l.generation), Start: map[string]reel.Position{}, Offsets: true, Rereads: true, RangesOnly: true}
	for i, p := range l.partitions {
		info.Start[l.name(i)] = reel.IntPosition(p.earliest)
	}
	return info, nil
}

// Bounds implements [reel.Source].
func (l *Log) Bounds(context.Context) (bounds []reel.Range, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, p := range l.partitions {
		bounds = append(bounds, reel.Range{Partition: l.name(i),
			From: reel.IntPosition(p.earliest), Until: reel.IntPosition(int64(len(p.ids)))})
	}
	return bounds, nil
}

// held returns the offset at which a range starts, and its records.
func (l *Log) held(r reel.Range) (from int64, ids []int64, err error) {
	i, _ := strconv.Atoi(r.Partition[len(l.Prefix):])
	p := l.partitions[i]
	from, _ = r.From.Int()
	until, closed := r.Until.Int()
	if !closed {
		until = int64(len(p.ids))
	}
	switch {
	case from >= until:
		return from, nil, nil
	case from < p.earliest:
		return from, nil, fmt.Errorf("%w: offsets %d to %d", reel.ErrRecordsGone, from, p.earliest-1)
	}
	return from, p.ids[from:until], nil
}

// Measure implements [reel.Measurer].
func (l *Log) Measure(_ context.Context, ranges []reel.Range) (measured []reel.Range, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range ranges {
		from, ids, err := l.held(r)
		if err != nil {
			return nil, err
		}
		if r.Count = int64(len(ids)); r.Until == "" {
			r.Until = reel.IntPosition(from + r.Count)
		}
		measured = append(measured, r)
	}
	return measured, nil
}

// SeekTime implements [reel.Seeker].
func (l *Log) SeekTime(_ context.Context, t time.Time) (map[string]reel.Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	positions := map[string]reel.Position{}
	for i, p := range l.partitions {
		offset := slices.IndexFunc(p.ids, func(id int64) bool { return !time.Unix(id, 0).Before(t) })
		if offset < 0 {
			offset = len(p.ids)
		}
		positions[l.name(i)] = reel.IntPosition(int64(offset))
	}
	return positions, nil
}

// Read implements [reel.Source].
func (l *Log) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	l.mu.Lock()
	grown := len(want) < len(l.partitions) && follows(want)
	l.mu.Unlock()
	if grown {
		return nil, reel.ErrPartitionsChanged
	}
	return l.read(ctx, want, b)
}

func follows(want []reel.Range) bool { return len(want) == 0 || want[0].Until == "" }

func (l *Log) read(ctx context.Context, want []reel.Range, b *reel.Batch) (got []reel.Range, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range want {
		from, ids, err := l.held(r)
		if err != nil {
			return nil, err
		}
		for r.Count = 0; r.Count < int64(len(ids)) && !b.Full(); r.Count++ {
			if b.Limits().RangesOnly {
				b.AddUnread(1)
				continue
			}
			id := ids[r.Count]
			b.Add(reel.Record{Value: fmt.Appendf(nil, `{"id":%d}`, id), Time: time.Unix(id, 0),
				Partition: r.Partition, Offset: from + r.Count})
		}
		if r.Until = reel.IntPosition(from + r.Count); r.Count > 0 {
			got = append(got, r)
		}
	}
	return got, ctx.Err()
}
