package example

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/reel/reel"
)

// A Sink appends JSON values to a store, exactly once.
type Sink struct{ Store *Store }

var _ reel.Resolver = Sink{} // a misspelt method would make it at least once

// Describe implements [reel.Describer].
func (s Sink) Describe(context.Context, reel.SourceInfo) (reel.SinkInfo, error) {
	return reel.SinkInfo{Identity: "list " + s.Store.Name}, nil
}

// Write implements [reel.Sink].
func (s Sink) Write(_ context.Context, b *reel.Batch) error {
	var rejects reel.Rejects
	for i, r := range b.Records {
		if !json.Valid(r.Value) {
			rejects = append(rejects, reel.Reject{Index: i, Cause: errors.New("the value is not JSON")})
		}
	}
	if rejects != nil {
		return rejects
	}
	s.Store.mu.Lock()
	defer s.Store.mu.Unlock()
	key := stepKey{b.Mark.ID, b.Mark.Step}
	if _, taken := s.Store.marks[key]; taken {
		return errors.New("the step has been settled")
	}
	s.Store.marks[key] = b.Mark
	for _, r := range b.Records {
		s.Store.values = append(s.Store.values, string(r.Value)) // a copy: the batch is reused
	}
	return nil
}

// Resolve implements [reel.Resolver].
func (s Sink) Resolve(_ context.Context, m reel.Mark) (reel.Mark, error) {
	s.Store.mu.Lock()
	defer s.Store.mu.Unlock()
	key := stepKey{m.ID, m.Step}
	if _, taken := s.Store.marks[key]; !taken {
		s.Store.marks[key] = reel.Mark{} // from now on, a late Write fails
	}
	return s.Store.marks[key], nil
}

// Begin implements [reel.Resolver].
func (s Sink) Begin(_ context.Context, m reel.Mark) (newest reel.Mark, err error) {
	s.Store.mu.Lock()
	defer s.Store.mu.Unlock()
	for _, stored := range s.Store.marks {
		if stored.Pipeline == m.Pipeline && stored.Step > newest.Step {
			newest = stored
		}
	}
	return newest, nil
}
