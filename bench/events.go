//go:build unix

package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// With a note of 60 characters, a row is about 205 bytes of JSON.
const (
	postgresColumns = "id bigint PRIMARY KEY, at timestamptz, user_id int, kind text, amount numeric(12,2), ratio float8, ok boolean, note text"
	mysqlColumns    = "id BIGINT PRIMARY KEY, at TIMESTAMP(6) NULL, user_id INT, kind TEXT, amount DECIMAL(12,2), ratio DOUBLE, ok BOOLEAN, note TEXT"
	// The note is made of hashes, so that a wide row does not compress to nothing.
	fillEvents = `INSERT INTO events
		SELECT i, timestamptz '2026-01-01Z' + i * interval '1.000123 s', i * 7919 % 100000,
			(ARRAY['view', 'click', 'purchase', 'refund'])[i % 4 + 1], i * 104729 % 1000000 / 100.0,
			i % 9973 / 9973::float8, i % 3 = 0,
			(SELECT left(string_agg(encode(sha256(int8send(i) || int4send(k)), 'hex'), ''), $2) FROM generate_series(0, $2::int / 64) k)
		FROM generate_series(1, $1::bigint) i`
)

type event struct {
	ID     int64     `json:"id"`
	At     time.Time `json:"at"`
	UserID int64     `json:"user_id"`
	User   int64     `json:"user"` // the name that the transform gives to user_id
	Kind   string    `json:"kind"`
	Amount float64   `json:"amount"` // twelve digits survive as a float
	Ratio  float64   `json:"ratio"`
	OK     truth     `json:"ok"`
	Note   string    `json:"note"`
}

// A truth is also read from the 0 or 1 that MySQL keeps.
type truth bool

func (t *truth) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseBool(string(text))
	*t = truth(value)
	return err
}

// A format reads an event from one line or record.
type format func([]byte) (event, error)

func asJSON(text []byte) (e event, _ error) {
	err := json.Unmarshal(text, &e)
	return e, err
}

// asText reads a row as psql and mysql print it, in UTC.
func asText(line []byte) (event, error) {
	fields := strings.Split(string(line), "\t")
	if len(fields) != 8 {
		return event{}, fmt.Errorf("a row has %d fields: %.200s", len(fields), line)
	}
	fields[1] = strings.TrimSuffix(fields[1], "+00")
	return fromFields(fields, time.DateTime)
}

// fromFields reads an event from the text of its eight columns.
func fromFields(fields []string, timeLayout string) (e event, _ error) {
	var failures [6]error
	e.ID, failures[0] = strconv.ParseInt(fields[0], 10, 64)
	e.At, failures[1] = time.Parse(timeLayout, fields[1])
	e.UserID, failures[2] = strconv.ParseInt(fields[2], 10, 64)
	e.Amount, failures[3] = strconv.ParseFloat(fields[4], 64)
	e.Ratio, failures[4] = strconv.ParseFloat(fields[5], 64)
	failures[5] = e.OK.UnmarshalJSON([]byte(fields[6]))
	e.Kind, e.Note = fields[3], fields[7]
	return e, errors.Join(failures[:]...)
}

// each calls visit with the event on every line.
func (f format) each(in io.Reader, visit func(event)) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 1<<20), 0)
	for lines.Scan() {
		e, err := f(lines.Bytes())
		if err != nil {
			return err
		}
		visit(e)
	}
	return lines.Err()
}

// A digest sums up every field of some events, in any order.
type digest struct{ count, checksum uint64 }

func (d *digest) add(e event) {
	fields := make([]byte, 0, 256)
	for _, n := range []uint64{uint64(e.ID), uint64(e.At.UnixMicro()), uint64(e.UserID), uint64(e.User), math.Float64bits(e.Amount), math.Float64bits(e.Ratio)} {
		fields = binary.BigEndian.AppendUint64(fields, n)
	}
	fields = append(strconv.AppendBool(append(fields, e.Kind...), bool(e.OK)), e.Note...)
	d.count++
	d.checksum += uint64(crc32.ChecksumIEEE(fields))
}

func (d digest) matches(got digest) error {
	if got != d {
		return fmt.Errorf("wrong output: %+v, want %+v", got, d)
	}
	return nil
}
