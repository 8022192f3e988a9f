package cassandra

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel/internal/format/units"
	"github.com/reel/reel/internal/schema"
)

// parseValue reads the text of a key column's value, from a setting or a position.
// Times without an offset are in zone, which may be nil for UTC.
func parseValue(t gocql.TypeInfo, text string, zone *time.Location) (cell, error) {
	if isText(t) {
		return append(cell{}, text...), nil
	}
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		value, err := hex.AppendDecode(cell{}, []byte(digits))
		if err == nil {
			_, err = newEncoder(t, false)(nil, value)
		}
		return value, err
	}
	size := scalars[t.Type()].size
	switch t.Type() {
	case gocql.TypeBoolean:
		truth, err := strconv.ParseBool(text)
		if truth {
			return cell{1}, nil
		}
		return cell{0}, unless(err == nil, "write true or false")
	case gocql.TypeTinyInt, gocql.TypeSmallInt, gocql.TypeInt, gocql.TypeBigInt:
		n, err := strconv.ParseInt(text, 10, 8*size)
		return integerCell(n, size), unless(err == nil, "write a whole number in the type's range")
	case gocql.TypeVarint:
		return parseVarint(text)
	case gocql.TypeDecimal:
		whole, fraction, _ := strings.Cut(text, ".")
		digits, err := parseVarint(whole + fraction)
		return append(integerCell(int64(len(fraction)), 4), digits...), err
	case gocql.TypeFloat:
		f, err := strconv.ParseFloat(text, 32)
		return integerCell(int64(math.Float32bits(float32(f))), size), unless(err == nil, "write a number")
	case gocql.TypeDouble:
		f, err := strconv.ParseFloat(text, 64)
		return integerCell(int64(math.Float64bits(f)), size), unless(err == nil, "write a number")
	case gocql.TypeTimestamp:
		if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil {
			return integerCell(milliseconds, size), nil
		}
		at, err := parseTime(text, zone)
		if err == nil {
			err = unless(at.Nanosecond()%1e6 == 0, "Cassandra's timestamps are no finer than a millisecond")
		}
		return integerCell(at.UnixMilli(), size), err
	case gocql.TypeDate:
		day, err := time.Parse(time.DateOnly, text)
		return integerCell(day.Unix()/secondsPerDay+epochDay, size), unless(err == nil, "write a date like 2021-01-31")
	case gocql.TypeTime:
		at, err := time.Parse(time.DateOnly+schema.TimeOfDay, "1970-01-01"+text)
		return integerCell(at.UnixNano(), size), unless(err == nil, "write a time like 09:30:00")
	case gocql.TypeUUID, gocql.TypeTimeUUID:
		id, err := gocql.ParseUUID(text)
		return id.Bytes(), unless(err == nil && (t.Type() == gocql.TypeUUID || id.Version() == 1), "write a UUID of that type")
	case gocql.TypeInet:
		address, err := netip.ParseAddr(text)
		return address.AsSlice(), unless(err == nil, "write an IP address")
	}
	return nil, errors.New("write its bytes in hexadecimal, after 0x")
}

func unless(sound bool, advice string) error {
	if sound {
		return nil
	}
	return errors.New(advice)
}

func integerCell(n int64, size int) cell {
	return binary.BigEndian.AppendUint64(nil, uint64(n))[8-size:]
}

// parseVarint returns the fewest bytes of two's complement.
func parseVarint(text string) (cell, error) {
	n, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return nil, errors.New("write a number without an exponent")
	}
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	value := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(value); i++ {
		value[i] = ^value[i]
	}
	return value, nil
}

// cqlOffset is how CQL ends a time: +0100.
var cqlOffset = regexp.MustCompile(`([+-]\d\d)(\d\d)$`)

func parseTime(text string, zone *time.Location) (time.Time, error) {
	at, ok := units.ParseInstant([]byte(cqlOffset.ReplaceAllString(text, "$1:$2")), zone)
	return at, unless(ok, "write a time like 2021-01-31T09:30:00Z")
}
