package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/kafka/kafkaheader"
)

const (
	mostShelved = 64 << 20 // bytes of the definitions of one commits topic
	mostForeign = 1 << 20  // bytes of records that are not reel's, before a topic is given up
	// refusedFor is how long a topic that could not be read is left alone.
	refusedFor = 30 * time.Second
)

// A shelf holds the definitions of one commits topic, as far as a source has read it.
//
// It reads uncommitted: the hash vouches for a definition, whatever becomes of its
// transaction. So no other pipeline's open transaction can hold a source up.
type shelf struct {
	partition   kafkaconn.Partition
	id          [16]byte
	next        int64
	round       int64             // the source's fetch after which it was last read
	definitions map[string][]byte // by hash
	held        int               // bytes of them
	foreign     int
	missing     bool
	// lost says why the topic is not read, if so: until retry, or else for good.
	lost  string
	retry time.Time
}

// find returns the definition of a hash, or one that says why it is lost. A definition is
// written before its records can be fetched, so the topic is read at most once for each round.
func (s *shelf) find(ctx context.Context, client *kafkaconn.Client, hash string, round int64) (kafkaheader.Definition, error) {
	if !s.retry.IsZero() && time.Now().After(s.retry) {
		s.lost, s.retry = "", time.Time{}
	}
	if s.definitions[hash] == nil && s.lost == "" && s.round != round {
		if err := s.classify(s.catchUp(ctx, client)); err != nil {
			return kafkaheader.Definition{}, err
		}
		s.round = round
	}
	cause := s.lost
	if definition := s.definitions[hash]; definition != nil {
		found, err := kafkaheader.ParseDefinition(definition)
		if err == nil {
			return found, nil
		}
		cause = fmt.Sprintf("whose definition of them is unusable, as %v: upgrade reel, or", err)
	} else if cause == "" && s.missing {
		cause = "which this cluster lacks: copy that topic too if the records were copied from another cluster, or"
	} else if cause == "" {
		cause = "which lacks them, as it was made again or the records were copied from another cluster: copy that topic too, or"
	}
	return lostTypes("the records' types belong in topic %s, %s %s", s.partition.Topic, cause, declareColumns), nil
}

func lostTypes(format string, args ...any) kafkaheader.Definition {
	return kafkaheader.Definition{Schema: reel.Schema{Lost: fmt.Sprintf(format, args...)}}
}

// classify notes what waiting cannot mend, and returns any other error.
func (s *shelf) classify(err error) error {
	switch {
	case errors.Is(err, reel.ErrChanged), errors.Is(err, reel.ErrRecordsGone):
		// It is no loss of the source's own records, and the next try starts afresh.
		return fmt.Errorf("topic %s changed while a schema was being looked up in it", s.partition.Topic)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		s.lost = "which this user may not read: grant it Read on that topic, or"
	case reel.IsPermanent(err) && !errors.Is(err, kerr.SaslAuthenticationFailed):
		s.lost = fmt.Sprintf("which cannot be read (%v):", err)
	default:
		return err
	}
	s.retry = time.Now().Add(refusedFor)
	return nil
}

func (s *shelf) catchUp(ctx context.Context, client *kafkaconn.Client) error {
	name := s.partition.Topic
	topics, missing, err := awaitTopics(ctx, client, []string{name}, !s.missing)
	if s.missing = missing != ""; err != nil || s.missing {
		return err
	}
	span, err := wholeLog(ctx, client, s.partition)
	if err != nil {
		return err
	}
	if topics[name].ID == s.id && s.next <= span.Until {
		span.From = max(span.From, s.next)
	}
	reader := client.NewReader()
	reader.Uncommitted = true
	if err := reader.Scan(ctx, topics, span, s.take); err != nil {
		return err
	}
	s.id, s.next = topics[name].ID, span.Until
	return nil
}

func (s *shelf) take(r *kgo.Record) bool {
	const perRecord = 64 // so that the bounds cover the number too
	hash, isDefinition := bytes.CutPrefix(r.Key, []byte(kafkaheader.DefinitionPrefix))
	switch {
	case r.Attrs.IsControl(), isDefinition && s.definitions[string(hash)] != nil:
	case isDefinition && string(hash) == kafkaheader.Hash(r.Value):
		if s.definitions == nil {
			s.definitions = map[string][]byte{}
		}
		s.definitions[string(hash)] = append([]byte{}, r.Value...)
		if s.held += perRecord + len(r.Value); s.held > mostShelved {
			s.lost = "which has too many definitions: give the topic's writer a commits_topic of its own, or"
		}
	case isDefinition || !bytes.HasPrefix(r.Key, []byte("reel-")):
		if s.foreign += perRecord + len(r.Key) + len(r.Value); s.foreign > mostForeign {
			s.lost = "which is no commits topic:"
		}
	}
	return s.lost == ""
}
