package mysql

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsource"
)

// sourceField writes cursor values into statements as literals, since only a
// literal keeps all the digits of a decimal or an unsigned integer.
func sourceField(c *sqldb.Column, ref string, o sqlsource.Options) sqlsource.Field {
	f := sqlsource.Field{Select: ref, Encode: schema.AppendText, Order: ref, Position: schema.AppendText, Operand: textOperand}
	switch c.Type {
	case reel.TypeInteger, reel.TypeDecimal:
		f.Encode, f.Position, f.Operand = schema.AppendNumber, schema.AppendNumber, numberOperand
		switch c.Base {
		case "bit":
			f.Select = "CAST(" + ref + " AS UNSIGNED)"
			f.Order = f.Select
		case "decimal":
			f.Encode = schema.NumberEncoder(o.DecimalsAsStrings)
		}
	case reel.TypeFloat:
		// The server prints a FLOAT with six digits, and a DOUBLE with all.
		f.Select, f.Encode, f.Position, f.Operand = ref+" + 0e0", schema.AppendNumber, schema.AppendNumber, numberOperand
		if c.Base == "float" {
			f.Encode = float32AsJSON
		}
	case reel.TypeDate, reel.TypeTimestamp, reel.TypeTimestampTZ:
		// As text, which a pool with parseTime leaves alone.
		f.Select, f.Encode = "CAST("+ref+" AS BINARY)", timeEncoder(c.Type)
	case reel.TypeBytes:
		f.Encode, f.Position, f.Operand = schema.AppendBytes, schema.AppendBytes, bytesOperand
	case reel.TypeJSON:
		f.Encode, f.Order = schema.AppendJSON, ""
		if c.Verbatim {
			f.Encode = schema.AppendVerbatimJSON
		}
	default:
	}
	f.Place = f.Select
	if c.Base == "enum" || c.Base == "set" {
		// These sort by number and compare with text as text.
		f.Order = "CAST(" + ref + " AS UNSIGNED)"
		f.Place, f.Position, f.Operand = f.Order, schema.AppendNumber, numberOperand
	}
	return f
}

func float32AsJSON(dst, cell []byte) ([]byte, error) {
	value, err := strconv.ParseFloat(string(cell), 64)
	return schema.AppendFloat(dst, value, 32), err
}

// timeEncoder writes null for the date that is all zeros, which stands for none. Any
// other keeps its text, even if no calendar has it, such as 2022-07-00.
func timeEncoder(t reel.ColumnType) schema.Encoder {
	suffix := ""
	if t == reel.TypeTimestampTZ {
		suffix = "Z"
	}
	return func(dst, cell []byte) ([]byte, error) {
		if len(bytes.TrimLeft(cell, "0-: .")) == 0 {
			return append(dst, "null"...), nil
		}
		return schema.AppendPrintedTime(dst, cell, suffix), nil
	}
}

var numberPosition = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]?\d+)?$`)

func numberOperand(_ *sqlsource.Statement, position []byte) (string, error) {
	if !numberPosition.Match(position) {
		return "", errors.New("it is not a number")
	}
	return string(position), nil
}

// textOperand needs no escaping, and yields to the column's collation.
func textOperand(_ *sqlsource.Statement, position []byte) (string, error) {
	return fmt.Sprintf("_utf8mb4 X'%x'", keyset.Unquoted(position)), nil
}

func bytesOperand(_ *sqlsource.Statement, position []byte) (string, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, keyset.Unquoted(position))
	return fmt.Sprintf("X'%x'", data), err
}
