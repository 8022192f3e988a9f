package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

// A roster has the topics that a pipeline has written to: their IDs, by name.
//
// Those of a pattern are noted in the commits topic, with their first step and for good.
// A marker's TopicID then stands for the noted topics that have been deleted. So as with
// a fixed topic, a deletion makes the markers before it stop counting.
type roster map[string]string

// anyID is in a roster for a fixed topic, whose ID stands in the markers.
const anyID = "*"

func (r roster) has(name string) bool { return r[name] != "" }

// notePrefix begins the key of a note, which is a stored format:
// reel-topic/PATTERN/NAME/ID/PIPELINE.
const notePrefix = "reel-topic/"

// add returns the note for a topic.
func (r roster) add(s *Sink, pipeline string, t *topic) *kgo.Record {
	r[t.name] = topicID(t.Topic)
	return markerRecord(s.commits, notePrefix+strings.Join([]string{s.client.Topic, t.name, topicID(t.Topic), pipeline}, "/"), []byte("{}"))
}

// read adds the noted topics that still exist. It returns the others, and the TopicID for markers.
func (r roster) read(ctx context.Context, client *kafkaconn.Client, log *markerLog, pipeline string) (deleted []string, id string, _ error) {
	type note struct{ name, id string }
	var notes []note
	var names, gone []string
	for key, e := range log.committed {
		rest, ok := strings.CutPrefix(key, notePrefix+client.Topic+"/")
		if parts := strings.SplitN(rest, "/", 3); ok && e.value != nil && len(parts) == 3 && parts[2] == pipeline {
			notes, names = append(notes, note{parts[0], parts[1]}), append(names, parts[0])
		}
	}
	slices.Sort(names)
	topics, err := client.Topics(ctx, slices.Compact(names)...)
	for _, n := range notes {
		if t := topics[n.name]; t.Size() > 0 && topicID(t) == n.id {
			r[n.name] = n.id
		} else {
			deleted, gone = append(deleted, n.name), append(gone, n.name+"/"+n.id)
		}
	}
	if len(gone) == 0 || err != nil {
		return nil, "", err
	}
	slices.Sort(deleted)
	slices.Sort(gone)
	return deleted, kafkaheader.Hash([]byte(strings.Join(gone, " "))), nil
}
