package ledger

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A Tally sums up which records a step has read, in a few bytes, so that a later
// reading can be compared with it. A count alone would hide a record that is gone
// behind one that has come, so the records are also sorted into buckets by a hash
// of their offset or key.
//
// Its text is a stored format: the count and, after a colon if the records were
// read, base64 of each bucket's count as a varint, followed by its sum unless empty.
type Tally struct {
	count   int64
	buckets []bucket
}

type bucket struct {
	count int64
	sum   uint32
}

const tallyBuckets = 16

// NewTally returns the tally of so many records. If they were read, [Tally.Add] is
// then told of each.
func NewTally(count int64, read bool) Tally {
	if !read {
		return Tally{count: count}
	}
	return Tally{count: count, buckets: make([]bucket, tallyBuckets)}
}

// Add notes a record by what names it: its offset's eight bytes, or else its key.
func (t Tally) Add(name []byte) {
	hash := xxhash.Sum64(name)
	in := &t.buckets[hash%tallyBuckets]
	in.count, in.sum = in.count+1, in.sum+uint32(hash>>32)
}

// Count returns the number of records.
func (t Tally) Count() int64 { return t.count }

func (t Tally) String() string {
	var data []byte
	for _, b := range t.buckets {
		if data = binary.AppendUvarint(data, uint64(b.count)); b.count > 0 {
			data = binary.LittleEndian.AppendUint32(data, b.sum)
		}
	}
	return strings.TrimSuffix(strconv.FormatInt(t.count, 10)+":"+base64.RawStdEncoding.EncodeToString(data), ":")
}

// TallyOf returns the tally of a step. A step without one, such as an imported
// one, has only its count.
func TallyOf(s Step) Tally {
	count, encoded, _ := strings.Cut(s.Tally, ":")
	n, err := strconv.ParseInt(count, 10, 64)
	if err != nil {
		return Tally{count: s.Count}
	}
	t := Tally{count: n}
	data, _ := base64.RawStdEncoding.DecodeString(encoded)
	for len(data) > 0 {
		n, size := binary.Uvarint(data)
		if size <= 0 || n > 0 && len(data) < size+4 {
			break
		}
		b := bucket{count: int64(n)}
		if data = data[size:]; n > 0 {
			b.sum, data = binary.LittleEndian.Uint32(data), data[4:]
		}
		t.buckets = append(t.buckets, b)
	}
	return t
}

// MissingFrom returns how many of t's records now lacks, at least. The number is
// exact if none has been added.
func (t Tally) MissingFrom(now Tally) (missing int64) {
	if len(t.buckets) != tallyBuckets || len(now.buckets) != tallyBuckets {
		return max(0, t.count-now.count)
	}
	for i, was := range t.buckets {
		if is := now.buckets[i]; is.count <= was.count && is != was {
			missing += max(1, was.count-is.count)
		}
	}
	return missing
}
