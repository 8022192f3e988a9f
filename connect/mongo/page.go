package mongo

import (
	"cmp"
	"time"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
)

// A page makes records of the documents of one scan, in buffers that it reuses.
type page struct {
	order   order
	encoder encoder
	labels  input.Labels
	take    func(*reel.Record) bool
	readAt  time.Time

	record reel.Record
	key    []byte
	values []value

	taken    int
	declined bool
	last     []value // of the last document taken
}

func (s *store) newPage(take func(*reel.Record) bool) *page {
	o, now := s.options, time.Now().UTC()
	times, _ := input.NewTimes("", cmp.Or(o.Timezone, time.UTC), now) // only a format can be wrong
	return &page{
		order: s.order, encoder: encoder{o.DecimalsAsStrings}, labels: input.Labels{Key: o.Key, Time: o.Time, Times: times}, take: take, readAt: now,
		record: reel.Record{Partition: o.Collection}, key: []byte{}, last: make([]value, len(s.order.fields)),
	}
}

func (p *page) offer(doc []byte) (err error) {
	if p.values, err = p.order.valuesOf(p.values[:0], doc); err != nil {
		return err
	}
	if err := p.fillRecord(doc); err != nil {
		return reel.Permanentf("%s: %w; mend it, or leave it out with filter", nameOf(doc), err)
	}
	if p.declined = !p.take(&p.record); !p.declined {
		p.taken++
		for i, v := range p.values {
			p.last[i] = value{Type: v.Type, Data: append(p.last[i].Data[:0], v.Data...)}
		}
	}
	return nil
}

func (p *page) fillRecord(doc []byte) (err error) {
	r := &p.record
	r.Key, r.Time, r.Offset = nil, p.readAt, reel.NoOffset
	if r.Value, err = p.encoder.document(r.Value[:0], doc, true); err != nil {
		return err
	}
	if id := lookUp(doc, idField); id.Type != bsoncore.TypeNull {
		if p.key, err = p.encoder.key(p.key[:0], id); err != nil {
			return err
		}
		r.Key = p.key
		if len(p.values) == 1 && (id.Type == bsoncore.TypeInt32 || id.Type == bsoncore.TypeInt64) {
			r.Offset = id.AsInt64()
		}
	}
	return p.labels.Apply(r)
}

// valuesOf appends a document's cursor values, which share its memory.
func (o order) valuesOf(values []value, doc []byte) ([]value, error) {
	for _, field := range o.fields {
		v := lookUp(doc, field)
		if isUnsortable(v) {
			return nil, reel.Permanentf("%s has a value of type %s at cursor %q, which gives it no one place in the order: "+
				"mend it, leave it out with filter, or choose another cursor", nameOf(doc), v.Type, field)
		}
		values = append(values, v)
	}
	return values, nil
}

// nameOf names a document in a message, so that its owner can look it up.
func nameOf(doc []byte) string {
	const longest = 200
	id := lookUp(doc, idField)
	text, err := spell(id)
	if err != nil {
		text = id.String()
	}
	return "the document with _id " + text[:min(len(text), longest)]
}
