package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/test/testenv"
)

func typed(table string) *reel.Schema {
	return reel.Schema{Namespace: "shop", Table: table, Distinct: true, Columns: reel.Columns{
		{Name: "id", Type: reel.TypeInteger, Key: 1, NotNull: true},
		{Name: "fee", Type: reel.TypeDecimal, Precision: 12, Scale: 2, System: "postgres", Native: "numeric(12,2)"},
	}}.Shared()
}

func row(s *reel.Schema, id int) reel.Record {
	return reel.Record{Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"id":%d}`, id), Schema: s}
}

// write writes a step, and moves m to the next.
func write(t testing.TB, s *Sink, m *reel.Mark, records ...reel.Record) {
	t.Helper()
	must(t, s.Write(t.Context(), &reel.Batch{Mark: *m, Records: records}))
	m.Step++
}

// wantRejects writes a step, of which just the records with a cause must be rejected.
func wantRejects(t *testing.T, s *Sink, m reel.Mark, records []reel.Record, causes map[int]string) {
	t.Helper()
	err := s.Write(t.Context(), &reel.Batch{Mark: m, Records: records})
	rejects, _ := errors.AsType[reel.Rejects](err)
	if len(rejects) != len(causes) {
		t.Fatalf("got %v, %v; want the rejects %v", err, []reel.Reject(rejects), causes)
	}
	for _, r := range rejects {
		if got := (reel.Rejects{r}).Error(); causes[r.Index] == "" || !strings.Contains(got, causes[r.Index]) {
			t.Errorf("record %d is rejected with %q, want %q", r.Index, got, causes[r.Index])
		}
	}
}

// consume reads a topic's first committed records as any other program would.
func (b broker) consume(topic string, count int) (records []*kgo.Record) {
	b.Helper()
	client := b.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	for len(records) < count {
		fetches := client.PollFetches(b.Context())
		must(b, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func showStored(r *kgo.Record) string {
	text := fmt.Sprintf("%s %s", r.Key, r.Value)
	if r.Value == nil {
		text += "null"
	}
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %s=%s", h.Key, h.Value)
	}
	return text
}

func (b broker) all(topic string) []reel.Record {
	b.Helper()
	return readAll(b, b.source(topic, SourceOptions{}), nil, reel.Limits{})
}

func headed(topic string, pairs ...string) *kgo.Record {
	r := &kgo.Record{Topic: topic, Value: []byte(`{"id":1}`)}
	for pair := range slices.Chunk(pairs, 2) {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return r
}

// sourceRejects returns why each record of a topic is rejected by the source, if it is.
func sourceRejects(t *testing.T, s *Source) (causes []string) {
	sample := (&reel.Pipeline{Name: "test", Source: s, Sink: reel.SinkFunc(nil)}).Sample(t.Context(), 100)
	must(t, sample.SourceErr)
	causes = make([]string, sample.Read)
	for _, r := range sample.Rejects {
		causes[r.Record.Offset] = r.Field + r.Reason
	}
	return causes
}

func TestRecordsKeepTheirSchemaAndOperation(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, orders := b.topic(1), typed("orders")
		s, m := b.begun(topic, SinkOptions{})
		records := []reel.Record{
			row(orders, 1),
			row(nil, 2),
			row(reel.Schema{Table: "a.b%"}.Shared(), 3),
			{Key: []byte("1"), Value: []byte(` {"id": 1}`), Before: []byte(`{"id":1}`), Op: reel.OpUpdate, Schema: orders, Headers: []reel.Header{{Key: "own", Value: []byte("x")}}},
			{Key: []byte("1"), Before: []byte(`{"id":1}`), Op: reel.OpDelete, Schema: orders},
		}
		write(t, s, &m, records...)
		const reserved = " reel-schema=HASH reel-table=shop.orders"
		definition := `{"written_to":"` + topic + `","namespace":"shop","table":"orders","columns":[{"name":"id","type":"integer","not_null":true,"key":1},` +
			`{"name":"fee","type":"decimal","precision":12,"scale":2,"system":"postgres","native":"numeric(12,2)"}],"distinct":true}`
		stored := b.consume(topic, len(records))
		for i, want := range []string{
			`1 {"id":1}` + reserved,
			`2 {"id":2}`,
			`3 {"id":3} reel-table=a%2Eb%25`,
			`1  {"id": 1} own=x` + reserved + ` reel-op=update reel-before={"id":1}`,
			`1 null` + reserved + ` reel-op=delete reel-before={"id":1}`,
		} {
			if want = strings.Replace(want, "HASH", kafkaheader.Hash([]byte(definition)), 1); showStored(stored[i]) != want {
				t.Errorf("stored %s, want %s", showStored(stored[i]), want)
			}
		}
		read := b.all(topic)
		for i := range read {
			read[i].Time, read[i].Partition, read[i].Offset = time.Time{}, "", 0
		}
		if !reflect.DeepEqual(read, records) || read[0].Schema != orders {
			t.Errorf("read %+v, want %+v", read, records)
		}
	})
}

func TestForwardedHeadersTypeNoChangedValue(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	topic, forwarded, orders := b.topic(1), b.topic(1), typed("orders")
	s, m := b.begun(topic, SinkOptions{})
	write(t, s, &m, reel.Record{Key: []byte("7"), Value: []byte(`{"id":"007"}`), Op: reel.OpUpdate, Schema: orders})
	headers := b.consume(topic, 1)[0].Headers
	for _, value := range [][]byte{[]byte(`{"id":7,"fee":"1.50"}`), []byte(`{"id":"007","fee":"1.50"}`), nil} {
		b.produce(&kgo.Record{Topic: forwarded, Key: []byte("7"), Value: value, Headers: headers})
	}
	read := b.all(forwarded)
	if b.all(topic)[0].Schema != orders || read[0].Schema != orders {
		t.Error("a value that its writer vouches for, or that has its type's form, has lost its type")
	}
	if got := read[1].Schema; got.Table != "orders" || !reflect.DeepEqual(got.Columns, reel.Columns{{Name: "id", Key: 1}, orders.Columns[1]}) {
		t.Errorf("a changed value has the schema %+v", got)
	}
	if read[1].Op != reel.OpUpdate || read[2].Op != reel.OpDelete {
		t.Errorf("a row is read as %q and a tombstone as %q", read[1].Op, read[2].Op)
	}
}

func TestDefinitionOutlastsItsFirstRecordAndTheMarkers(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, commits, orders := b.topic(1), b.unusedTopic(), typed("orders")
		s, m := b.begun(topic, SinkOptions{CommitsTopic: commits})
		write(t, s, &m, row(orders, 1))
		m.Epoch++
		_, err := s.Begin(t.Context(), m)
		must(t, err)
		write(t, s, &m, row(orders, 2))
		// Released readers know a transaction by its last record, and a marker by its pipeline.
		stored := b.consume(commits, 3)
		var first marker
		if must(t, json.Unmarshal(stored[0].Value, &first)); first != (marker{}) || string(stored[1].Key) != "reel-"+m.ID+"-1" || string(stored[2].Key) != "reel-"+m.ID+"-2" {
			t.Errorf("the commits topic has %s, then %s and %s", showStored(stored[0]), stored[1].Key, stored[2].Key)
		}
		must(t, s.Prune(t.Context(), m))
		b.all(topic) // it waits for the transactions' ends
		_, err = b.admin().DeleteRecords(t.Context(), kadm.Offsets{topic: {0: {Topic: topic, At: 1}}})
		must(t, err)
		if read := b.all(topic); len(read) != 1 || read[0].Schema != orders {
			t.Errorf("read %+v", read)
		}
	})
}

func TestCommitsTopicLostAndMadeAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, copied, commits, orders := b.topic(1), b.topic(1), b.unusedTopic(), typed("orders")
		s, m := b.begun(topic, SinkOptions{CommitsTopic: commits})
		write(t, s, &m, row(orders, 1))
		source := b.source(topic, SourceOptions{})
		_, err := b.admin().DeleteTopic(t.Context(), commits)
		must(t, err)
		testenv.Eventually(t, "the deletion", func() bool {
			topics, err := s.client.Topics(t.Context(), commits)
			return err == nil && len(topics) == 0
		})
		read := readAll(t, source, nil, reel.Limits{})
		lost := read[0].Schema
		if lost.Table != "orders" || lost.Columns != nil || !strings.Contains(lost.Lost, commits) || !strings.Contains(lost.Lost, "`columns`") {
			t.Fatalf("the schema is %+v", lost)
		}
		next, n := b.begun(copied, SinkOptions{})
		if write(t, next, &n, read...); b.all(copied)[0].Schema != lost {
			t.Errorf("the copy has the schema %+v", b.all(copied)[0].Schema)
		}

		_, err = s.Describe(t.Context(), reel.SourceInfo{Schemas: []*reel.Schema{orders}})
		must(t, err)
		m.Epoch++
		_, err = s.Begin(t.Context(), m)
		must(t, err)
		if write(t, s, &m); readAll(t, source, nil, reel.Limits{})[0].Schema != orders {
			t.Error("a step without records did not bring the definition back")
		}
	})
}

func TestRefusedDefinitionIsLostAndAnOutageIsNot(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic, orders := b.topic(1), typed("orders")
	s, m := b.begun(topic, SinkOptions{})
	write(t, s, &m, row(orders, 1))
	var refusal atomic.Pointer[kerr.Error]
	for _, err := range []*kerr.Error{kerr.UnknownServerError, kerr.TopicAuthorizationFailed} {
		cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: defaultCommitsTopic, Err: err, Count: -1,
			When: func(kmsg.Request) bool { return refusal.Load() == err }})
	}
	refusal.Store(kerr.TopicAuthorizationFailed)
	if got := b.all(topic)[0].Schema; !strings.Contains(got.Lost, "grant it Read") {
		t.Errorf("the schema is %+v", got)
	}
	refusal.Store(kerr.UnknownServerError)
	source := b.source(topic, SourceOptions{})
	_, err := source.Read(t.Context(), span(topic+"/0", "0", "1"), new(reel.Batch))
	wantError(t, err, false, defaultCommitsTopic)
	if refusal.Store(nil); readAll(t, source, nil, reel.Limits{})[0].Schema != orders {
		t.Error("the schema is not found after the outage")
	}
}

func TestMadeUpReferencesCostLittle(t *testing.T) {
	t.Parallel()
	url, cluster := testenv.FakeKafka(t)
	b := broker{t, url, true}
	topic, other := b.topic(1), b.topic(1)
	definition := kafkaheader.Define(topic, typed("orders"))
	forged := kafkaheader.Hash([]byte("something else"))
	b.produce(&kgo.Record{Topic: other, Key: []byte(kafkaheader.DefinitionPrefix + forged), Value: definition})
	records := []*kgo.Record{headed(topic, kafkaheader.Schema, forged+"@"+other)}
	for i := range 1000 {
		records = append(records, headed(topic, kafkaheader.Schema, fmt.Sprintf("%012d@%s", i, other)))
	}
	b.produce(records...)
	var lookups atomic.Int64
	cluster.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		lookups.Add(1)
		return nil, nil, false
	})
	read := b.all(topic)
	if len(read) != len(records) || slices.ContainsFunc(read, func(r reel.Record) bool { return r.Schema != read[0].Schema }) ||
		read[0].Schema.Lost == "" || lookups.Load() > 20 {
		t.Errorf("read %d records, the first with %+v, in %d lookups", len(read), read[0].Schema, lookups.Load())
	}
}

func TestMalformedReservedHeaderIsAReject(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	topic := b.topic(1)
	cases := [][]string{
		{kafkaheader.Schema, "short"}, {kafkaheader.Schema, ""}, {kafkaheader.Schema, "123456789012@a/b"},
		{kafkaheader.Table, "a.b.c"}, {kafkaheader.Table, "%zz"}, {kafkaheader.Table, "a", kafkaheader.Table, "b"},
		{kafkaheader.Op, "upsert"}, {kafkaheader.Op, "delete"}, {kafkaheader.Op, "truncate"}, {kafkaheader.Before, "{}"},
	}
	var records []*kgo.Record
	for _, c := range cases {
		records = append(records, headed(topic, c...))
	}
	b.produce(append(records, headed(topic, kafkaheader.Op, "insert"))...)
	causes := sourceRejects(t, b.source(topic, SourceOptions{}))
	for i, c := range cases {
		if !strings.Contains(causes[i], c[0]) {
			t.Errorf("%q is rejected with %q", c, causes[i])
		}
	}
	if cause := causes[len(cases)]; cause != "" {
		t.Errorf("a sound record is rejected with %q", cause)
	}
}

func TestSinkRefusesWhatWouldBeReadOtherwise(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	s, m := b.begun(b.topic(1), SinkOptions{})
	wantRejects(t, s, m, []reel.Record{
		{Headers: []reel.Header{{Key: kafkaheader.Op, Value: []byte("truncate")}}},
		{Op: reel.OpDelete, Value: []byte("{}")},
		{Op: reel.OpTruncate, Key: []byte("1")},
		{Op: 9},
		{Schema: &reel.Schema{Table: "\xff"}},
		{Headers: []reel.Header{{Key: "reel-other"}}},
	}, map[int]string{0: "reserved", 1: "has no value", 2: "neither key", 3: "op 9", 4: "UTF-8"})
}

func TestSizeLimitCountsReservedHeaders(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		const limit = 20_000
		s, m := b.begun(b.configured("max.message.bytes", fmt.Sprint(limit)), SinkOptions{Compression: "none"})
		r := reel.Record{Key: []byte("1"), Op: reel.OpDelete, Schema: typed("orders"), Before: noise(limit)}
		r.Before = r.Before[:2*limit-wireSize(&r, s.producer.router.newShape(r.Schema))]
		larger := r
		larger.Key = []byte("10")
		wantRejects(t, s, m, []reel.Record{r, larger}, map[int]string{1: fmt.Sprint(limit + 1)})
		write(t, s, &m, r)
	})
}

func TestSchemaTooLargeToDefineIsLost(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	topic := b.topic(1)
	s, m := b.begun(topic, SinkOptions{})
	write(t, s, &m, row(&reel.Schema{Table: "wide", Columns: reel.Columns{{Name: strings.Repeat("c", 1<<20), Type: reel.TypeText}}}, 1))
	if got := b.all(topic)[0].Schema; got.Table != "wide" || !strings.Contains(got.Lost, "more than 1000000 bytes") {
		t.Errorf("the schema is %+v", got)
	}
}

func TestColumns(t *testing.T) {
	t.Parallel()
	b := fakeBroker(t)
	var columns reel.Columns
	must(t, columns.Set("id", "integer(8)"))
	topic, plain := b.topic(1), b.topic(1)
	const misfit = `field "id": 300 does not fit integer(8)`

	s, m := b.begun(topic, SinkOptions{Columns: columns})
	wantRejects(t, s, m, []reel.Record{row(nil, 1), row(nil, 300)}, map[int]string{1: misfit})
	write(t, s, &m, row(typed("orders"), 1))
	if got := b.all(topic)[0].Schema.Columns; len(got) != 2 || got[0].Width != 8 || got[0].Key != 1 {
		t.Errorf("the sink wrote the columns %+v", got)
	}

	b.produce(append(texts(plain, 0, `{"id":1}`, `{"id":300}`), &kgo.Record{Topic: plain, Key: []byte("gone")})...)
	source := b.source(plain, SourceOptions{Columns: columns})
	if got := readAll(t, source, nil, reel.Limits{})[0].Schema; !reflect.DeepEqual(got, &reel.Schema{Columns: columns}) {
		t.Errorf("the source gave the schema %+v", got)
	}
	if causes := sourceRejects(t, source); causes[0] != "" || !strings.Contains(causes[1], "300 does not fit integer(8)") || causes[2] != "" {
		t.Errorf("the source rejects %q", causes)
	}
}

func TestReadingTypedRecordsAllocatesNothingForEach(t *testing.T) {
	b := fakeBroker(t)
	topic, batch := b.topic(1), rows(5000, 100)
	for i := range batch.Records {
		batch.Records[i].Schema, batch.Records[i].Op = typed(fmt.Sprint("t", i%3)), reel.OpInsert
	}
	s, m := b.begun(topic, SinkOptions{})
	write(t, s, &m, batch.Records...)
	source := b.source(topic, SourceOptions{})
	if allocations := testing.AllocsPerRun(2, func() {
		batch.Reset(reel.Limits{})
		_, err := source.Read(t.Context(), span(topic+"/0", "0", "5000"), batch)
		must(t, err)
	}); len(batch.Records) != 5000 || allocations > 2500 {
		t.Errorf("%d records took %v allocations, the broker's included", len(batch.Records), allocations)
	}
}
