package jq

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

func TestMemoryOfOthersMakesNoReject(t *testing.T) {
	var others []byte
	code, err := gojq.Compile(call(blockValues), gojq.WithIterFunction(blockValues, 0, 0, func(w any, _ []any) gojq.Iter {
		if others == nil {
			others = make([]byte, 2*limit.JQMemory)
			<-w.(*worker).running.Done()
		}
		return w.(*worker)
	}))
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	s := step{program: &Program{code: code}, out: new(reel.Batch), room: limit.StepGrowth}
	if err := s.oneByOne(t.Context(), []reel.Record{{Value: []byte("1")}}, 0); err != nil || len(s.out.Records) != 1 {
		t.Errorf("%d outputs, rejects %v, %v", len(s.out.Records), s.rejects, err)
	}
	runtime.KeepAlive(others)
}

func TestRunawayOfAnotherProgramMakesNoReject(t *testing.T) {
	// The slow record lasts until the runaway has been stopped, or it is stopped itself.
	runaway, began := make(chan struct{}), make(chan struct{})
	begin := sync.OnceFunc(func() { close(began) })
	code, err := gojq.Compile(call(blockValues), gojq.WithIterFunction(blockValues, 0, 0, func(w any, _ []any) gojq.Iter {
		begin()
		select {
		case <-w.(*worker).running.Done():
		case <-runaway:
		}
		return w.(*worker)
	}))
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(runaway)
		<-began
		if err := runs.Acquire(t.Context(), 1); err == nil {
			defer runs.Release(1)
			garbage := make([]byte, 2*limit.JQMemory)
			for runs.TryAcquire(1) { // until the slow record asks to run alone
				runs.Release(1)
				runtime.Gosched()
			}
			runtime.KeepAlive(garbage)
		}
	}()
	runtime.GC()
	s := step{program: &Program{code: code}, out: new(reel.Batch), room: limit.StepGrowth}
	if err := s.oneByOne(t.Context(), []reel.Record{{Value: []byte("1")}}, 0); err != nil || len(s.out.Records) != 1 {
		t.Errorf("%d outputs, rejects %v, %v", len(s.out.Records), s.rejects, err)
	}
}

func TestOutputsCountTheKeyThatTheyCarry(t *testing.T) {
	_, err := apply(t.Context(), t, `range(100)`, reel.Record{Key: make([]byte, 1<<20), Value: []byte("1")})
	if !errors.As(err, new(reel.Rejects)) || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestBlockThatOutgrowsItsShareKeepsItsPlace(t *testing.T) {
	records := make([]reel.Record, 2000)
	for i := range records {
		records[i] = reel.Record{Value: []byte("1"), Offset: int64(i)}
	}
	records[600].Value, records[601].Value, records[602].Value = []byte("5e6"), nil, []byte("{}")
	out, err := apply(t.Context(), t, `"x" * .`, records...)
	var rejects reel.Rejects
	if !errors.As(err, &rejects) || len(rejects) != 1 || rejects[0].Index != 602 || len(out) != 1999 || len(out[600].Value) != 5e6+2 || out[601].Value != nil {
		t.Fatalf("%d outputs, %v", len(out), err)
	}
	for i := range out[1:] {
		if out[i].Offset >= out[i+1].Offset {
			t.Fatalf("offset %d comes before %d", out[i].Offset, out[i+1].Offset)
		}
	}
}
