package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/internal/sql/typemap"
)

// valueEncoder returns the encoder for the text of the type with this typname,
// as it is under readSettings.
func valueEncoder(name string, o sqlsource.Options) schema.Encoder {
	switch typemap.PostgresType(name) {
	case reel.TypeInteger, reel.TypeFloat:
		return schema.AppendNumber
	case reel.TypeDecimal:
		return schema.NumberEncoder(o.DecimalsAsStrings)
	case reel.TypeBoolean:
		return booleanAsJSON
	case reel.TypeBytes:
		return byteaAsJSON
	case reel.TypeJSON:
		if name == "json" {
			return schema.AppendVerbatimJSON
		}
		return schema.AppendJSON
	case reel.TypeTimestamp, reel.TypeTimestampTZ:
		return timestampAsJSON
	default:
		return schema.AppendText
	}
}

func booleanAsJSON(dst, cell []byte) ([]byte, error) {
	if string(cell) == "t" {
		return append(dst, "true"...), nil
	}
	return append(dst, "false"...), nil
}

func byteaAsJSON(dst, cell []byte) ([]byte, error) {
	var piece [3 * 128]byte // a multiple of 3 needs no padding
	dst = append(dst, '"')
	for digits := bytes.TrimPrefix(cell, []byte(`\x`)); len(digits) > 0; {
		n, err := hex.Decode(piece[:], digits[:min(len(digits), 2*len(piece))])
		if err != nil {
			return dst, err
		}
		dst, digits = base64.StdEncoding.AppendEncode(dst, piece[:n]), digits[2*n:]
	}
	return append(dst, '"'), nil
}

// timestampAsJSON keeps "infinity" and a closing " BC", which the server reads back.
func timestampAsJSON(dst, cell []byte) ([]byte, error) {
	cell, ancient := bytes.CutSuffix(cell, []byte(" BC"))
	cell, zoned := bytes.CutSuffix(cell, []byte("+00"))
	suffix := "Z BC"
	if !ancient {
		suffix = "Z"
	}
	if !zoned {
		suffix = suffix[1:]
	}
	return schema.AppendPrintedTime(dst, cell, suffix), nil
}

var errArrayText = errors.New("the server's text for an array is malformed")

// arrayEncoder returns the encoder for arrays, of any depth, of the type with
// this typname. It serves one goroutine at a time.
func arrayEncoder(element string, o sqlsource.Options) schema.Encoder {
	encode, delimiter := valueEncoder(element, o), byte(',')
	if inner, ok := strings.CutPrefix(element, "_"); ok { // a domain over an array
		encode = arrayEncoder(inner, o)
	} else if element == "box" {
		delimiter = ';'
	}
	var unescaped []byte
	return func(dst, cell []byte) (_ []byte, err error) {
		start := bytes.IndexByte(cell, '{') // after any bounds: [0:1]={a,b}
		if start < 0 {
			return dst, errArrayText
		}
		for i := start; i < len(cell) && err == nil; i++ {
			switch cell[i] {
			case '{':
				dst = append(dst, '[')
			case '}':
				dst = append(dst, ']')
			case delimiter:
				dst = append(dst, ',')
			case '"':
				unescaped = unescaped[:0]
				for i++; i < len(cell)-1 && cell[i] != '"'; i++ {
					if cell[i] == '\\' {
						i++
					}
					unescaped = append(unescaped, cell[i])
				}
				dst, err = encode(dst, unescaped)
			default:
				from := i
				for i+1 < len(cell) && cell[i+1] != delimiter && cell[i+1] != '}' {
					i++
				}
				if bare := cell[from : i+1]; string(bare) == "NULL" {
					dst = append(dst, "null"...)
				} else {
					dst, err = encode(dst, bare)
				}
			}
		}
		return dst, err
	}
}
