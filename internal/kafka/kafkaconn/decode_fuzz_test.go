package kafkaconn

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzBatch puts any bytes in a batch with a right checksum. The records that come
// out are those that package kmsg reads, and a batch that it can read is not refused.
func FuzzBatch(f *testing.F) {
	record := kmsg.Record{TimestampDelta64: -5, Key: []byte{}, Value: []byte("value"), Headers: []kmsg.Header{{Key: "h"}, {Key: "h", Value: []byte("v")}}}
	two := bytes.Repeat(kbin.AppendVarintBytes(nil, record.AppendTo(nil)[1:]), 2)
	f.Add(two, uint8(2), uint8(0))
	f.Add(two, uint8(3), uint8(0))
	for _, codec := range codecs[1:] {
		compressor, _ := kgo.DefaultCompressor(codec)
		compressed, used := compressor.Compress(new(bytes.Buffer), two)
		f.Add(compressed, uint8(2), uint8(used))
	}
	d := newDecoder()
	f.Fuzz(func(t *testing.T, data []byte, count, codec uint8) {
		header := kmsg.RecordBatch{FirstOffset: 100, FirstTimestamp: 1e12, Attributes: int16(codec & codecBits), NumRecords: int32(count), Records: data}
		var got, want []kmsg.Record
		err := d.open(new(cursor), encodeBatch(t, header, codecs[0], nil))
		for ; err == nil && d.record != nil; err = d.next() {
			r := clone(d.record)
			got = append(got, kmsg.Record{OffsetDelta: int32(r.Offset - 100), TimestampDelta64: r.Timestamp.UnixMilli() - 1e12, Key: r.Key, Value: r.Value})
			for _, h := range r.Headers {
				got[len(got)-1].Headers = append(got[len(got)-1].Headers, kmsg.Header(h))
			}
		}

		plain, damage := unpooledDecompressor().Decompress(data, kgo.CompressionCodecType(header.Attributes))
		for rest := (kbin.Reader{Src: plain}); damage == nil && len(want) < int(count); {
			var r kmsg.Record
			if damage = r.ReadFrom(kbin.AppendVarintBytes(nil, rest.VarintBytes())); damage == nil {
				want = append(want, kmsg.Record{OffsetDelta: r.OffsetDelta, TimestampDelta64: r.TimestampDelta64, Key: r.Key, Value: r.Value,
					Headers: append([]kmsg.Header(nil), r.Headers...)})
			}
		}
		if (err == nil) != (damage == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v\nwant %+v, %v", got, err, want, damage)
		}
	})
}
