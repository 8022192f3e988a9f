package seriescmd

import (
	"fmt"
	"io"
	"sync"

	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/format/csvout"
	"github.com/reel/reel/internal/format/recordform"
)

// A lineFormat appends a record as a line, or nothing if it fails.
type lineFormat func(dst []byte, r *reel.Record) ([]byte, error)

func chosenLineFormat(flags *pflag.FlagSet) (lineFormat, error) {
	switch name := flags.Lookup("format").Value.String(); name {
	case "jsonl":
		return func(dst []byte, r *reel.Record) ([]byte, error) { return recordform.Append(dst, r), nil }, nil
	case "value":
		return func(dst []byte, r *reel.Record) ([]byte, error) { return recordform.AppendValueOrChange(dst, r), nil }, nil
	case "csv":
		return csvLines(), nil
	default:
		return nil, console.Usagef("--format is %q, but must be jsonl, value or csv", name)
	}
}

// csvLines takes its columns from the first record.
func csvLines() lineFormat {
	var table csvout.Table
	headed := false
	return func(dst []byte, r *reel.Record) (_ []byte, err error) {
		if !headed {
			if err = table.Widen(r.Value); err == nil {
				dst, headed = table.AppendHeader(dst), true
			}
		}
		if err == nil {
			dst, err = table.AppendRow(dst, r.Value)
		}
		if err != nil {
			err = fmt.Errorf("partition %s, offset %d: %w; --format jsonl prints any record", r.Partition, r.Offset, err)
		}
		return dst, err
	}
}

// A printer formats and writes records on a goroutine of its own, since that
// takes as long as fetching them. It writes only whole lines.
type printer struct {
	filling    *reel.Batch
	full, free chan *reel.Batch
	unprinted  sync.WaitGroup // batches
	err        error          // the first; nothing is printed after it
}

var printLimits = reel.Limits{Records: 2048, Bytes: 256 << 10}

// startPrinter calls failed when printing has failed. Then close tells why.
func startPrinter(out io.Writer, format lineFormat, failed func()) *printer {
	const batches = 8 // enough to print on through a fetch
	p := &printer{full: make(chan *reel.Batch, batches), free: make(chan *reel.Batch, batches)}
	for range batches {
		p.free <- new(reel.Batch)
	}
	p.refill()
	go func() {
		var lines []byte
		for b := range p.full {
			if p.err == nil {
				if lines, p.err = printLines(out, format, lines[:0], b.Records); p.err != nil {
					failed()
				}
			}
			p.free <- b
			p.unprinted.Done()
		}
	}()
	return p
}

// printLines prints the records, up to the first that has no line.
func printLines(out io.Writer, format lineFormat, lines []byte, records []reel.Record) (_ []byte, err error) {
	for i := 0; i < len(records) && err == nil; i++ {
		lines, err = format(lines, &records[i])
	}
	if _, err := out.Write(lines); err != nil {
		return lines, fmt.Errorf("cannot write the output: %w", err)
	}
	return lines, err
}

func (p *printer) refill() {
	p.filling = <-p.free
	p.filling.Reset(printLimits)
}

func (p *printer) add(r reel.Record) {
	if p.filling.Add(r); p.filling.Full() {
		p.send()
	}
}

// send has the records so far printed, and drain also waits for that.
func (p *printer) send() {
	if len(p.filling.Records) > 0 {
		p.unprinted.Add(1)
		p.full <- p.filling
		p.refill()
	}
}

func (p *printer) drain() {
	p.send()
	p.unprinted.Wait()
}

func (p *printer) close() error {
	p.drain()
	close(p.full)
	return p.err
}
