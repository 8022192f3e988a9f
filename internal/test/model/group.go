package model

import (
	"context"
	"slices"
	"sync"

	"github.com/reel/reel"
)

// A Group assigns a log's partitions to its members, like a consumer group.
type Group struct {
	Log *Log

	mu         sync.Mutex
	generation int64
	members    []*Member
}

// A Member is a shared source. It joins its group at its first Assignment.
type Member struct {
	*Log
	group      *Group
	generation int64
}

// NewMember returns a source for one worker.
func (g *Group) NewMember() *Member { return &Member{Log: g.Log, group: g} }

// Leave takes the member out of its group, as a timeout would, and reports
// whether it was in it.
func (m *Member) Leave() bool {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.members, m)
	if i >= 0 {
		g.members = slices.Delete(g.members, i, i+1)
		g.generation++
	}
	return i >= 0
}

// Rebalance begins a new generation, as a group does when its log gains a partition.
func (g *Group) Rebalance() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.generation++
}

// Describe implements [reel.Source].
func (m *Member) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := m.Log.Describe(ctx)
	info.Shared = true
	return info, err
}

// Assignment implements [reel.Sharer].
func (m *Member) Assignment(ctx context.Context, _ string, after int64) (generation int64, partitions []string, err error) {
	if generation, partitions, err = m.Ask(ctx, after); err == nil {
		m.Accept(generation)
	}
	return generation, partitions, err
}

// Accept is the member's half of Assignment: it notes the generation that its worker is told.
func (m *Member) Accept(generation int64) {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	m.generation = generation
}

// Ask is the group's half of Assignment, which happens even if its reply is lost.
func (m *Member) Ask(ctx context.Context, after int64) (generation int64, partitions []string, err error) {
	bounds, err := m.Bounds(ctx)
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.members, m) {
		g.members = append(g.members, m)
		g.generation++
	}
	g.generation = max(g.generation, after+1)
	for i := slices.Index(g.members, m); i < len(bounds); i += len(g.members) {
		partitions = append(partitions, m.name(i))
	}
	return g.generation, partitions, err
}

// Read implements [reel.Source].
func (m *Member) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	m.group.mu.Lock()
	rebalanced := m.generation != m.group.generation
	m.group.mu.Unlock()
	if rebalanced && follows(want) {
		return nil, reel.ErrPartitionsChanged
	}
	return m.read(ctx, want, b)
}
