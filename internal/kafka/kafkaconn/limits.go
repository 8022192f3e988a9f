package kafkaconn

import (
	"fmt"
	"math"
	"time"
)

// DefaultMaxBytes is a broker's own default for max.message.bytes.
const DefaultMaxBytes = 1_048_588

// firstTime and lastTime bound a record's time, which the client writes through UnixNano.
var (
	firstTime = time.Unix(0, 0)
	lastTime  = time.Unix(0, math.MaxInt64)
)

// Limits are what a topic's configuration means for the records written to it.
// Spans of time are in milliseconds.
type Limits struct {
	Topic         string
	NeedsKey      bool
	MaxBytes      int
	Ahead, Behind int64 // how far a record's time may lie from now
	Retention     int64 // the age at which a record is deleted
}

// Limits takes what the configuration does not say as the broker's default.
func (c Config) Limits(topic string) Limits {
	const (
		unlimited    = math.MaxInt64
		largestBatch = 96 << 20 // within the 100 MiB that a broker takes in a request
	)
	l := Limits{Topic: topic, NeedsKey: c.Compacted(), Ahead: unlimited, Behind: unlimited, Retention: unlimited}
	l.MaxBytes = int(min(c.Int("max.message.bytes", DefaultMaxBytes), c.Int("segment.bytes", unlimited), largestBatch))
	if !c.StampsRecords() {
		either := c.Int("message.timestamp.difference.max.ms", unlimited) // before Kafka 3.6
		l.Ahead = min(either, c.Int("message.timestamp.after.max.ms", unlimited))
		l.Behind = min(either, c.Int("message.timestamp.before.max.ms", unlimited))
		if retention := c.Int("retention.ms", -1); retention >= 0 && c.Deletes() {
			l.Retention = retention
		}
	}
	return l
}

// KeepAnyTime returns the settings under which a topic keeps records with their
// own times, however old those are.
func KeepAnyTime() map[string]string {
	return map[string]string{"retention.ms": "-1", "message.timestamp.type": "CreateTime"}
}

// CheckTime refuses a record's time if the topic would refuse the record, or
// soon delete it.
func (l *Limits) CheckTime(t, now time.Time) error {
	span := func(millis int64) time.Duration { return time.Duration(millis) * time.Millisecond }
	var fault string
	switch age := now.UnixMilli() - t.UnixMilli(); {
	case t.Before(firstTime):
		fault = "before 1970, which Kafka cannot store: choose another time for the records"
	case t.After(lastTime):
		fault = "after April 2262, which cannot be sent to Kafka: check its format or unit"
	case -age > l.Ahead:
		fault = fmt.Sprintf("more than %s ahead, which topic %s does not allow: check its zone and unit, or %s",
			span(l.Ahead), l.Topic, Alter(l.Topic, "message.timestamp.after.max.ms=9223372036854775807"))
	case age > l.Behind:
		fault = fmt.Sprintf("more than %s ago, which topic %s does not allow: %s",
			span(l.Behind), l.Topic, Alter(l.Topic, "message.timestamp.before.max.ms=9223372036854775807"))
	case age > l.Retention:
		fault = fmt.Sprintf("older than the retention of topic %s, %s, so the broker would delete the record within minutes: %s",
			l.Topic, span(l.Retention), Alter(l.Topic, "retention.ms=-1"))
	default:
		return nil
	}
	return fmt.Errorf("the time %s is %s", t.UTC().Format(time.RFC3339Nano), fault)
}

// Alter is the advice to change a topic's settings.
func Alter(topic, settings string) string {
	return fmt.Sprintf("run `kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s`", topic, settings)
}

// StampsRecords reports whether the broker replaces records' times with its clock.
func (c Config) StampsRecords() bool { return c["message.timestamp.type"] == "LogAppendTime" }

// BatchBytes is the size of the client's batches that keeps them within MaxBytes.
func (l Limits) BatchBytes() int32 {
	const smallestBatch = 512 // that the client accepts
	return int32(max(l.MaxBytes, smallestBatch))
}
