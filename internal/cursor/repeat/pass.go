package repeat

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel"
)

// A pass is the result of one statement. It waits in a temporary file, so that
// neither memory nor an open transaction depends on how long the sink takes.
type pass struct {
	name, until reel.Position
	began       time.Time
	schema      *reel.Schema
	file        *os.File
	reader      *bufio.Reader
	rows, read  int64
}

func passName() reel.Position {
	return reel.Position(strconv.Quote(time.Now().UTC().Format(time.RFC3339Nano)))
}

// newPass stores the result for a range that ends at until, or has no end.
func newPass(ctx context.Context, result Result, until reel.Position) (_ *pass, err error) {
	p := &pass{name: cmp.Or(until, passName()), until: until, began: time.Now()}
	if p.file, err = os.CreateTemp("", "reel-pass-"); err != nil {
		return nil, reel.Permanentf("repeat needs a temporary file: %w: set TMPDIR to a folder with room for the result", err)
	}
	_ = os.Remove(p.file.Name()) // where an open file can go, no crash leaves it behind
	file := bufio.NewWriterSize(p.file, 64<<10)
	var stored []byte
	p.schema, err = result.Each(ctx, func(r *reel.Record) error {
		p.rows++
		stored = appendStored(stored[:0], r)
		_, err := file.Write(stored)
		return err
	})
	if err == nil {
		err = file.Flush()
	}
	if err != nil {
		p.discard()
		return nil, err
	}
	return p, nil
}

// A stored record is its seconds, nanoseconds, key length (-1 for none) and
// value length, in eight bytes each, and then its key and value.
const storedHead = 4 * 8

func appendStored(dst []byte, r *reel.Record) []byte {
	keyLength := int64(len(r.Key))
	if r.Key == nil {
		keyLength = -1
	}
	for _, n := range [...]int64{r.Time.Unix(), int64(r.Time.Nanosecond()), keyLength, int64(len(r.Value))} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	return append(append(dst, r.Key...), r.Value...)
}

// readStored fills r from room, which it returns for the next record.
func readStored(from io.Reader, room []byte, r *reel.Record) ([]byte, error) {
	room = slices.Grow(room[:0], storedHead)[:storedHead]
	if _, err := io.ReadFull(from, room); err != nil {
		return room, err
	}
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(room[8*i:])) }
	r.Time = time.Unix(field(0), field(1)).UTC()
	keyLength, size := field(2), int(max(0, field(2))+field(3))
	room = slices.Grow(room[:0], size)[:size]
	if r.Key, r.Value = nil, room; keyLength >= 0 {
		r.Key, r.Value = room[:keyLength], room[keyLength:]
	}
	_, err := io.ReadFull(from, room)
	return room, err
}

// rowsBefore tells how many rows lie before a range, if it starts within this pass.
func (p *pass) rowsBefore(r reel.Range) (int64, bool) {
	if p == nil || p.until != r.Until {
		return 0, false
	}
	count, within := strings.CutPrefix(string(r.From), "["+string(p.name)+",")
	n, err := strconv.ParseInt(strings.TrimSuffix(count, "]"), 10, 64)
	if !within || err != nil {
		return 0, false
	}
	return n, true
}

func (p *pass) fill(partition string, skip int64, b *reel.Batch) (err error) {
	if p.reader == nil || skip < p.read {
		if _, err := p.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		p.reader, p.read = bufio.NewReaderSize(p.file, 64<<10), 0
	}
	record := reel.Record{Partition: partition, Offset: reel.NoOffset, Schema: p.schema}
	var room []byte
	for ; p.read < p.rows && (p.read <= skip || !b.Full()); p.read++ {
		if room, err = readStored(p.reader, room, &record); err != nil {
			return err
		}
		if p.read >= skip {
			b.Add(record)
		}
	}
	return nil
}

func (p *pass) discard() {
	_ = p.file.Close() // nothing in it is wanted
	_ = os.Remove(p.file.Name())
}
