package mongo

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

// A place lies just after the documents whose cursors start with its values, or
// just before them. With no values, it is an open end.
type place struct {
	values []value
	before bool
}

// beforeMark has a $, since a value can be a document with a field named "before".
const beforeMark keyset.Mark = "$before"

// position spells a place. The spelling is stored in ledgers, and must not change.
func (o order) position(p place) (reel.Position, error) {
	if len(p.values) == 0 {
		return "", nil
	}
	// A bare null would be an open end.
	e := keyset.Envelope{Mark: beforeMark.If(p.before), Array: len(o.fields) > 1 || p.values[0].Type == bsoncore.TypeNull}
	for i, v := range p.values {
		text, err := spell(v)
		if err != nil {
			return "", reel.Permanentf("cursor %q has the value %s, which no position can hold: %w; mend it, or leave it out with filter", o.fields[i], v, err)
		}
		e.Values = append(e.Values, []byte(text))
	}
	return e.Position(), nil
}

// spell writes a value in Extended JSON. Integers, whose width no comparison
// heeds, and dates take its relaxed form, for people to read.
func spell(v value) (string, error) {
	switch v.Type {
	case bsoncore.TypeInt32, bsoncore.TypeInt64, bsoncore.TypeString, bsoncore.TypeSymbol:
		text, err := encoder{}.value(nil, v)
		return string(text), err
	}
	text, err := bson.MarshalExtJSON(where("v", raw(v)), v.Type != bsoncore.TypeDateTime, false)
	if err != nil {
		return "", err
	}
	spelt := string(text[len(`{"v":`) : len(text)-1])
	if back, err := parseValue(spelt); err != nil || v.Type == bsoncore.TypeEmbeddedDocument && !back.Equal(v) {
		return "", errors.New("it does not come back from Extended JSON as it was")
	}
	return spelt, nil
}

// parseValue reads one value in Extended JSON.
func parseValue(text string) (value, error) {
	if !jsontext.Value(text).IsValid() {
		return value{}, errors.New("it is not JSON, with names in double quotes and none of them twice")
	}
	var doc bson.Raw
	if err := bson.UnmarshalExtJSON([]byte(`{"v":`+text+`}`), false, &doc); err != nil {
		return value{}, err
	}
	return bsoncore.Document(doc).LookupErr("v")
}

// place is the inverse of position.
func (o order) place(position reel.Position) (p place, err error) {
	if position == "" {
		return p, nil
	}
	e, err := keyset.ParseEnvelope(position, beforeMark)
	p = place{values: make([]value, len(e.Values)), before: e.Mark != ""}
	for i := 0; i < len(e.Values) && err == nil; i++ {
		p.values[i], err = parseValue(string(e.Values[i]))
	}
	if err != nil || len(p.values) == 0 || len(p.values) > len(o.fields) || slices.ContainsFunc(p.values, isUnsortable) {
		return p, fmt.Errorf("%w: %s is no position of the cursor %s", reel.ErrChanged, position, strings.Join(o.fields, ", "))
	}
	return p, nil
}

func isUnsortable(v value) bool { return kindOf(v) == unsortable }

// timeOf returns the time that a value holds, if its type holds one.
func timeOf(v value) (time.Time, bool) {
	// The middle of its second stands for a value that has only seconds, so that
	// what a nightly job makes at midnight is not taken for a date.
	const middle = time.Second / 2
	switch v.Type {
	case bsoncore.TypeDateTime:
		return v.Time(), true
	case bsoncore.TypeObjectID:
		return bson.ObjectID(v.ObjectID()).Timestamp().Add(middle), true
	case bsoncore.TypeTimestamp:
		seconds, _ := v.Timestamp()
		return time.Unix(int64(seconds), 0).Add(middle), true
	}
	return time.Time{}, false
}

// firstAt returns the lowest value of a kind that has the time, at the kind's precision.
func firstAt(k kind, t time.Time) value {
	seconds := uint32(min(max(t.Unix(), 0), 1<<32-1))
	switch k {
	case kindObjectID:
		return valueOf(bson.ObjectID{byte(seconds >> 24), byte(seconds >> 16), byte(seconds >> 8), byte(seconds)})
	case kindTimestamp:
		return valueOf(bson.Timestamp{T: seconds})
	}
	return valueOf(bson.NewDateTimeFromTime(t))
}

func valueOf[T bson.ObjectID | bson.Timestamp | bson.DateTime | bson.Decimal128 | bson.Binary | string | int64 | float64 | bool](v T) value {
	t, data, _ := bson.MarshalValue(v) // which fails for none of these types
	return value{Type: bsoncore.Type(t), Data: data}
}
