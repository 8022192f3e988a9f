package kafka

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// GroupPrefix begins the names of the consumer groups that are reel's own. A
// pipeline file's default is this and the pipeline's name.
const GroupPrefix = "reel."

// signature is the metadata of each offset that reel commits.
const signature = "reel"

// check keeps reel from moving the offsets of another application, which would then
// skip or repeat records. An offset is reel's if it is signed, or if it is the
// position that the pipeline began at, as unsigned ones of reel's are.
func (g *groupCommitter) check(ctx context.Context, offsets kafkaconn.Offsets, began map[string]reel.Position) error {
	if strings.HasPrefix(g.group, GroupPrefix) {
		return nil
	}
	var stored kadm.OffsetResponses
	if err := g.client.Ask(ctx, "read the group's offsets", func(ctx context.Context) (err error) {
		if stored, err = kadm.NewClient(g.client.Client).FetchOffsets(ctx, g.group); groupMissing(err) {
			return nil
		}
		return err
	}); err != nil {
		return err
	}
	signed := true
	for p := range offsets {
		o, exists := stored.Lookup(p.Topic, p.Number)
		if exists && o.Metadata == signature {
			continue
		}
		if signed = false; exists && o.At >= 0 && began[p.String()] != reel.IntPosition(o.At) {
			return g.refusal(fmt.Sprintf("has offset %d for partition %s, which reel did not commit", o.At, p))
		}
	}
	if signed || g.member != nil {
		return nil
	}
	return g.checkNeverJoined(ctx)
}

// checkNeverJoined refuses a group that has had members, which a source that is
// not shared never is. A broker remembers their protocol after they have left.
func (g *groupCommitter) checkNeverJoined(ctx context.Context) error {
	var group kadm.DescribedGroup
	if err := g.client.Ask(ctx, "describe the group", func(ctx context.Context) error {
		groups, err := kadm.NewClient(g.client.Client).DescribeGroups(ctx, g.group)
		if group = groups[g.group]; err != nil || groupMissing(group.Err) {
			return err
		}
		return group.Err
	}); err != nil {
		return err
	}
	if group.ProtocolType != "" {
		return g.refusal("has had consumers of its own")
	}
	return nil
}

func groupMissing(err error) bool { return kafkaconn.IsAny(err, kerr.GroupIDNotFound) }

func (g *groupCommitter) refusal(fact string) error {
	return fmt.Errorf("group %[1]s %[2]s, so reel leaves it as it is: name a group of the pipeline's own or, if nothing else uses this one, "+
		"delete it with `kafka-consumer-groups --bootstrap-server HOST:PORT --delete --group %[1]s`", g.group, fact)
}
