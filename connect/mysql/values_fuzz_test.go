package mysql

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/test/testenv/jsongen"
)

var (
	stringLiteral   = regexp.MustCompile(`^'((?:[^'\\\x00]|\\['\\0])*)'$`)
	unescapeLiteral = strings.NewReplacer(`\\`, `\`, `\'`, "'", `\0`, "\x00")
)

// FuzzTextInStatements holds that text stays text, in an INSERT and in a cursor's condition.
func FuzzTextInStatements(f *testing.F) {
	f.Add([]byte("it's \\'); -- \x00é"))
	f.Fuzz(func(t *testing.T, text []byte) {
		column := func(kind reel.ColumnType) *sqldb.Column { return &sqldb.Column{Column: reel.Column{Type: kind}} }
		literal := appendSinkLiteral(nil, &sqlsink.Column{Column: column(reel.TypeText)}, text)
		if inner := stringLiteral.FindSubmatch(literal); inner == nil || unescapeLiteral.Replace(string(inner[1])) != string(text) {
			t.Fatalf("%q became %q", text, literal)
		}
		for kind, form := range map[reel.ColumnType]string{reel.TypeText: "_utf8mb4 X'%x'", reel.TypeBytes: "X'%x'"} {
			field := sourceField(column(kind), "c", sqlsource.Options{})
			position, err := field.Position(nil, text)
			if err != nil && kind == reel.TypeText && !utf8.Valid(text) {
				continue
			}
			if operand, err := field.Operand(nil, position); err != nil || operand != fmt.Sprintf(form, text) {
				t.Fatalf("%q has the position %s, and that the operand %s, %v", text, position, operand, err)
			}
		}
	})
}

// FuzzDatesAndFloats covers the dates that only MySQL has, such as 2022-02-31 and 2022-00-00.
func FuzzDatesAndFloats(f *testing.F) {
	f.Add(uint16(2022), uint8(2), uint8(29), uint64(34200_120000), float32(0.1))
	f.Add(uint16(0), uint8(0), uint8(0), uint64(0), float32(math.MaxFloat32))
	f.Add(uint16(2000), uint8(2), uint8(29), uint64(10e6), float32(1e-45))
	f.Fuzz(func(t *testing.T, year uint16, month, day uint8, micros uint64, float float32) {
		cell := fmt.Sprintf("%04d-%02d-%02d %s", year%10000, month%13, day%32, time.UnixMicro(int64(micros%86400e6)).UTC().Format("15:04:05.000000"))
		// A date that no calendar has keeps its text, unless all of it is zero.
		var want any
		if at, _ := time.Parse(time.TimeOnly, cell[11:]); cell != "0000-00-00 00:00:00.000000" {
			want = cell[:10] + at.Format("T15:04:05.999999Z")
		}
		if value, err := timeEncoder(reel.TypeTimestampTZ)(nil, []byte(cell)); err != nil || jsongen.Read(t, value) != want {
			t.Fatalf("%s became %s, %v; want %v", cell, value, err, want)
		}
		if wide := float64(float); !math.IsNaN(wide) && !math.IsInf(wide, 0) {
			value, err := float32AsJSON(nil, strconv.AppendFloat(nil, wide, 'g', -1, 64))
			if back, _ := strconv.ParseFloat(fmt.Sprint(jsongen.Read(t, value)), 32); err != nil || back != wide {
				t.Fatalf("%v became %s, %v", float, value, err)
			}
		}
	})
}
