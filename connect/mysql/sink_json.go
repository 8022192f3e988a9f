package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
)

// A documentConverter converts for MySQL's JSON type, which keeps a number as a
// 64-bit integer or else, with no warning, as the nearest float. Of two fields
// with one name it keeps one.
type documentConverter struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

func (d *documentConverter) convert(dst []byte, v *jsonrow.Value) (_ []byte, rounding error) {
	d.input = *bytes.NewBuffer(v.Raw)
	d.decoder.Reset(&d.input)
	for {
		var number jsontext.Value
		var err error
		if d.decoder.PeekKind() == '0' {
			number, err = d.decoder.ReadValue()
		} else {
			_, err = d.decoder.ReadToken()
		}
		switch {
		case errors.Is(err, io.EOF):
			return append(dst, v.Raw...), rounding
		case err != nil:
			return nil, schema.ErrRepeatedName // the only flaw that a record's parser lets by
		case number != nil && rounding == nil && !keptInDocument(number):
			rounding = schema.Rounding(fmt.Sprintf("the number %.40s fits neither 64 bits nor a float", []byte(number)))
		}
	}
}

func keptInDocument(number []byte) bool {
	if schema.FitsInt64(number) || schema.SpellsFloat(number) {
		return true
	}
	_, err := strconv.ParseUint(string(number), 10, 64)
	return err == nil
}
