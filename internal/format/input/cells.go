package input

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/reel/reel/internal/limit"
)

// cells splits one CSV row. Unlike encoding/csv it allocates nothing, and takes
// the quote in 5" and the spaces in a, "b" without letting an open quote pass.
type cells struct {
	delimiter byte
	text      []byte // holds the cells, without their quotes
	start     int    // of the cell that is being added
	// bounds has one entry for all the cells past the limit, which only matter if they are not blank.
	bounds []cellBound
	read   int // bytes of the row's lines, with one for each line end
	// open is set if the last line ended within quotes.
	open bool
	// fault is set once text has followed a closing quote, and sound is how many cells
	// came before that. The row goes on, so that no line of it passes for a row.
	fault error
	sound int
}

type cellBound struct {
	start, end int
	quoted     bool
}

var errAfterQuote = errors.New(`text follows a cell's closing quote: write a quote within quotes twice, as in "5"" disk"`)

var errWideRow = fmt.Errorf("the row has more than the limit of %d columns: remove some, or check its line ends", limit.Fields)

func (c *cells) reset() {
	c.text, c.bounds, c.start, c.read, c.open, c.fault = c.text[:0], c.bounds[:0], 0, 0, false, nil
}

func (c *cells) count() int { return len(c.bounds) }

func (c *cells) cell(i int) []byte { return c.text[c.bounds[i].start:c.bounds[i].end] }

// filled returns how many cells there are, without the blank ones at the end.
func (c *cells) filled() int {
	n := c.count()
	for n > 0 && len(trim(c.cell(n-1))) == 0 {
		n--
	}
	return n
}

// add takes the row's next line.
func (c *cells) add(line []byte) {
	c.read += len(line) + 1
	if !c.open && len(line) < limit.Fields && bytes.IndexByte(line, '"') < 0 {
		c.addPlain(line)
		return
	}
	for more := true; more; {
		if start := skipSpaces(line); !c.open && len(start) > 0 && start[0] == '"' {
			c.open, line = true, start[1:]
		}
		quoted := c.open
		if quoted {
			if line = c.addQuoted(line); c.open {
				return
			}
		}
		var plain []byte
		if plain, line, more = bytes.Cut(line, []byte{c.delimiter}); !quoted {
			c.text = append(c.text, plain...)
		} else if len(bytes.TrimSpace(plain)) > 0 && c.fault == nil {
			c.fault, c.sound = errAfterQuote, c.count()
		}
		c.bounds = append(c.bounds[:min(len(c.bounds), limit.Fields)], cellBound{c.start, len(c.text), quoted})
		if len(c.bounds) <= limit.Fields {
			c.start = len(c.text)
		}
	}
}

// addPlain is the quick way for a whole row that has no quote and cannot be too wide.
func (c *cells) addPlain(line []byte) {
	c.text = append(c.text, line...)
	// Most cells are too short to be worth a call, so this looks at eight bytes at a time.
	const lows = 0x7f7f7f7f7f7f7f7f
	bounds, start, at, marks := c.bounds, 0, 0, uint64(c.delimiter)*0x0101010101010101
	for ; at+8 <= len(line); at += 8 {
		w := binary.LittleEndian.Uint64(line[at:]) ^ marks
		for zeros := ^(w&lows + lows | w | lows); zeros != 0; zeros &= zeros - 1 {
			end := at + bits.TrailingZeros64(zeros)/8
			bounds, start = append(bounds, cellBound{start: start, end: end}), end+1
		}
	}
	for ; at < len(line); at++ {
		if line[at] == c.delimiter {
			bounds, start = append(bounds, cellBound{start: start, end: at}), at+1
		}
	}
	c.bounds = append(bounds, cellBound{start: start, end: len(line)})
}

// addQuoted returns what follows the closing quote, if the line has it.
func (c *cells) addQuoted(line []byte) []byte {
	for {
		text, rest, found := bytes.Cut(line, []byte{'"'})
		c.text = append(c.text, text...)
		switch {
		case !found:
			c.text = append(c.text, '\n')
			return nil
		case len(rest) == 0 || rest[0] != '"':
			c.open = false
			return rest
		}
		c.text, line = append(c.text, '"'), rest[1:]
	}
}

func skipSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}
