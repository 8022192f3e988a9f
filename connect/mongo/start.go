package mongo

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/format/units"
)

// beginning returns where a new pipeline starts. The settings are text, so they
// take their types from a document's cursor values, if there is one.
func (s *store) beginning(sample []value) (reel.Position, error) {
	setting, texts := keyset.Beginning(keyset.Options(s.options.CursorOptions))
	p := place{before: setting == "start" && len(texts) > 0}
	for i, text := range texts {
		like := guessValue(s.order.fields[i], text)
		if len(sample) > 0 && kindOf(sample[i]) >= kindNumber {
			like = sample[i]
		}
		v, err := parseLike(like, text, cmp.Or(s.options.Timezone, time.UTC))
		if err == nil && (isUnsortable(v) || i == 0 && kindOf(v) < kindNumber) {
			err = errors.New("documents are not read by such a value")
		}
		if err != nil {
			return "", reel.Permanentf("%s: %q does not suit cursor %q, of type %s: %w", setting, text, s.order.fields[i], kindOf(like), err)
		}
		p.values = append(p.values, v)
	}
	return s.order.position(p)
}

// guessValue returns a value of the type that a text looks like.
func guessValue(field, text string) value {
	_, _, isTime := units.ParseStamp([]byte(text))
	if _, err := bson.ObjectIDFromHex(text); err == nil || isTime && field == idField {
		return valueOf(bson.ObjectID{})
	} else if isTime {
		return valueOf(bson.DateTime(0))
	} else if v, err := parseValue(text); err == nil && !isUnsortable(v) {
		return v
	}
	return valueOf(text)
}

// parseLike reads a value of like's kind, or any value in Extended JSON.
func parseLike(like value, text string, zone *time.Location) (value, error) {
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, `"`) {
		return parseValue(text)
	}
	switch k := kindOf(like); k {
	case kindString:
		return valueOf(text), nil
	case kindNumber:
		return parseNumber(like, text)
	case kindObjectID, kindDate, kindTimestamp:
		if id, err := bson.ObjectIDFromHex(text); err == nil && k == kindObjectID {
			return valueOf(id), nil
		}
		t, ok := units.ParseInstant([]byte(text), zone)
		if !ok || t.Nanosecond()%int(time.Millisecond) != 0 {
			return value{}, errors.New("write a time to the millisecond at most, as in 2021-01-15 or 2021-01-15T09:30:00.25Z, or an ObjectId's 24 digits")
		}
		return firstAt(k, t), nil
	case kindBinary:
		if data, err := hex.DecodeString(strings.ReplaceAll(text, "-", "")); err == nil && len(data) == 16 && like.Data[4] == uuidSubtype {
			return valueOf(bson.Binary{Subtype: uuidSubtype, Data: data}), nil
		}
	case kindBoolean:
		if truth, err := strconv.ParseBool(text); err == nil {
			return valueOf(truth), nil
		}
	}
	return value{}, fmt.Errorf("write it in Extended JSON, like %s", like)
}

// parseNumber follows like's type, as the double 0.1 is not the decimal 0.1.
func parseNumber(like value, text string) (value, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return valueOf(n), nil
	}
	if d, err := bson.ParseDecimal128(text); err == nil && like.Type == bsoncore.TypeDecimal128 {
		return valueOf(d), nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return valueOf(f), nil
	}
	return value{}, errors.New("write a number, as in 42 or 0.5")
}
