//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var csvStore = store{name: "csv", title: "CSV", load: loadFile("csv", writeCSV), readBare: readFile(readCSV)}

var jsonLinesStore = store{name: "jsonl", title: "JSON Lines", load: loadFile("jsonl", writeJSONLines), readBare: readFile(format(asJSON).each)}

func loadFile(syntax string, write func(io.Writer, iter.Seq[event]) error) func(context.Context, *workload, iter.Seq[event]) (settings, []string, error) {
	return func(_ context.Context, w *workload, events iter.Seq[event]) (settings, []string, error) {
		path := w.newPath() + "." + syntax
		file, err := os.Create(path)
		if err != nil {
			return nil, nil, err
		}
		out := bufio.NewWriter(file)
		return settings{"url": "file:" + path}, []string{path}, errors.Join(write(out, events), out.Flush(), file.Close())
	}
}

func readFile(read func(io.Reader, func(event)) error) func(context.Context, []string, func(event)) error {
	return func(_ context.Context, args []string, visit func(event)) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		return read(file, visit)
	}
}

func writeJSONLines(out io.Writer, events iter.Seq[event]) error {
	lines := jsontext.NewEncoder(out)
	for e := range events {
		if err := json.MarshalEncode(lines, e); err != nil {
			return err
		}
	}
	return nil
}

// writeCSV writes ok as 0 or 1, since a cell's true is text to reel.
func writeCSV(out io.Writer, events iter.Seq[event]) error {
	rows := csv.NewWriter(out)
	_ = rows.Write([]string{"id", "at", "user_id", "kind", "amount", "ratio", "ok", "note"}) // Error reports it
	for e := range events {
		ok := "0"
		if e.OK {
			ok = "1"
		}
		_ = rows.Write([]string{strconv.FormatInt(e.ID, 10), e.At.Format(time.RFC3339Nano), strconv.FormatInt(e.UserID, 10), e.Kind,
			strconv.FormatFloat(e.Amount, 'f', 2, 64), strconv.FormatFloat(e.Ratio, 'f', -1, 64), ok, e.Note})
	}
	rows.Flush()
	return rows.Error()
}

func readCSV(in io.Reader, visit func(event)) error {
	rows := csv.NewReader(bufio.NewReaderSize(in, 64<<10))
	rows.ReuseRecord = true
	if _, err := rows.Read(); err != nil {
		return err
	}
	for {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		e, err := fromFields(cells, time.RFC3339Nano)
		if err != nil {
			return err
		}
		visit(e)
	}
}
