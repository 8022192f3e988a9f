package model

import (
	"context"
	"slices"
	"sync"

	"github.com/reel/reel"
)

// A Group deals a log's partitions out among its members, like a consumer group.
type Group struct {
	Log *Log

	mu      sync.Mutex
	deal    int64
	members []*Member
}

// A Member is a shared source. It joins its group at its first Assignment.
type Member struct {
	*Log
	group *Group
	deal  int64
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
		g.deal++
	}
	return i >= 0
}

// Rebalance makes a new deal, as a group does when its log gains a partition.
func (g *Group) Rebalance() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deal++
}

// Describe implements [reel.Source].
func (m *Member) Describe(ctx context.Context) (reel.SourceInfo, error) {
	info, err := m.Log.Describe(ctx)
	info.Shared = true
	return info, err
}

// Assignment implements [reel.Sharer].
func (m *Member) Assignment(ctx context.Context, _ string, after int64) (deal int64, partitions []string, err error) {
	if deal, partitions, err = m.Ask(ctx, after); err == nil {
		m.Accept(deal)
	}
	return deal, partitions, err
}

// Accept is the member's half of Assignment: it notes the deal that its worker is told.
func (m *Member) Accept(deal int64) {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	m.deal = deal
}

// Ask is the group's half of Assignment, which happens even if its reply is lost.
func (m *Member) Ask(ctx context.Context, after int64) (deal int64, partitions []string, err error) {
	bounds, err := m.Bounds(ctx)
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.members, m) {
		g.members = append(g.members, m)
		g.deal++
	}
	g.deal = max(g.deal, after+1)
	for i := slices.Index(g.members, m); i < len(bounds); i += len(g.members) {
		partitions = append(partitions, m.name(i))
	}
	return g.deal, partitions, err
}

// Read implements [reel.Source].
func (m *Member) Read(ctx context.Context, want []reel.Range, b *reel.Batch) ([]reel.Range, error) {
	m.group.mu.Lock()
	redealt := m.deal != m.group.deal
	m.group.mu.Unlock()
	if redealt && follows(want) {
		return nil, reel.ErrPartitionsChanged
	}
	return m.read(ctx, want, b)
}
