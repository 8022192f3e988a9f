package compat

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A topic's part of a fixture is a topicLayout and then a logEntry for each offset.
type topicLayout struct {
	Partitions int32             `json:"partitions"`
	Config     map[string]string `json:"config"`
}

// A logEntry is a record, or the end of the transaction that holds the records before it.
type logEntry struct {
	Partition     int32               `json:"partition"`
	Offset        int64               `json:"offset"`
	End           string              `json:"end,omitzero"`
	Transactional bool                `json:"transactional,omitzero"`
	Time          time.Time           `json:"time,omitzero"`
	Key           string              `json:"key,omitzero"`
	Value         string              `json:"value,omitzero"`
	Tombstone     bool                `json:"tombstone,omitzero"`
	Headers       []map[string]string `json:"headers,omitzero"`
}

func (w *world) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.cluster.ListenAddrs()...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	must(w.t, err)
	return client
}

func (w *world) topics() []string {
	client := w.client()
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(w.t.Context())
	must(w.t, err)
	return topics.Names()
}

func (w *world) topicIDs(topic string) []string {
	id := w.cluster.TopicInfo(topic).TopicID
	return []string{ // saving tries them from the last
		"[start of the ID of " + topic + "]", base64.RawURLEncoding.EncodeToString(id[:])[:8],
		"[base64 ID of " + topic + "]", base64.RawURLEncoding.EncodeToString(id[:]),
		"[hex ID of " + topic + "]", hex.EncodeToString(id[:]),
	}
}

func (w *world) dumpTopic(topic string) []byte {
	partitions := w.cluster.PartitionInfos(topic)
	layout := topicLayout{Partitions: int32(len(partitions)), Config: map[string]string{}}
	for name, value := range w.cluster.TopicInfo(topic).Configs {
		layout.Config[name] = *value
	}
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	must(w.t, lines.Encode(layout))
	for number := range layout.Partitions {
		p := w.cluster.PartitionInfo(topic, number)
		client := w.client(kgo.KeepControlRecords(),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {number: kgo.NewOffset().AtStart()}}))
		for next := p.LogStartOffset; next < p.LastStableOffset; {
			fetched := client.PollRecords(w.t.Context(), 1)
			must(w.t, fetched.Err())
			for r := range fetched.RecordsAll() {
				must(w.t, lines.Encode(w.entryOf(r)))
				next = r.Offset + 1
			}
		}
		client.Close()
	}
	return text.Bytes()
}

func (w *world) entryOf(r *kgo.Record) logEntry {
	e := logEntry{Partition: r.Partition, Offset: r.Offset}
	if r.Attrs.IsControl() {
		var control kmsg.ControlRecordKey
		must(w.t, control.ReadFrom(r.Key))
		e.End = control.Type.String()
		return e
	}
	e.Transactional, e.Time, e.Key, e.Value = r.Attrs.IsTransactional(), r.Timestamp.UTC(), string(r.Key), string(r.Value)
	e.Tombstone = r.Value == nil
	for _, h := range r.Headers {
		e.Headers = append(e.Headers, map[string]string{h.Key: string(h.Value)})
	}
	return e
}

func (w *world) createTopic(topic, text string) {
	var layout topicLayout
	must(w.t, json.NewDecoder(strings.NewReader(text)).Decode(&layout))
	must(w.t, w.cluster.CreateTopic(topic, layout.Partitions, layout.Config))
}

// loadTopic puts every entry back at its offset, to which stored state refers.
func (w *world) loadTopic(topic, text string) {
	ctx, plain, transactional := w.t.Context(), w.client(), w.client(kgo.TransactionalID("fixture-"+topic))
	defer plain.Close()
	defer transactional.Close()
	lines := json.NewDecoder(strings.NewReader(text))
	must(w.t, lines.Decode(new(topicLayout)))
	for open := false; lines.More(); {
		var e logEntry
		must(w.t, lines.Decode(&e))
		if w.cluster.PartitionInfo(topic, e.Partition).HighWatermark == 0 && e.Offset > 0 { // its start was deleted
			for range e.Offset {
				must(w.t, plain.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: e.Partition}).FirstErr())
			}
			must(w.t, w.cluster.DeleteRecords(topic, e.Partition, e.Offset))
		}
		if e.End != "" {
			must(w.t, transactional.EndTransaction(ctx, e.End == kmsg.ControlRecordKeyTypeCommit.String()))
			open = false
			continue
		}
		r := &kgo.Record{Topic: topic, Partition: e.Partition, Timestamp: e.Time, Value: []byte(e.Value)}
		if e.Tombstone {
			r.Value = nil
		}
		if e.Key != "" {
			r.Key = []byte(e.Key)
		}
		for _, header := range e.Headers {
			for key, value := range header {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
			}
		}
		producer := plain
		if e.Transactional {
			if producer = transactional; !open {
				must(w.t, transactional.BeginTransaction())
				open = true
			}
		}
		if must(w.t, producer.ProduceSync(ctx, r).FirstErr()); r.Offset != e.Offset {
			w.t.Fatalf("topic %s: the record of offset %d went to %d", topic, e.Offset, r.Offset)
		}
	}
}
