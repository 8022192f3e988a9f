package demo

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/kafka"
	"github.com/reel/reel/connect/sqlite"
)

// A stage holds what the acts share.
type stage struct {
	out             io.Writer
	dir             string // holds its files
	broker          string // its URL
	shop, warehouse *sql.DB
	ledger          *reel.Ledger
	// publish moves the shop's orders to a topic, and load from there to the warehouse.
	publish, load *reel.Pipeline
	placed        int // orders so far
	cleanups      []func() error
}

func (s *stage) open(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "reel-demo-")
	if err != nil {
		return err
	}
	s.dir = dir
	s.atEnd(func() error { return os.RemoveAll(dir) })
	var ledger *sql.DB
	for name, db := range map[string]**sql.DB{"shop.db": &s.shop, "warehouse.db": &s.warehouse, "reel.db": &ledger} {
		if *db, err = sqlite.Open("sqlite:" + filepath.Join(dir, name)); err != nil {
			return err
		}
		s.atEnd((*db).Close)
	}
	if s.ledger, err = reel.OpenLedger(ctx, ledger); err != nil {
		return err
	}
	if _, err := s.shop.ExecContext(ctx, createOrders); err != nil {
		return err
	}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return err
	}
	s.atEnd(func() error { broker.Close(); return nil })
	s.broker = "kafka://" + broker.ListenAddrs()[0]
	return s.connect(kafka.Connection{URL: s.broker + "/orders"})
}

func (s *stage) connect(topic kafka.Connection) error {
	fromShop, err := sqlite.NewSource(s.shop, sqlite.SourceOptions{Table: "orders"})
	if err != nil {
		return err
	}
	toTopic, err := kafka.NewSink(topic, kafka.SinkOptions{Partitions: 1, Replicas: 1})
	if err != nil {
		return err
	}
	s.atEnd(toTopic.Close)
	fromTopic, err := kafka.NewSource(topic, kafka.SourceOptions{})
	if err != nil {
		return err
	}
	s.atEnd(fromTopic.Close)
	toWarehouse, err := sqlite.NewSink(s.warehouse, sqlite.SinkOptions{Table: "orders"})
	if err != nil {
		return err
	}
	s.publish, s.load = s.pipeline("publish", fromShop, toTopic), s.pipeline("load", fromTopic, toWarehouse)
	return nil
}

func (s *stage) pipeline(name string, source reel.Source, sink reel.Sink) *reel.Pipeline {
	return &reel.Pipeline{
		Name: name, Ledger: s.ledger, Source: source, Sink: sink,
		Limits: reel.Limits{Records: 3000}, UntilEmpty: true, Logger: slog.New(slog.DiscardHandler),
	}
}

func (s *stage) atEnd(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		_ = cleanup() // all of it is thrown away
	}
}

func (s *stage) say(format string, args ...any) { fmt.Fprintf(s.out, "   "+format+"\n", args...) }

// command shows the command that does what the demo does next.
func (s *stage) command(format string, args ...any) { s.say("$ reel "+format, args...) }

// drain runs a pipeline until its source is empty, and says what it moved.
func (s *stage) drain(ctx context.Context, p *reel.Pipeline) error {
	s.command("run %s.yaml --until-empty", p.Name)
	var steps, written int64
	p.OnStep = func(step reel.Step) { steps, written = steps+1, written+step.Written }
	if err := p.Run(ctx); err != nil {
		return err
	}
	s.say("  %s records in %s", number(written), english.Plural(int(steps), "step", ""))
	return nil
}
