package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/file"
	"github.com/reel/reel/connect/kafka"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/sqlsource"
	"github.com/reel/reel/series"
)

// A route is a pipeline of the fixtures. It reads NAME_in and writes NAME_out.
// Old fixtures hold them by name, so a route's ends never change.
type route struct {
	name string
	// query is nil if the source is a topic.
	query *sqlsource.Options
	sink  sinkKind
	// crash is how the fixture's last worker died.
	crash crash
}

type sinkKind int

const (
	toTable sinkKind = iota
	toFolder
	toTopic
)

var routes = []route{
	{"by_time", &sqlsource.Options{Table: "by_time_in", Cursor: []string{"placed"}, Lag: new(time.Duration)}, toTable, afterWrite},
	{"by_key", &sqlsource.Options{Table: "by_key_in", Time: "placed", Lag: new(time.Duration)}, toTopic, afterWrite},
	{"by_query", &sqlsource.Options{Query: "SELECT id, 0 - id AS countdown FROM by_query_in", Cursor: []string{"countdown"},
		Descending: true, Lag: new(time.Duration)}, toTable, beforeUndo},
	{"unwritten", nil, toTopic, beforeWrite},
	{"staged", nil, toFolder, beforeRename},
	{"redone", nil, toFolder, inRedo},
	{"shared", nil, toTable, twoWorkers},
}

// mirroredRoute also keeps its offsets in kfk_offset, where the ledger is MySQL's.
const mirroredRoute = "staged"

// Records are numbered from 1, and the transform rejects this one.
const rejectedID = 7

func idOf(value []byte) (int, error) {
	var row struct{ ID float64 } // a created column may be a decimal
	err := json.Unmarshal(value, &row)
	return int(row.ID), err
}

func rejectOne(_ context.Context, in, out *reel.Batch) (rejects error) {
	for i, r := range in.Records {
		id, err := idOf(r.Value)
		if err != nil {
			return reel.Permanent(err)
		}
		if r.Value = fmt.Appendf(nil, `{"id":%d}`, id); id == rejectedID {
			rejects = reel.Rejects{{Index: i, Field: "id", Cause: errors.New("unlucky – kept aside")}}
		} else {
			out.Add(r)
		}
	}
	return rejects
}

var quiet = slog.New(slog.DiscardHandler)

func newWorker(name string, ledger *reel.Ledger) *reel.Pipeline {
	return &reel.Pipeline{Name: name, Ledger: ledger, Logger: quiet,
		Limits: reel.Limits{Records: 2}, UntilEmpty: true, Takeover: true, KeepRejects: true}
}

// pipeline returns a new worker for the route.
func (w *world) pipeline(r route, ledger *reel.Ledger) *reel.Pipeline {
	p := newWorker(r.name, ledger)
	p.Transform = reel.TransformFunc(rejectOne)
	if r.name == mirroredRoute && strings.HasPrefix(w.url, "mysql:") {
		p.KfkOffsetGroup = "billing"
	}
	var err error
	if r.query != nil {
		p.Source, err = w.newSource(w.pool, *r.query)
	} else {
		p.Source, err = kafka.NewSource(w.topic(r.name+"_in"), kafka.SourceOptions{Start: kafka.StartEarliest()})
	}
	must(w.t, err)
	switch out := r.name + "_out"; r.sink {
	case toTable:
		p.Sink, err = w.newSink(w.pool, sqlsink.Options{Table: out})
	case toFolder:
		p.Sink, err = file.NewSink(filepath.Join(w.dir, out), file.SinkOptions{})
	case toTopic:
		p.Sink, err = kafka.NewSink(w.topic(out), kafka.SinkOptions{})
	}
	must(w.t, err)
	w.closeLater(p)
	return p
}

func (w *world) closeLater(p *reel.Pipeline) {
	for _, end := range []any{p.Source, p.Sink} {
		if closer, ok := end.(io.Closer); ok {
			w.t.Cleanup(func() { closer.Close() })
		}
	}
}

func (w *world) topic(name string) kafka.Connection {
	return kafka.Connection{URL: w.broker + "/" + name}
}

func (w *world) ledger() *reel.Ledger {
	ledger, err := reel.OpenLedger(w.t.Context(), w.pool)
	must(w.t, err)
	return ledger
}

// timeOf is the time of a record, with a part finer than Kafka's in every other one.
func timeOf(id int) time.Time { return time.Date(2020, 3, 1, 12, id, 0, id%2*1234567, time.UTC) }

// feed adds records to a route's source.
func (w *world) feed(r route, first, last int) {
	client := w.client()
	defer client.Close()
	for id := first; id <= last; id++ {
		if r.query != nil {
			w.exec("INSERT INTO %s_in VALUES (%d, '%s')", r.name, id, timeOf(id).Format(time.DateTime))
			continue
		}
		must(w.t, client.ProduceSync(w.t.Context(), &kgo.Record{Topic: r.name + "_in", Partition: int32(id % 2),
			Key: []byte(strconv.Itoa(id)), Value: fmt.Appendf(nil, `{"id":%d}`, id)}).FirstErr())
	}
}

// expect fails unless the route's sink holds each record up to last once.
func (w *world) expect(r route, when string, last int) {
	w.t.Helper()
	var got, want []int
	for _, value := range w.output(r) {
		id, err := idOf([]byte(value))
		must(w.t, err)
		got = append(got, id)
	}
	for id := 1; id <= last; id++ {
		if id != rejectedID {
			want = append(want, id)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.t.Fatalf("%s, %s_out holds %v, want %v", when, r.name, got, want)
	}
}

func (w *world) output(r route) (values []string) {
	switch out := r.name + "_out"; r.sink {
	case toTable:
		for _, id := range w.column("SELECT id FROM %s", out) {
			values = append(values, `{"id":`+id+`}`)
		}
	case toFolder:
		values = w.lines(out)
	case toTopic:
		for _, record := range w.read(out) {
			values = append(values, string(record.Value))
		}
	}
	return values
}

// lines returns the values in a folder's files.
func (w *world) lines(folder string) (values []string) {
	files, err := filepath.Glob(filepath.Join(w.dir, folder, "*.jsonl"))
	must(w.t, err)
	for _, name := range files {
		text, err := os.ReadFile(name)
		must(w.t, err)
		values = append(values, strings.Fields(string(text))...)
	}
	return values
}

func (w *world) series(name string) *series.Topic {
	topic, err := series.Open(series.Connection(w.topic(name)))
	must(w.t, err)
	w.t.Cleanup(func() { topic.Close() })
	return topic
}

// read returns a topic's committed records, without their places.
func (w *world) read(topic string) (records []reel.Record) {
	for r, err := range w.series(topic).Read(w.t.Context(), series.Query{Logger: quiet}) {
		must(w.t, err)
		kept := reel.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Time: r.Time}
		for _, h := range r.Headers {
			kept.Headers = append(kept.Headers, reel.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
		}
		records = append(records, kept)
	}
	return records
}
