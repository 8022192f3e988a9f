package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// acknowledged takes a source through some positions, and returns the group's offset after it.
func (b broker) acknowledged(topic, group string, positions ...reel.Position) int64 {
	s := b.source(topic, SourceOptions{Group: group})
	for _, position := range positions {
		s.Acknowledge(map[string]reel.Position{topic + "/0": position})
	}
	if err := s.group.commit(b.Context()); err != nil { // a busy broker may need longer than Close waits
		b.Log(err)
	}
	must(b, s.Close())
	offsets, err := b.admin().FetchOffsets(b.Context(), group)
	must(b, err)
	return offsets[topic][0].At
}

func TestAnotherApplicationsOffsetsStay(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic, admin := b.topic(1), b.admin()
	b.produce(texts(topic, 0, "a")...)
	commit := func(group string, at int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, 0, at, -1)
		testenv.Eventually(t, "the commit", func() bool { return admin.CommitAllOffsets(t.Context(), group, offsets) == nil })
	}
	want := func(what string, got, want int64) {
		t.Helper()
		if got != want {
			t.Errorf("%s: the group stands at %d, want %d", what, got, want)
		}
	}

	commit(topic, 10)
	want("another's offset", b.acknowledged(topic, topic, "0", "100"), 10)
	want("an unsigned offset at the pipeline's position", b.acknowledged(topic, topic, "10", "100"), 100)
	want("a signed offset", b.acknowledged(topic, topic, "50", "60"), 60)
	commit(topic, 20)
	want("an offset that another has committed since", b.acknowledged(topic, topic, "60", "70"), 20)
	commit(GroupPrefix+topic, 10)
	want("reel's own group", b.acknowledged(topic, GroupPrefix+topic, "0", "100"), 100)

	consumer := b.client(kgo.ConsumerGroup(topic+"-app"), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	must(t, consumer.PollFetches(t.Context()).Err())
	must(t, consumer.CommitUncommittedOffsets(t.Context()))
	consumer.Close()
	want("a stopped consumer at the pipeline's position", b.acknowledged(topic, topic+"-app", "1", "100"), 1)
}
