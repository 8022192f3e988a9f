package kafka

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

const defaultCommitsTopic = kafkaheader.DefaultCommitsTopic

// A marker is the value of a record in the commits topic. It and the keys are
// stored formats: see docs/contributing/stored-formats.md.
type marker struct {
	reel.Mark
	// Topic is the URL's, and TopicID its ID. For a pattern, see [roster].
	Topic   string `json:"topic"`
	TopicID string `json:"topic_id"`
}

// transactionalID is also the key of the epoch's last marker.
func transactionalID(m reel.Mark) string {
	return "reel-" + m.ID + "-" + strconv.FormatInt(m.Epoch, 10)
}

// stepKey is the key of an earlier marker of the epoch, on which later ones rest.
func stepKey(m reel.Mark) string {
	return transactionalID(m) + "/" + strconv.FormatInt(m.Step, 10)
}

// markerRecord returns a record for partition 0, which takes all that the commits topic
// holds, so that adding partitions cannot hide any. A nil value removes the key's marker.
func markerRecord(commits, key string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: commits, Key: []byte(key), Value: value}
}

// A trail is what a writer knows of the markers that its next step may outdate.
type trail struct {
	last reel.Mark
	// value is last as it is stored, or nil before the epoch's first step.
	value []byte
	// kept are the markers under a stepKey, without their Detail.
	kept []reel.Mark
}

// advance returns the records that commit with a step. Its marker takes the place
// of the epoch's last, which moves to a key of its own if the new one rests on it.
// Those that nothing rests on any more are removed, so the topic stays bounded
// even if nobody prunes it.
func (t *trail) advance(commits string, m marker) (records []*kgo.Record) {
	t.kept = slices.DeleteFunc(t.kept, func(old reel.Mark) bool {
		if old.Step < m.Since {
			records = append(records, markerRecord(commits, stepKey(old), nil))
		}
		return old.Step < m.Since
	})
	if t.value != nil && m.Since > 0 && t.last.Step >= m.Since {
		records = append(records, markerRecord(commits, stepKey(t.last), t.value))
		t.kept = append(t.kept, t.last)
	}
	t.last, t.last.Detail = m.Mark, ""
	t.value, _ = json.Marshal(m) // text and numbers cannot fail
	return append(records, markerRecord(commits, transactionalID(m.Mark), t.value))
}

func (s *Sink) checkCommitsTopic(ctx context.Context) error {
	config, err := s.client.Config(ctx, s.commits)
	if config.Deletes() {
		return reel.Permanentf("retention would delete the markers in topic %s: name a new topic with commits_topic, "+
			"or if this one holds only markers, %s", s.commits, kafkaconn.Alter(s.commits, "cleanup.policy=compact"))
	}
	return err
}
