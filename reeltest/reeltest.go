// Package reeltest checks that a connector keeps the contracts of [reel.Source]
// and [reel.Sink], on which a pipeline's guarantees rest.
//
// A connector's tests call [Source] or [Sink] with a function that sets up an
// empty store. The suite calls the connector directly, with no ledger, and finds
// the optional interfaces by itself. It closes each instance that has a Close
// method.
package reeltest

import (
	"context"
	"io"
	"reflect"
	"testing"
	"time"
)

// patience bounds each check. It only runs out on a connector that hangs, so it
// is long enough for a busy machine.
const patience = 2 * time.Minute

// pause separates the attempts of a check that waits for something.
const pause = 10 * time.Millisecond

// A check tests one promise of a contract against a store of its own.
type check[S any] struct {
	name string
	run  func(S)
}

// trial is the part of a running check that sources and sinks share.
type trial struct {
	*testing.T
	ctx context.Context
}

func newTrial(t *testing.T) trial {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return trial{t, ctx}
}

func (t trial) must(doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

func (t trial) closeAtEnd(instance any) {
	switch c := instance.(type) {
	case io.Closer:
		t.Cleanup(func() {
			if err := c.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		})
	case interface{ Close() }:
		t.Cleanup(c.Close)
	}
}

// need returns a connector as one of the optional interfaces, or skips the check.
func need[Optional any](t trial, connector any) Optional {
	t.Helper()
	optional, ok := connector.(Optional)
	if !ok {
		t.Skipf("the connector is no %s", reflect.TypeFor[Optional]())
	}
	return optional
}

// span returns the ids from first to last.
func span(first, last int64) []int64 {
	var ids []int64
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}
