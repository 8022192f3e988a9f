package kafkaconn

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/reel/reel/internal/fault"
)

var codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

// encodeBatch fills in the header's records, codec, length and checksum.
func encodeBatch(t rapid.TB, header kmsg.RecordBatch, codec kgo.CompressionCodec, records []kmsg.Record) []byte {
	for _, r := range records {
		header.Records = kbin.AppendVarintBytes(header.Records, r.AppendTo(nil)[1:]) // after a Length of 0
	}
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		t.Fatal(err)
	}
	if compressor != nil && len(records) > 0 {
		var used kgo.CompressionCodecType
		header.Records, used = compressor.Compress(new(bytes.Buffer), header.Records)
		header.Attributes |= int16(used)
	}
	header.Magic, header.NumRecords = 2, header.NumRecords+int32(len(records))
	batch := header.AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[checkedFrom-4:], crc32.Checksum(batch[checkedFrom:], castagnoli))
	return batch
}

func clone(r *kgo.Record) kgo.Record {
	c := *r
	c.Key, c.Value, c.Headers, c.Context = bytes.Clone(r.Key), bytes.Clone(r.Value), nil, nil
	for _, h := range r.Headers {
		c.Headers = append(c.Headers, kgo.RecordHeader{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	return c
}

// drainAll stops after each record, as a reader does whose batch is full.
func drainAll(fetched []byte, from int64) (records []kgo.Record, next int64, err error) {
	r := &Reader{Uncommitted: true, decoder: newDecoder()}
	c := &cursor{Partition: Partition{"t", 3}, next: from, until: Follow, fetched: fetched}
	for drained := false; !drained && err == nil; {
		drained, err = r.drain(c, func(_ int, record *kgo.Record) bool {
			records = append(records, clone(record))
			return false
		})
	}
	return records, c.next, err
}

func checkAgainstClient(t rapid.TB, fetched []byte, from int64) (count int) {
	decoded, wantNext := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: from, Topic: "t", Partition: 3},
		&kmsg.FetchResponseTopicPartition{Partition: 3, RecordBatches: fetched}, kgo.DefaultDecompressor(), nil)
	var want []kgo.Record
	for _, r := range decoded.Records {
		want = append(want, clone(r))
	}
	if got, next, err := drainAll(fetched, from); err != nil || decoded.Err != nil || next != wantNext || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v up to %d, %v\nwant %+v up to %d, %v", got, next, err, want, wantNext, decoded.Err)
	}
	return len(want)
}

func TestDecodingEqualsTheClients(t *testing.T) {
	data := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), 0, 3), rapid.SliceOfN(rapid.Byte(), 60, 70))
	rapid.Check(t, func(t *rapid.T) {
		var fetched []byte
		var end int64
		for range rapid.IntRange(1, 3).Draw(t, "batches") {
			header := kmsg.RecordBatch{FirstOffset: end, ProducerID: end, PartitionLeaderEpoch: 7, FirstTimestamp: 1e12, MaxTimestamp: 2e12,
				Attributes: rapid.SampledFrom([]int16{0, appendTime, transactional, transactional | control}).Draw(t, "attributes")}
			records := make([]kmsg.Record, rapid.IntRange(0, 5).Draw(t, "records"))
			for i := range records {
				r := kmsg.Record{OffsetDelta: header.LastOffsetDelta, Key: data.Draw(t, "key"), Value: data.Draw(t, "value"),
					TimestampDelta64: rapid.Int64Range(-2e12, 2e12).Draw(t, "time")}
				for range rapid.IntRange(0, 3).Draw(t, "headers") {
					r.Headers = append(r.Headers, kmsg.Header{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
				}
				records[i] = r
				header.LastOffsetDelta += rapid.Int32Range(1, 3).Draw(t, "gap")
			}
			fetched = append(fetched, encodeBatch(t, header, rapid.SampledFrom(codecs).Draw(t, "codec"), records)...)
			end += int64(header.LastOffsetDelta) + 1
		}
		checkAgainstClient(t, fetched, rapid.Int64Range(0, end-1).Draw(t, "from"))
	})
}

func TestFormatBefore2(t *testing.T) {
	var fetched []byte
	for offset := range int64(3) {
		message := (&kmsg.MessageV1{Offset: offset, Magic: 1, Timestamp: 1e12, Value: fmt.Append(nil, offset)}).AppendTo(nil)
		binary.BigEndian.PutUint32(message[8:], uint32(len(message)-12))
		binary.BigEndian.PutUint32(message[12:], crc32.ChecksumIEEE(message[16:]))
		fetched = append(fetched, message...)
	}
	if count := checkAgainstClient(t, fetched, 1); count != 2 {
		t.Errorf("%d records, want 2", count)
	}
}

func TestDamagedBatches(t *testing.T) {
	one := []kmsg.Record{{Value: []byte("value")}}
	for name, batch := range map[string][]byte{
		"a changed byte":   bytes.Replace(encodeBatch(t, kmsg.RecordBatch{}, codecs[0], one), []byte("value"), []byte("valve"), 1),
		"a missing record": encodeBatch(t, kmsg.RecordBatch{NumRecords: 1, LastOffsetDelta: 1}, codecs[0], one),
		"a negative count": encodeBatch(t, kmsg.RecordBatch{NumRecords: -2}, codecs[0], one),
		"a wrong codec":    encodeBatch(t, kmsg.RecordBatch{Attributes: int16(kgo.CodecGzip)}, codecs[0], one),
		"an early end":     encodeBatch(t, kmsg.RecordBatch{Attributes: int16(kgo.CodecGzip)}, codecs[0], []kmsg.Record{{}}),
	} {
		if _, _, err := drainAll(batch, 0); !fault.IsUnknown(err) {
			t.Errorf("a batch with %s gave %v, want an error that is not retried for ever", name, err)
		}
	}
}

// drainer returns a function that decodes a batch of records with two headers each.
func drainer(t testing.TB, count int) func() {
	records := slices.Repeat([]kmsg.Record{{Key: []byte("4711"), Value: bytes.Repeat([]byte("value"), 41),
		Headers: []kmsg.Header{{Key: "trace", Value: []byte("0af7651916cd43dd")}, {Key: "origin", Value: []byte("shop")}}}}, count)
	for i := range records {
		records[i].OffsetDelta = int32(i)
	}
	batch := encodeBatch(t, kmsg.RecordBatch{LastOffsetDelta: int32(count - 1)}, kgo.SnappyCompression(), records)
	r, c := &Reader{decoder: newDecoder()}, new(cursor)
	return func() {
		*c = cursor{until: Follow, fetched: batch}
		if _, err := r.drain(c, func(int, *kgo.Record) bool { return true }); err != nil || c.from != int64(count) {
			t.Fatalf("%d records, %v", c.from, err)
		}
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	if few, many := testing.AllocsPerRun(10, drainer(t, 10)), testing.AllocsPerRun(10, drainer(t, 1000)); many > few {
		t.Errorf("%v allocations for 10 records, and %v for 1000", few, many)
	}
}

func BenchmarkDecode1000WithHeaders(b *testing.B) {
	drain := drainer(b, 1000)
	b.ReportAllocs()
	for b.Loop() {
		drain()
	}
}
