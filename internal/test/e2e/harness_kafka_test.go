package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

// A topic lives on the real broker for the length of a test.
type topic struct {
	t            *testing.T
	name, broker string
}

func newTopic(t *testing.T, partitions int) *topic {
	t.Helper()
	url := testenv.Kafka(t)
	return &topic{t: t, name: testenv.Topic(t, url, partitions), broker: strings.TrimPrefix(url, "kafka://")}
}

// settings name the topic as a source or a sink.
func (k *topic) settings() settings { return settings{"url": "kafka://" + k.broker + "/" + k.name} }

// with lends a new client, which has no memory of the topic's past.
func (k *topic) with(use func(context.Context, *kgo.Client), options ...kgo.Opt) {
	k.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.broker))...)
	must(k.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(k.t.Context(), patience)
	defer cancel()
	use(ctx, client)
}

func (k *topic) produce(partition int32, values ...string) {
	k.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: k.name, Partition: partition, Value: []byte(value)})
	}
	k.with(func(ctx context.Context, client *kgo.Client) {
		must(k.t, client.ProduceSync(ctx, records...).FirstErr())
	}, kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

// produceIDs writes records that fit the tables of fill and heap.
func (k *topic) produceIDs(partition int32, first, last int) {
	k.t.Helper()
	var values []string
	for _, id := range span(first, last) {
		values = append(values, fmt.Sprintf(`{"id":%d,"note":"one of many records"}`, id))
	}
	k.produce(partition, values...)
}

// values returns all committed values. It reads to the high watermark, so it
// waits out a transaction that is still open.
func (k *topic) values() (values []string) {
	k.t.Helper()
	k.with(func(ctx context.Context, client *kgo.Client) {
		offsets, err := kadm.NewClient(client).ListEndOffsets(ctx, k.name)
		must(k.t, err)
		must(k.t, offsets.Error())
		ends := map[int32]int64{}
		offsets.Each(func(o kadm.ListedOffset) {
			if o.Offset > 0 {
				ends[o.Partition] = o.Offset
			}
		})
		for len(ends) > 0 {
			fetches := client.PollFetches(ctx)
			must(k.t, fetches.Err())
			for record := range fetches.RecordsAll() {
				if !record.Attrs.IsControl() {
					values = append(values, string(record.Value))
				}
				if record.Offset+1 >= ends[record.Partition] {
					delete(ends, record.Partition)
				}
			}
		}
	}, kgo.ConsumeTopics(k.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	return values
}

func (k *topic) ids() (ids []int) {
	k.t.Helper()
	for _, value := range k.values() {
		var row struct{ ID int }
		must(k.t, json.Unmarshal([]byte(value), &row))
		ids = append(ids, row.ID)
	}
	return ids
}

// recreate replaces the topic with an empty one of one partition.
func (k *topic) recreate() {
	k.t.Helper()
	k.with(func(ctx context.Context, client *kgo.Client) {
		admin := kadm.NewClient(client)
		_, err := admin.DeleteTopic(ctx, k.name)
		must(k.t, err)
		testenv.Eventually(k.t, "the topic's name to be free", func() bool {
			_, err := admin.CreateTopic(ctx, 1, 1, nil, k.name)
			return err == nil
		})
	})
}

// expire deletes the records before an offset of partition 0, as retention does.
func (k *topic) expire(offset int64) {
	k.t.Helper()
	k.with(func(ctx context.Context, client *kgo.Client) {
		var before kadm.Offsets
		before.AddOffset(k.name, 0, offset, -1)
		deleted, err := kadm.NewClient(client).DeleteRecords(ctx, before)
		must(k.t, err)
		must(k.t, deleted.Error())
	})
}
