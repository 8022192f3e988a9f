package series

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type readEntry struct {
	id int
	at time.Time
}

// readModel is what a query means, given each partition's committed records.
func readModel(partitions [][]readEntry, q Query) (ids []int) {
	tail := func(n int) int {
		if q.Last == 0 {
			return 0
		}
		return max(0, n-q.Last)
	}
	var lists [][]readEntry
	for _, list := range partitions {
		list = slices.DeleteFunc(slices.Clone(list), func(e readEntry) bool {
			return e.at.Before(q.From) || !q.To.IsZero() && !e.at.Before(q.To)
		})
		lists = append(lists, list[tail(len(list)):])
	}
	for {
		earliest := -1
		for i, list := range lists {
			if len(list) > 0 && (earliest < 0 || list[0].at.Before(lists[earliest][0].at)) {
				earliest = i
			}
		}
		if earliest < 0 {
			return ids[tail(len(ids)):]
		}
		ids, lists[earliest] = append(ids, lists[earliest][0].id), lists[earliest][1:]
	}
}

func TestReadAgainstModel(t *testing.T) {
	readOnEachBroker(t, func(t *testing.T, broker string) {
		for seed := range uint64(8) {
			t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
				t.Parallel()
				readAgainstModel(t, broker, rand.New(rand.NewPCG(seed, 0)))
			})
		}
	})
}

func readAgainstModel(t *testing.T, broker string, random *rand.Rand) {
	// A tick is less than a millisecond, so that times tie in the broker's index.
	const tick = 400 * time.Microsecond
	partitions := make([][]readEntry, 1+random.IntN(4))
	r := readRigOn(t, broker, len(partitions))
	producer := r.producer(kgo.TransactionalID(r.name))
	disorder, now, id := random.IntN(2)*random.IntN(60), 100, 0
	for range 20 {
		var records []*kgo.Record
		fate := random.IntN(4)
		for range 1 + random.IntN(60) {
			now, id = now+random.IntN(3), id+1
			p, at := random.IntN(1+random.IntN(len(partitions))), seedStart.Add(time.Duration(now-random.IntN(disorder+1))*tick)
			records = append(records, &kgo.Record{
				Partition: int32(p), Timestamp: at, Value: []byte(strconv.Itoa(id)), Key: make([]byte, random.IntN(600)),
				Headers: []kgo.RecordHeader{{Key: nanosHeader, Value: []byte(strconv.Itoa(at.Nanosecond() % 1e6))}},
			})
			if fate != 0 {
				partitions[p] = append(partitions[p], readEntry{id, at})
			}
		}
		if fate == 1 {
			r.ok(r.plain.ProduceSync(t.Context(), records...).FirstErr())
		} else {
			r.begin(producer, records)(fate != 0)
		}
	}
	for range 40 {
		var q Query
		from := random.IntN(now + 20)
		if random.IntN(3) > 0 {
			q.From = seedStart.Add(time.Duration(from) * tick)
		}
		if random.IntN(3) > 0 {
			q.To = seedStart.Add(time.Duration(from+random.IntN(now)) * tick)
		}
		if random.IntN(2) > 0 {
			q.Last = 1 + random.IntN(100)
		}
		if random.IntN(2) > 0 {
			q.Slack = max(time.Duration(disorder)*tick, 1)
		}
		r.gives(q, readModel(partitions, q)...)
	}
}
