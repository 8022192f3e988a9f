package jsonrow

import (
	"bytes"
	"hash/maphash"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Comparer tells JSON values apart by what they mean. White space, escapes, the
// order of an object's fields and the spelling of a number make no difference, while
// each of a number's digits does. The zero Comparer is ready.
type Comparer struct {
	decoder jsontext.Decoder
	input   bytes.Reader
	text    []byte
}

var seed = maphash.MakeSeed()

// Equal reports whether a and b are the same value.
func (c *Comparer) Equal(a, b *Value) bool {
	switch {
	case a.Kind != b.Kind:
		return false
	case bytes.Equal(a.Text, b.Text):
		return true
	case a.Kind == Number:
		return c.number(a.Raw) == c.number(b.Raw)
	}
	return a.Kind != String && c.Digest(a.Raw) == c.Digest(b.Raw)
}

// Digest returns a hash that equal values share, within this process. Data that is
// not JSON equals only itself.
func (c *Comparer) Digest(data []byte) uint64 {
	if !Valid(data) {
		return join(0, maphash.Bytes(seed, data))
	}
	c.input.Reset(data)
	c.decoder.Reset(&c.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return c.next()
}

// next reads a value. The input is valid, so the decoder does not fail.
func (c *Comparer) next() (sum uint64) {
	kind := c.decoder.PeekKind()
	if kind == '{' || kind == '[' {
		_, _ = c.decoder.ReadToken()
		for k := c.decoder.PeekKind(); k != '}' && k != ']' && k != 0; k = c.decoder.PeekKind() {
			if first := c.next(); kind == '{' {
				sum += join(first, c.next())
			} else {
				sum = join(sum, first)
			}
		}
		_, _ = c.decoder.ReadToken()
	} else if raw, _ := c.decoder.ReadValue(); kind == '0' {
		sum = c.number(raw)
	} else if kind == '"' {
		c.text, _ = jsontext.AppendUnquote(c.text[:0], raw)
		sum = maphash.Bytes(seed, c.text)
	}
	return join(uint64(kind), sum)
}

// number hashes the sign, the significant digits and the power of ten.
func (c *Comparer) number(raw []byte) uint64 {
	digits, negative := bytes.CutPrefix(raw, []byte("-"))
	var power int64
	if e := bytes.IndexAny(digits, "eE"); e >= 0 {
		var err error
		if power, err = strconv.ParseInt(string(digits[e+1:]), 10, 32); err != nil {
			return maphash.Bytes(seed, raw)
		}
		digits = digits[:e]
	}
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	c.text = append(append(c.text[:0], whole...), fraction...)
	digits = bytes.TrimRight(c.text, "0")
	if len(digits) == 0 {
		return 0
	}
	power = 2 * (power + int64(len(whole)-len(digits)))
	if negative {
		power++
	}
	return join(uint64(power), maphash.Bytes(seed, bytes.TrimLeft(digits, "0")))
}

func join(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }
