package reel_test

import (
	"context"
	"strings"
	"testing"

	"github.com/reel/reel"
)

func TestAnIncompletePipelineIsRefused(t *testing.T) {
	sink := reel.SinkFunc(func(context.Context, *reel.Batch) error { return nil })
	for want, p := range map[string]*reel.Pipeline{
		"needs a name":                {Name: " orders", Sink: sink},
		"needs a Ledger and a Source": {Name: "orders", Sink: sink},
		"needs a Sink":                {Name: "orders"},
	} {
		if err := p.Run(t.Context()); !reel.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
}
