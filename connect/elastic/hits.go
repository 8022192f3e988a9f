package elastic

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// A hit is one document of a reply. Its memory is reused.
type hit struct {
	values             []value
	index, id, routing []byte
	source             jsontext.Value
}

func (h *hit) place() *place {
	p := &place{values: append([]value(nil), h.values...), name: []string{string(h.index), string(h.id)}}
	if len(h.routing) > 0 {
		p.name = append(p.name, string(h.routing))
	}
	return p
}

func (h *hit) String() string { return fmt.Sprintf("document %q of index %s", h.id, h.index) }

// asIndexed lets through whatever the server has, for a sink to judge.
var asIndexed = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A hitReader takes a search's reply apart as it arrives, so that a page is never held whole.
type hitReader struct {
	fields  []field
	decoder *jsontext.Decoder
	room    io.LimitedReader
	text    []byte
}

// read calls next at each hit, which must call readHit or return false to pass it by.
// It fails if the reply was partial, whatever it has given by then.
func (r *hitReader) read(in io.Reader, next func() (bool, error)) error {
	r.room = io.LimitedReader{R: in, N: limit.Piece}
	r.decoder = jsontext.NewDecoder(&r.room, asIndexed)
	var covered coverage
	err := r.members(func(name []byte) error {
		switch string(name) {
		case "timed_out":
			return json.UnmarshalDecode(r.decoder, &covered.TimedOut)
		case "_shards":
			return json.UnmarshalDecode(r.decoder, &covered.Shards)
		case "_clusters":
			return json.UnmarshalDecode(r.decoder, &covered.Clusters)
		case "hits":
			return r.members(func(name []byte) error {
				if string(name) != "hits" {
					return r.decoder.SkipValue()
				}
				return r.within('[', ']', func() error {
					r.room.N = limit.Piece
					if taken, err := next(); taken || err != nil {
						return err
					}
					return r.decoder.SkipValue()
				})
			})
		}
		return r.decoder.SkipValue()
	})
	switch {
	case r.room.N == 0:
		return reel.Permanentf("a document is larger than %s: leave it out with filter", limit.Size(limit.Piece))
	case err != nil:
		return unreadable(err)
	}
	_, _ = io.Copy(io.Discard, &r.room) // so that the connection is kept
	return covered.check()
}

// within calls each until an object or array has been read.
func (r *hitReader) within(open, end jsontext.Kind, each func() error) error {
	if token, err := r.decoder.ReadToken(); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	} else if token.Kind() != open {
		return reel.Permanentf("the reply is not that of a search: check the URL")
	}
	for r.decoder.PeekKind() != end {
		if err := each(); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *hitReader) members(each func(name []byte) error) error {
	return r.within('{', '}', func() error {
		name, err := r.decoder.ReadValue()
		if err != nil {
			return err
		}
		return each(name[1 : len(name)-1])
	})
}

func (r *hitReader) readHit(h *hit) error {
	*h = hit{h.values[:0], h.index[:0], h.id[:0], h.routing[:0], h.source[:0]}
	err := r.members(func(name []byte) (err error) {
		switch string(name) {
		case "_index":
			h.index, err = r.appendText(h.index)
		case "_id":
			h.id, err = r.appendText(h.id)
		case "_routing":
			h.routing, err = r.appendText(h.routing)
		case "_source":
			var source jsontext.Value
			source, err = r.decoder.ReadValue()
			h.source = append(h.source, source...)
		case "sort":
			err = r.within('[', ']', func() error { return r.readSortValue(h) })
		default:
			err = r.decoder.SkipValue()
		}
		return err
	})
	if err == nil && len(h.values) != len(r.fields) {
		return reel.Permanentf("%v came with %d sort values, not %d", h, len(h.values), len(r.fields))
	}
	return err
}

func (r *hitReader) readSortValue(h *hit) (err error) {
	if r.text, err = r.appendText(r.text[:0]); err != nil {
		return err
	}
	f := r.fields[min(len(h.values), len(r.fields)-1)]
	v, err := f.parse(r.text)
	if err != nil {
		// Not permanent: the next claim looks at the mappings, and names the cause.
		return reel.Unknown(fmt.Errorf("%v sorts by %.60q, which is no %s", h, r.text, f.kind))
	}
	h.values = append(h.values, v)
	return nil
}

// appendText appends the next value: a string's text, or any other as it stands.
func (r *hitReader) appendText(to []byte) ([]byte, error) {
	raw, err := r.decoder.ReadValue()
	if err != nil || raw.Kind() != '"' {
		return append(to, raw...), err
	}
	return jsontext.AppendUnquote(to, raw)
}
