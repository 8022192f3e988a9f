package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reel/reel/internal/limit"
)

const (
	readSize = 64 << 10

	gzipMagic     = "\x1f\x8b"
	byteOrderMark = "\ufeff"
)

var errLongRow = fmt.Errorf("the row is longer than the limit of %s", limit.Size(limit.Record))

// lines cuts an input at each LF, CRLF or CR.
type lines struct {
	source  io.Reader
	options Options
	text    *bufio.Reader
	unread  []byte // the rest of what text last had buffered
	// at is the end of the last line, and filled that of the last one that is not blank.
	at, filled Place
	// expected is a place that the input must have, at the end of a line unless that mayGrow.
	expected Place
	mayGrow  bool
	// unsummed is for a pass that needs no places, only the numbers of lines.
	unsummed bool
	// afterCR is set if the last line ended in CR. Whether LF follows is found out
	// with the next line, so that this one need not wait for it.
	afterCR bool
	joined  []byte // a line that came in several reads
}

func (l *lines) open() error {
	decoder, err := decoderOf(l.options.Encoding)
	if err != nil {
		return err
	}
	raw := bufio.NewReaderSize(l.source, readSize)
	var plain io.Reader = raw
	magic, err := raw.Peek(len(gzipMagic))
	if string(magic) == gzipMagic {
		plain = &members{raw: raw}
	} else if errors.Is(err, io.EOF) {
		plain, err = bytes.NewReader(magic), nil
	}
	if err == nil {
		l.text = bufio.NewReaderSize(transform.NewReader(&halting{from: plain}, unicode.BOMOverride(decoder)), readSize)
	}
	return err
}

// halting makes every other read an empty one. Left with half a character, a
// transform.Reader reads once more before it hands on the text that it has.
type halting struct {
	from io.Reader
	halt bool
}

func (h *halting) Read(p []byte) (int, error) {
	if h.halt = !h.halt; h.halt {
		return 0, nil
	}
	return h.from.Read(p)
}

// members reads gzip data one member at a time. Left to itself, package gzip
// holds back the end of each until it has seen whether another follows.
type members struct {
	raw    *bufio.Reader
	member gzip.Reader
	inside bool
}

func (m *members) Read(p []byte) (int, error) {
	if !m.inside {
		if err := m.member.Reset(m.raw); err != nil {
			return 0, err
		}
		m.member.Multistream(false)
	}
	n, err := m.member.Read(p)
	if m.inside = !errors.Is(err, io.EOF); !m.inside {
		err = nil
	}
	return n, err
}

// next returns a line without its end. If it is not text, it comes with an error.
func (l *lines) next() ([]byte, error) {
	line, err := l.pass()
	switch {
	case err != nil:
		return nil, err
	case !utf8.Valid(line):
		return line, l.notText("windows-1252")
	case bytes.IndexByte(line, 0) >= 0:
		return line, fmt.Errorf("with its NUL byte, %w", l.notText("utf-16le"))
	}
	return withoutMark(line), nil
}

// withoutMark is for files that were joined, which have a byte-order mark each.
func withoutMark(line []byte) []byte {
	if len(line) >= len(byteOrderMark) && string(line[:len(byteOrderMark)]) == byteOrderMark {
		return line[len(byteOrderMark):]
	}
	return line
}

func (l *lines) notText(likely string) error {
	return fmt.Errorf(`this is not UTF-8 text: save the file as UTF-8 (in a spreadsheet, as "CSV UTF-8"), or name its encoding, as in %s`,
		l.options.setting("encoding", likely))
}

// pass moves past a line, whatever it holds. One that an error cut short is never returned.
func (l *lines) pass() ([]byte, error) {
	line, err := l.cut()
	switch {
	case err == nil && l.at.Line+1 != l.expected.Line:
	case err == nil && l.startsAs(line, l.expected) && (l.mayGrow || len(line) == l.expected.Column):
	case err == nil, errors.Is(err, io.EOF) && l.at.Line < l.expected.Line:
		return nil, ErrOtherText
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the gzip data breaks off here: copy or compress the file again")
	default:
		return nil, err
	}
	if l.unsummed {
		l.at.Line++
	} else if l.at = l.at.after(line); len(trim(line)) > 0 {
		l.filled = l.at
	}
	return line, nil
}

// startsAs reports whether p lies in the line after the last, given its text.
func (l *lines) startsAs(line []byte, p Place) bool {
	return len(line) >= p.Column && l.at.after(line[:p.Column]) == p
}

func (l *lines) cut() ([]byte, error) {
	if l.text == nil {
		if err := l.open(); err != nil {
			return nil, err
		}
	}
	for l.joined = l.joined[:0]; len(l.joined) <= limit.Record; {
		if len(l.unread) == 0 {
			if _, err := l.text.Peek(1); errors.Is(err, io.EOF) && len(l.joined) > 0 {
				l.text.Reset(bytes.NewReader(nil)) // a terminal would wait for a second end
				return l.joined, nil
			} else if err != nil {
				return nil, err
			}
			// Neither Peek nor Discard can fail within what is buffered.
			l.unread, _ = l.text.Peek(l.text.Buffered())
			_, _ = l.text.Discard(len(l.unread))
		}
		data := l.unread
		end := lineEnd(data)
		l.unread = data[min(end+1, len(data)):]
		endsCRLF := l.afterCR && data[0] == '\n'
		l.afterCR = end < len(data) && data[end] == '\r'
		if endsCRLF {
			continue
		}
		if end < len(data) && len(l.joined) == 0 {
			return data[:end], nil
		}
		if l.joined = append(l.joined, data[:end]...); end < len(data) && len(l.joined) <= limit.Record {
			return l.joined, nil
		}
	}
	return nil, fmt.Errorf("%w: shorten it, or check that the file has line ends", errLongRow)
}

// lineEnd returns the index of the first CR or LF, or else len(data).
func lineEnd(data []byte) int {
	for _, end := range []byte{'\n', '\r'} {
		if i := bytes.IndexByte(data, end); i >= 0 {
			data = data[:i]
		}
	}
	return len(data)
}
