package series

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// prepareLog creates a topic for records unless it exists, and refuses one that
// would not keep them as they are. A new topic takes its limits and replicas from like.
func (s *session) prepareLog(ctx context.Context, name string, like *kafkaconn.Limits) (topic kafkaconn.Topic, r kafkaconn.Limits, err error) {
	layout := kafkaconn.Layout{Partitions: 1, Config: kafkaconn.KeepAnyTime()}
	layout.Config["cleanup.policy"], layout.Config["retention.bytes"] = "delete", "-1"
	if like != nil {
		layout.Beside = like.Topic
		layout.Config["max.message.bytes"] = strconv.Itoa(like.MaxBytes)
		layout.Config["message.timestamp.after.max.ms"] = strconv.FormatInt(like.Ahead, 10)
	}
	if topic, err = s.client.EnsureTopic(ctx, name, layout); err != nil {
		return topic, r, err
	}
	config, err := s.client.Config(ctx, name)
	if err != nil {
		return topic, r, err
	}
	r = config.Limits(name)
	switch {
	case config.StampsRecords():
		err = reel.Permanentf("topic %s has LogAppendTime, which replaces the records' times with the broker's clock: %s", name, kafkaconn.Alter(name, "message.timestamp.type=CreateTime,retention.ms=-1"))
	case config.Compacted():
		err = reel.Permanentf("topic %s is compacted, which deletes all but the last record of each key: %s", name, kafkaconn.Alter(name, "cleanup.policy=delete,retention.ms=-1"))
	case config.Int("retention.bytes", -1) >= 0:
		s.log.Warn(fmt.Sprintf("topic %s deletes its oldest records beyond %s bytes; to keep them, %s", name, config["retention.bytes"], kafkaconn.Alter(name, "retention.bytes=-1")))
	}
	return topic, r, err
}

// checkStorable refuses a record that no series can hold.
func checkStorable(record *reel.Record) error {
	if record.Time.IsZero() {
		return errors.New("the record has no time")
	}
	for _, h := range record.Headers {
		if isOwnHeader(h.Key) {
			return fmt.Errorf("the series uses header %s itself: remove or rename it", h.Key)
		}
	}
	return nil
}

// checkFits refuses a record that the topic would refuse, or soon delete.
func checkFits(r *kafkaconn.Limits, record reel.Record, now time.Time) error {
	// Framing is the most that a batch, a record and the series' own headers add.
	const framing = 200
	if size := sizeOf(&record) + framing; size > r.MaxBytes {
		return fmt.Errorf("the record takes %d bytes before compression, and the limit of topic %s is %d: make it smaller, or %s",
			size, r.Topic, r.MaxBytes, kafkaconn.Alter(r.Topic, "max.message.bytes="+strconv.Itoa(size)))
	}
	return r.CheckTime(record.Time, now)
}

func sizeOf(r *reel.Record) int {
	const lengths = 10 // of a header's key and value
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += lengths + len(h.Key) + len(h.Value)
	}
	return size
}
