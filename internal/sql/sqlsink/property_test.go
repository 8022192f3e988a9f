package sqlsink_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

// A spelling is a value in JSON, and the same value as a parameter for the driver.
type spelling struct {
	json      string
	parameter any
}

func marshalled(v, parameter any) spelling {
	text, _ := json.Marshal(v) // the generators make nothing that it refuses
	return spelling{string(text), parameter}
}

var (
	texts = rapid.Map(jsongen.Value(1).Filter(func(v string) bool { return !strings.Contains(v, `\u0000`) && strings.TrimSpace(v) != "null" }),
		func(v string) spelling {
			text := strings.TrimSpace(v)
			_ = json.Unmarshal([]byte(v), &text) // what is not a string is stored as its JSON
			return spelling{v, text}
		})
	integers = rapid.Custom(func(t *rapid.T) spelling {
		n := rapid.Int64().Draw(t, "n")
		return spelling{fmt.Sprintf(rapid.SampledFrom([]string{"%d", `"%d"`, "%d.00", "%de0", `"%020d"`}).Draw(t, "form"), n), n}
	})
	decimals = rapid.Map(rapid.StringMatching(`-?(0|[1-9]\d{0,5})(\.\d{1,4})?([eE][-+]?[0-3])?`), func(v string) spelling { return spelling{v, v} })
	floats   = rapid.Map(rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64), func(f float64) spelling { return marshalled(f, f) })
	blobs    = rapid.Map(rapid.SliceOfN(rapid.Byte(), 1, 20), func(b []byte) spelling { return marshalled(b, b) })
	instants = rapid.Custom(func(t *rapid.T) spelling {
		at := time.UnixMicro(rapid.Int64Range(-1e16, 1e17).Draw(t, "microseconds")).UTC()
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarters"))
		layout := rapid.SampledFrom([]string{time.RFC3339Nano, "2006-01-02 15:04:05.000000-0700"}).Draw(t, "layout")
		return spelling{strconv.Quote(at.In(zone).Format(layout)), at.Format("2006-01-02 15:04:05.999999")}
	})
)

// TestValuesEqualTheDrivers has the server compare what the sink stores, by each
// of its paths, with what the server itself makes of a statement's parameter.
func TestValuesEqualTheDrivers(t *testing.T) {
	everywhere(t, func(s *site) {
		columns := []struct {
			declared string
			values   *rapid.Generator[spelling]
		}{
			{s.pick("text", "text COLLATE utf8mb4_bin", "TEXT"), texts}, {"bigint", integers}, {"decimal(16,7)", decimals}, {"double precision", floats},
			{s.pick("bytea", "blob", "BLOB"), blobs}, {s.pick("timestamp", "datetime(6)", "DATETIME"), instants},
		}
		var definitions, equal []string
		for i, c := range columns {
			definitions, equal = append(definitions, fmt.Sprintf("c%d %s", i, c.declared)), append(equal, fmt.Sprintf("t.c%d = twin.c%[1]d", i))
		}
		for _, table := range []string{"t", "twin"} {
			s.exec("CREATE TABLE " + table + " (id int PRIMARY KEY, " + strings.Join(definitions, ", ") + ")")
		}
		var fields []string
		for seed := range bulk {
			var row string
			parameters := []any{seed}
			for i, c := range columns {
				v := c.values.Example(seed*len(columns) + i)
				row, parameters = row+fmt.Sprintf(`,"c%d":%s`, i, v.json), append(parameters, v.parameter)
			}
			fields = append(fields, fmt.Sprintf(`{"id":%d%s}`, seed, row))
			_, err := s.admin.Exec("INSERT INTO twin VALUES "+s.pick("($1, $2, $3, $4, $5, $6, $7)", "(?, ?, ?, ?, ?, ?, ?)", "(?, ?, ?, ?, ?, ?, ?)"), parameters...)
			s.must(err)
		}
		for _, upsert := range []bool{false, true} {
			w := s.begin(sqlsink.Options{Upsert: upsert})
			for _, rows := range []int{bulk, bulk / 3} {
				s.exec("DELETE FROM t")
				for step := range slices.Chunk(fields, rows) {
					w.write(step...)
				}
				s.expect("SELECT * FROM twin LEFT JOIN t ON t.id = twin.id WHERE ("+strings.Join(equal, " AND ")+") IS NOT TRUE", "")
			}
		}
	})
}
