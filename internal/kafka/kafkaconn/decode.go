package kafkaconn

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// The bits of a batch's attributes.
const (
	codecBits     = 0b111
	appendTime    = 1 << 3
	transactional = 1 << 4
	control       = 1 << 5
)

// checkedFrom is where the bytes start that a batch's checksum covers.
const checkedFrom = 21

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A decoder goes through the one batch that is decompressed, and reads every
// record into the same memory. The client's own decoding allocates for each header.
type decoder struct {
	owner  *cursor     // whose first fetched batch this is, if any
	record *kgo.Record // the first that is not given yet, or nil
	end    int64       // the offset after the batch

	header  kmsg.RecordBatch // with the Records and NumRecords that are still to read
	old     []*kgo.Record    // those still to read, in a format before 2
	current kgo.Record
	names   map[string]string // of the batch's headers

	decompressor kgo.Decompressor
	bytes        []byte
}

func newDecoder() *decoder {
	d := &decoder{names: map[string]string{}}
	d.decompressor = boundedDecompressor(d)
	return d
}

// boundedDecompressor returns the client's decompressor, held to the limit. Only a
// client can make such a one; this client is closed before anything asks it to connect.
func boundedDecompressor(pools ...kgo.Pool) kgo.Decompressor {
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(limit.Piece), kgo.WithPools(pools...), kgo.DisableClientMetrics())
	if err != nil {
		panic(err) // the options are constants
	}
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
}

var unpooledDecompressor = sync.OnceValue(func() kgo.Decompressor { return boundedDecompressor() })

// errPastLimit marks a batch that no retry will decode.
var errPastLimit = errors.New("the batch is past the limit")

func pastLimit(what string) error {
	return reel.Permanentf("%w of %s: have its producer send less at once. "+
		"`reel rewind --to-record-time` goes past it, but moves every partition: see in its plan what else it would skip", errPastLimit, what)
}

func explainDecompression(err error) error {
	if errors.Is(err, kgo.ErrMaxDecompress) {
		return pastLimit(limit.Size(limit.Piece) + " once it is decompressed")
	}
	return errors.New(err.Error()) // wrapped, an early end of the data would pass for a lost connection
}

// GetDecompressBytes and PutDecompressBytes make d its decompressor's pool.
func (d *decoder) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return d.bytes[:0] }
func (*decoder) PutDecompressBytes([]byte)                                    {}

// release lets go of the response that the batch came in.
func (d *decoder) release() {
	d.owner, d.record, d.old, d.header, d.current = nil, nil, nil, kmsg.RecordBatch{}, kgo.Record{}
	clear(d.names)
}

// open moves to the first record of a batch of c's.
func (d *decoder) open(c *cursor, batch []byte) (err error) {
	d.release()
	h, ok := headerOf(batch)
	if !ok {
		return d.openOld(c, batch)
	}
	if crc32.Checksum(batch[checkedFrom:], castagnoli) != uint32(h.CRC) || h.NumRecords < 0 {
		return errors.New("the batch is corrupt")
	}
	codec := kgo.CompressionCodecType(h.Attributes & codecBits)
	if codec != kgo.CodecNone {
		if d.bytes, err = d.decompressor.Decompress(h.Records, codec); err != nil {
			return explainDecompression(err)
		}
		h.Records = d.bytes
	}
	c.epoch = h.PartitionLeaderEpoch
	d.owner, d.header, d.end = c, h, h.FirstOffset+int64(h.LastOffsetDelta)+1
	d.current = kgo.Record{
		Topic: c.Topic, Partition: c.Number, LeaderEpoch: h.PartitionLeaderEpoch, ProducerID: h.ProducerID, ProducerEpoch: h.ProducerEpoch,
		Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Codec: codec, TimestampType: int8(h.Attributes & appendTime),
			Transactional: h.Attributes&transactional != 0, Control: h.Attributes&control != 0}),
	}
	return d.next()
}

// openOld leaves the formats that have no headers to the client.
func (d *decoder) openOld(c *cursor, batch []byte) error {
	decoded, end := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: c.next, Topic: c.Topic, Partition: c.Number},
		&kmsg.FetchResponseTopicPartition{Partition: c.Number, RecordBatches: batch}, unpooledDecompressor(), nil)
	if decoded.Err != nil {
		return explainDecompression(decoded.Err)
	}
	d.owner, d.old, d.end = c, decoded.Records, end
	return d.next()
}

// next moves to the next record, which overwrites the last.
func (d *decoder) next() error {
	h, r := &d.header, &d.current
	if h.NumRecords == 0 {
		if d.record = nil; len(d.old) > 0 {
			d.record, d.old = d.old[0], d.old[1:]
		}
		return nil
	}
	rest := kbin.Reader{Src: h.Records}
	fields := kbin.Reader{Src: rest.VarintBytes()}
	fields.Int8() // attributes, of which there are none
	millis := h.FirstTimestamp + fields.Varlong()
	if h.Attributes&appendTime != 0 {
		millis = h.MaxTimestamp
	}
	r.Timestamp, r.Offset = time.UnixMilli(millis), h.FirstOffset+int64(fields.Varint())
	r.Key, r.Value, r.Headers = fields.VarintBytes(), fields.VarintBytes(), r.Headers[:0]
	headers := fields.VarintArrayLen()
	if headers > limit.Fields {
		return pastLimit(fmt.Sprint(limit.Fields, " headers on a record"))
	}
	r.Headers = slices.Grow(r.Headers, max(0, int(headers)))[:max(0, headers)]
	for i := range r.Headers {
		header := &r.Headers[i] // which most often has the right name from the last record
		if name := fields.VarintBytes(); header.Key != string(name) {
			header.Key = d.name(name)
		}
		header.Value = fields.VarintBytes()
	}
	if !fields.Ok() {
		return fmt.Errorf("the batch lacks its last %d records", h.NumRecords)
	}
	d.record, h.Records, h.NumRecords = r, rest.Src, h.NumRecords-1
	return nil
}

// name makes one string for all of a batch's headers that are named alike.
func (d *decoder) name(text []byte) string {
	name, known := d.names[string(text)]
	if !known {
		name = string(text)
		d.names[name] = name
	}
	return name
}

// TimeOf returns a record's time in UTC, or the zero time if it has none, which
// Kafka spells as -1.
func TimeOf(r *kgo.Record) time.Time {
	if r.Timestamp.UnixMilli() == -1 {
		return time.Time{}
	}
	return r.Timestamp.UTC()
}
