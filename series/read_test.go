package series

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestReadOutOfOrder(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 1)
		r.put(0, 0, 20, 5, 40, 25)
		q := Query{From: seedMinute(15), To: seedMinute(30)}
		r.gives(q, 20, 25)
		q.Slack = 15 * time.Minute
		r.gives(q, 20, 25)
		q.Slack = 10 * time.Minute // a promise that the topic breaks
		r.gives(q, 20)
		r.gives(Query{To: seedMinute(21), Last: 2}, 20, 5)
		r.gives(Query{From: seedMinute(41)})
		r.gives(Query{From: time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), To: seedMinute(5)}, 0)
	})
}

func TestReadMergesPartitions(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 3)
		r.gives(Query{Last: 2})
		r.put(1, 3, 4)
		r.put(0, 1, 2)
		r.gives(Query{Last: 2}, 3, 4)
		r.gives(Query{Last: 2, To: seedMinute(4)}, 2, 3)
		// These take many fetches each.
		r.put(0, seedRange(5, 30_000, 2)...)
		r.put(1, seedRange(6, 30_000, 2)...)
		r.gives(Query{}, seedRange(1, 30_000, 1)...)
	})
}

func (r *readRig) deleteBefore(offset int64) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: r.name, At: offset})
	deleted, err := r.admin.DeleteRecords(r.Context(), offsets)
	r.ok(errors.Join(err, deleted.Error()))
}

func TestReadLastWhenFewerExist(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 1)
		r.put(0, seedRange(0, 23, 1)...)
		r.deleteBefore(20)
		r.gives(Query{Last: 50}, 20, 21, 22)
		r.gives(Query{Last: 1<<31 - 1, From: seedStart}, 20, 21, 22)
	})
}

// A real broker compacts when it sees fit.
func TestReadCompacted(t *testing.T) {
	t.Parallel()
	broker, cluster := testenv.FakeKafka(t)
	r := readRigOn(t, broker, 0)
	_, err := r.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact"), "retention.ms": new("-1")}, r.name)
	r.ok(err)
	for n, record := range seedRecords(0, seedRange(0, 31, 1)...) {
		record.Key = fmt.Append(nil, n <= 2, n <= 17)
		r.ok(r.plain.ProduceSync(t.Context(), record).FirstErr())
	}
	r.put(0, 31) // the last batch is never compacted
	cluster.Compact()
	r.gives(Query{To: seedMinute(31)}, 2, 17, 30)
	r.gives(Query{To: seedMinute(31), Last: 3}, 2, 17, 30)
	r.gives(Query{From: seedMinute(3), To: seedMinute(30), Slack: 1}, 17)
}

func TestReadHidesTransactions(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 1)
		producer := r.producer(kgo.TransactionalID(r.name))
		r.begin(producer, seedRecords(0, 1, 2))(kgo.TryCommit)
		r.begin(producer, seedRecords(0, seedRange(100, 200, 1)...))(kgo.TryAbort)
		r.begin(producer, seedRecords(0, 3))(kgo.TryCommit)
		r.gives(Query{}, 1, 2, 3)
		end := r.begin(producer, seedRecords(0, 4))
		r.gives(Query{Last: 2}, 2, 3)
		log, await := readLogger(t)
		f := r.follow(Query{From: seedMinute(3), Logger: log})
		await("open transaction")
		f.sees(3, readCaughtUp)
		end(kgo.TryAbort)
		r.begin(producer, seedRecords(0, 5))(kgo.TryCommit)
		f.sees(5)
	})
}

func TestReadGivesWholeRecords(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 1)
		r.ok(r.plain.ProduceSync(t.Context(),
			&kgo.Record{Timestamp: seedStart, Key: []byte{}, Headers: []kgo.RecordHeader{{Key: nanosHeader, Value: []byte("7")}}},
			&kgo.Record{Timestamp: seedStart, Value: []byte{0xff, 0}, Headers: []kgo.RecordHeader{
				{Key: "a", Value: []byte("1")}, {Key: nanosHeader, Value: []byte("8")}, {Key: "b"},
			}},
		).FirstErr())
		for _, want := range []reel.Record{
			{Time: seedStart.Add(7), Key: []byte{}},
			{Time: seedStart.Add(8), Offset: 1, Value: []byte{0xff, 0}, Headers: []reel.Header{{Key: "a", Value: []byte("1")}, {Key: "b"}}},
		} {
			want.Partition = r.name + "/0"
			var kept Window
			for record, err := range r.Read(t.Context(), Query{From: want.Time, To: want.Time.Add(1)}) {
				r.ok(err)
				kept.Add(record)
			}
			if kept.Len() != 1 || !reflect.DeepEqual(kept.At(0), want) {
				t.Errorf("got %#v, want %#v", kept.records, want)
			}
		}
	})
}

