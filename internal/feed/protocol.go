// Package feed hands a pipeline's steps to another program, the job, as lines of
// JSON. docs/guides/feed.md defines the protocol, and clients/vectors has samples of it.
package feed

import (
	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/handoff"
)

// version rises only with a change that a job could not ignore, as it can a new field.
const version = 1

// Messages has one of each type of message that reel prints.
var Messages = map[string]any{"hello": hello{}, "step": step{}, "rewind": rewind{}, "error": failure{}}

type hello struct {
	Type     string `json:"type"`
	Protocol int    `json:"protocol"`
	Pipeline string `json:"pipeline"`
}

type step struct {
	Type   string       `json:"type"`
	Step   int64        `json:"step"`
	Count  int64        `json:"count"`
	Ranges []reel.Range `json:"ranges"`
	// Records is the number of lines that follow.
	Records int              `json:"records"`
	Read    *handoff.Reading `json:"read,omitempty"`
}

type rewind struct {
	Type       string       `json:"type"`
	Step       int64        `json:"step"`
	Target     *int64       `json:"target"`
	Ranges     []reel.Range `json:"ranges"`
	Supersedes []int64      `json:"supersedes"`
	Overlaps   []int64      `json:"overlaps"`
	Reset      bool         `json:"reset,omitzero"`
}

type failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

type reply struct {
	Ack *int64 `json:"ack"`
}
