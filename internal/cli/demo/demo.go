// Package demo shows reel at work, with no set-up: it runs real pipelines on
// SQLite and an in-process broker, and checks what it claims.
//
// It uses only what any program could: the root package, the connectors and series.
package demo

import (
	"context"
	"fmt"
	"io"
)

// An act is one part of the story. It starts from what the last one left.
type act struct {
	title string
	play  func(context.Context, *stage) error
}

var acts = []act{
	{"A table streams to a topic, and on into another table", stream},
	{"A bug spoils some steps", spoil},
	{"The ledger finds them, and a rewind takes them back", rewind},
	{"The bug comes back, and a redo mends just its steps", redo},
	{"A live feed and its history meet in one time series", handOver},
}

// Run tells the story on out. It fails if a count or a sum is wrong.
func Run(ctx context.Context, out io.Writer) error {
	return perform(ctx, out, acts)
}

func perform(ctx context.Context, out io.Writer, acts []act) error {
	s := &stage{out: out}
	defer s.close()
	if err := s.open(ctx); err != nil {
		return fmt.Errorf("set up the demo: %w", err)
	}
	fmt.Fprintln(out, "A shop's orders, on SQLite and a throwaway Kafka broker. Lines with $ show the same as a command.")
	for i, a := range acts {
		fmt.Fprintf(out, "\n%d. %s\n", i+1, a.title)
		if err := a.play(ctx, s); err != nil {
			return fmt.Errorf("part %d of the demo: %w", i+1, err)
		}
	}
	fmt.Fprintln(out, "\nTo start on your own data: reel init SOURCE SINK")
	return nil
}