func TestReadRefuses(t *testing.T) {
	t.Parallel()
	broker, _ := testenv.FakeKafka(t)
	r := readRigOn(t, broker, 0)
	for want, q := range map[string]Query{
		"does not exist": {},
		"negative":       {Last: -1},
		"swap them":      {From: seedMinute(2), To: seedMinute(1), Follow: true},
	} {
		if _, err := r.values(q); !reel.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestReadStops(t *testing.T) {
	t.Parallel()
	broker, _ := testenv.FakeKafka(t)
	r := readRigOn(t, broker, 2)
	r.put(0, 1, 3)
	r.put(1, 2, 4)
	for _, follow := range []bool{false, true} {
		for stopAt := 1; stopAt <= 4; stopAt++ {
			seen := 0
			for _, err := range r.Read(t.Context(), Query{Follow: follow}) {
				r.ok(err)
				if seen++; seen == stopAt {
					break // the runtime panics if Read goes on
				}
			}
			ctx, cancel := context.WithCancel(t.Context())
			var errs []error
			for _, err := range r.Read(ctx, Query{Follow: follow}) {
				if errs = append(errs, err); len(errs) == stopAt {
					cancel()
				}
			}
			if cancel(); seen != stopAt || len(errs) != stopAt+1 || !errors.Is(errs[stopAt], context.Canceled) {
				t.Errorf("stopping at record %d: break saw %d, and a context gave %v", stopAt, seen, errs)
			}
		}
	}
}

func TestReadReportsLostRecords(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 1)
		r.put(0, seedRange(0, 200_000, 1)...)
		var last error
		for record, err := range r.Read(t.Context(), Query{}) {
			if last = err; err == nil && record.Offset == 0 {
				r.deleteBefore(199_999)
			}
		}
		if !errors.Is(last, reel.ErrRecordsGone) || !strings.Contains(last.Error(), "-199998") || strings.Contains(last.Error(), "rewind") {
			t.Errorf("got %v, want the lost offsets and no advice for pipelines", last)
		}
	})
}

func TestReadLastFetchesLittle(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		const total, batch, last = 100_000, 500, 1000
		r := readRigOn(t, broker, 2)
		for from := 0; from < total; from += 2 * batch {
			r.put(0, seedRange(from, from+2*batch, 2)...)
			r.put(1, seedRange(from+1, from+2*batch, 2)...)
		}
		r.gives(Query{}, seedRange(0, total, 1)...)
		_, whole := r.fetched.take()
		r.gives(Query{Last: last}, seedRange(total-last, total, 1)...)
		// Each partition is counted and then read, in whole batches.
		if _, bytes := r.fetched.take(); bytes*total/whole > 2*4*last {
			t.Errorf("the last %d of two partitions took the bytes of %d records", last, bytes*total/whole)
		}
	})
}

func TestReadBisectsPastMarkers(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		const total = 100_000
		r := readRigOn(t, broker, 0)
		r.load(1000, seedRange(0, total, 1)...)
		r.fetched.take()
		r.gives(Query{}, seedRange(0, total, 1)...)
		_, whole := r.fetched.take()
		for _, q := range []Query{{From: seedMinute(70_000), To: seedMinute(70_003)}, {To: seedMinute(70_003), Last: 3}} {
			r.gives(q, 70_000, 70_001, 70_002)
			if requests, bytes := r.fetched.take(); requests > 30 || bytes > whole/3 {
				t.Errorf("%d fetches brought %d of the topic's %d bytes", requests, bytes, whole)
			}
		}
		r.put(0, 70_001) // the topic is no longer ordered
		r.gives(Query{From: seedMinute(70_000), To: seedMinute(70_003)}, 70_000, 70_001, 70_002, 70_001)
	})
}

func TestRecordWithoutATimestampHasNoTime(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		r := readRigOn(t, broker, 1)
		r.put(0, 5)
		r.ok(r.plain.ProduceSync(t.Context(), &kgo.Record{Timestamp: time.UnixMilli(-1)}).FirstErr())
		var times []time.Time
		for record, err := range r.Read(t.Context(), Query{}) {
			r.ok(err)
			times = append(times, record.Time)
		}
		if len(times) != 2 || !times[1].IsZero() {
			t.Errorf("the records' times are %v, want none for the second", times)
		}
		last, err := r.LastTime(t.Context())
		if r.ok(err); !last.Equal(seedMinute(5)) {
			t.Errorf("the last time is %v, want %v", last, seedMinute(5))
		}
	})
}
