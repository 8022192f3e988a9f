package kafka

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/limit"
)

// A shape is what the records of one schema have in common on their way to a topic.
type shape struct {
	name    string // of the topic
	refusal error  // why no record of the schema can be written, if so
	// headers are the reserved ones for each operation, but for the old row. All
	// records share them. headerBytes is what they take on the wire.
	headers     [reel.OpTruncate + 1][]kgo.RecordHeader
	headerBytes [reel.OpTruncate + 1]int
	// definition is stored under the key, unless it is nil.
	key        string
	definition []byte

	step  int64  // the router's last step that had such a record
	topic *topic // in that step; nil if there is a refusal
}

// mostDefinitions bounds what an epoch adds to the commits topic for good. Only a
// transform that makes fields' names of data comes near it.
const mostDefinitions = 4 * limit.Tables

func (r *router) newShape(s *reel.Schema) *shape {
	s = r.declared.Over(s)
	name, badName := r.sink.topicFor(s)
	table, badTable := kafkaheader.FormatTable(s)
	sh := &shape{name: name, refusal: cmp.Or(badName, badTable)}
	if sh.refusal != nil {
		return sh
	}
	var common []kgo.RecordHeader
	if sh.definition = r.define(name, s); sh.definition != nil {
		reference := kafkaheader.Reference{Hash: kafkaheader.Hash(sh.definition), CommitsTopic: r.sink.commits}
		sh.key = kafkaheader.DefinitionPrefix + reference.Hash
		common = append(common, kgo.RecordHeader{Key: kafkaheader.Schema, Value: []byte(reference.String())})
	}
	if table != nil {
		common = append(common, kgo.RecordHeader{Key: kafkaheader.Table, Value: table})
	}
	for op := range reel.OpTruncate + 1 {
		if sh.headers[op] = slices.Clip(common); op != 0 {
			sh.headers[op] = append(sh.headers[op], kgo.RecordHeader{Key: kafkaheader.Op, Value: []byte(op.String())})
		}
		for _, h := range sh.headers[op] {
			sh.headerBytes[op] += headerSize(h.Key, h.Value)
		}
	}
	return sh
}

// define returns the schema's definition, or one that says why the types are left out.
func (r *router) define(topic string, s *reel.Schema) []byte {
	definition := kafkaheader.Define(topic, s)
	var cause string
	switch {
	case definition == nil || r.defined[kafkaheader.DefinitionPrefix+kafkaheader.Hash(definition)]:
		return definition
	case len(definition) > kafkaheader.LargestDefinition:
		cause = fmt.Sprintf("they take more than %d bytes", kafkaheader.LargestDefinition)
	case r.definitions >= mostDefinitions:
		cause = fmt.Sprintf("its records had more than %d different sets of fields", mostDefinitions)
	default:
		r.definitions++
		return definition
	}
	return kafkaheader.Define(topic, &reel.Schema{Namespace: s.Namespace, Table: s.Table, Zone: s.Zone,
		Lost: "the topic's writer left the types out, as " + cause + ": " + declareColumns})
}
