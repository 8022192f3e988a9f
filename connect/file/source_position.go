package file

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/input"
)

// A position is a place in a file. The zero position is its start.
type position struct {
	input.Place
	// header is the line of a CSV's header. It is kept so that neither later rows
	// nor a later release can find another.
	header int64
	// types are those of a CSV's columns, which are kept for the same reason. A position that
	// no row was read up to has none, and neither has one of the first release.
	types input.Types
}

// spell is a stored format.
func (p position) spell() reel.Position {
	text := fmt.Sprintf(`{"line":%d,"column":%d,"crc":"%08x"`, p.Line, p.Column, p.Sum)
	if p.header > 0 {
		text += fmt.Sprintf(`,"header":%d`, p.header)
	}
	if p.types != "" {
		text += fmt.Sprintf(`,"types":%q`, p.types)
	}
	return reel.Position(text + "}")
}

func readPosition(text reel.Position) (position, error) {
	if text == "" {
		return position{}, nil
	}
	var stored struct {
		Line, Header int64
		Column       int
		CRC          string
		Types        input.Types
	}
	_ = json.Unmarshal([]byte(text), &stored) // whatever fails is spelled differently below
	sum, _ := strconv.ParseUint(stored.CRC, 16, 32)
	p := position{input.Place{Line: stored.Line, Column: stored.Column, Sum: uint32(sum)}, stored.Header, stored.Types}
	if p.spell() != text || p.Line < 0 || p.Column < 0 {
		return p, reel.Permanentf("%s is no position in a file: choose one with `reel rewind`", text)
	}
	return p, nil
}

func readRange(r reel.Range) (from, until position, err error) {
	if from, err = readPosition(r.From); err == nil {
		until, err = readPosition(r.Until)
	}
	return from, until, err
}
