package file

import (
	"bytes"
	"io"

	"github.com/reel/reel/internal/format/input"
)

// A pump parses the input on a goroutine of its own, since nothing portable
// interrupts a read. After Close, the goroutine ends when its read does.
type pump struct {
	from    io.Reader
	parcels chan parcel
	closed  chan struct{}
	filling parcel
	size    int
}

type parcel struct {
	entries []entry
	end     error
}

const parcelSize = 256 << 10

func (p *pump) run(r recipe, warn func(string)) {
	r.input.Warn = func(line int64, doubt string) { warn(atLine(line, doubt)) }
	o, whole, err := input.SurveyStream(p.from, r.input)
	p.from = whole
	for entries := r.newEntries(p, o); err == nil; {
		var e *entry
		if e, err = entries.next(input.Place{}, false); err != nil {
			break
		}
		e.record.Key, e.record.Value = bytes.Clone(e.record.Key), bytes.Clone(e.record.Value)
		p.filling.entries, p.size = append(p.filling.entries, *e), p.size+len(e.record.Value)
		if p.size >= parcelSize {
			err = p.send()
		}
	}
	p.filling.end = err
	_ = p.send() // nobody is left to hear of it
}

// Read hands on the rows so far before it waits for more.
func (p *pump) Read(data []byte) (int, error) {
	if len(p.filling.entries) > 0 {
		if err := p.send(); err != nil {
			return 0, err
		}
	}
	return p.from.Read(data)
}

func (p *pump) send() error {
	select {
	case p.parcels <- p.filling:
		p.filling, p.size = parcel{}, 0
		return nil
	case <-p.closed:
		return io.ErrClosedPipe
	}
}
