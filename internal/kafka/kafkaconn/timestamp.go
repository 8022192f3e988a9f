package kafkaconn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// TimeOf returns a record's time in UTC, or the zero time if it has none, which
// Kafka spells as -1.
func TimeOf(r *kgo.Record) time.Time {
	if r.Timestamp.UnixMilli() == -1 {
		return time.Time{}
	}
	return r.Timestamp.UTC()
}
