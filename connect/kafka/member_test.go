package kafka

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A sharer is a shared source and the last assignment that it took.
type sharer struct {
	*Source
	t          testing.TB
	assignment int64
	partitions []string
}

// sharer joins the group that has the topic's name.
func (b broker) sharer(topic string) *sharer {
	s := &sharer{Source: b.source(topic, SourceOptions{Group: topic, Shared: true}), t: b}
	s.take(0)
	return s
}

func (s *sharer) take(after int64) {
	s.t.Helper()
	_, err := s.Describe(s.t.Context())
	must(s.t, err)
	s.assignment, s.partitions, err = s.Assignment(s.t.Context(), "ours", after)
	if must(s.t, err); s.assignment <= after {
		s.t.Fatalf("got assignment %d, want one after %d", s.assignment, after)
	}
}

// next follows its partitions until it is told of a change, and takes the assignment.
func (s *sharer) next() {
	s.t.Helper()
	var want []reel.Range
	for _, name := range s.partitions {
		want = append(want, reel.Range{Partition: name, From: "0"})
	}
	if err := follow(s.t, s.Source, want); !errors.Is(err, reel.ErrPartitionsChanged) {
		s.t.Fatal(err)
	}
	s.take(0)
}

func wantSplit(t testing.TB, total int, sharers ...*sharer) {
	t.Helper()
	var all []string
	for _, s := range sharers {
		if n := len(s.partitions); n < total/len(sharers) {
			t.Errorf("one of %d workers has %d of %d partitions", len(sharers), n, total)
		}
		all = append(all, s.partitions...)
	}
	if slices.Sort(all); len(all) != total || len(slices.Compact(all)) != total {
		t.Fatalf("assigned %v, want each of %d partitions once", all, total)
	}
}

func TestAssignmentsFollowMembersAndPartitions(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic := b.topic(1)
		first, second := b.sharer(topic), b.sharer(topic)
		first.next()
		wantSplit(t, 1, first, second)

		// The worker without a partition, too, must hear of the next assignment.
		_, err := b.admin().CreatePartitions(t.Context(), 3, topic)
		must(t, err)
		for _, s := range []*sharer{first, second} {
			for len(s.partitions) < 2 {
				s.next()
			}
		}
		wantSplit(t, 4, first, second)

		for _, pair := range [][2]*sharer{{first, second}, {second, first}} { // one of them leads
			pair[0].take(pair[0].assignment)
			pair[1].next()
			wantSplit(t, 4, first, second)
		}

		must(t, first.Close())
		if described, err := b.admin().DescribeGroups(t.Context(), topic); err != nil || len(described[topic].Members) != 1 {
			t.Errorf("after Close the group is %+v, %v; want one member", described, err)
		}
		second.next()
		wantSplit(t, 4, second)
	})
}

type requestCounts [kmsg.MaxKey + 1]atomic.Int64

func (c *requestCounts) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	c[key].Add(1)
}

func TestMemberJoinsLateAndFetchesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, sent := b.topic(1), new(requestCounts)
		b.produce(texts(topic, 0, "a")...)
		s, err := NewSource(Connection{URL: b.url + "/" + topic, Client: []kgo.Opt{kgo.WithHooks(sent)}}, SourceOptions{Group: topic, Shared: true})
		must(t, err)
		defer s.Close()
		info, err := s.Describe(t.Context())
		must(t, err)
		_, err = s.Measure(t.Context(), span(topic+"/0", "0", ""))
		if must(t, err); !info.Shared || s.member.client != nil {
			t.Fatalf("Shared is %v, and the group's client %v; want true and none yet", info.Shared, s.member.client)
		}
		_, _, err = s.Assignment(t.Context(), "ours", 0)
		must(t, err)
		testenv.Eventually(t, "some heartbeats", func() bool { return sent[kmsg.Heartbeat].Load() >= 3 })
		if n := sent[kmsg.Fetch].Load(); n > 0 {
			t.Errorf("the member sent %d fetches", n)
		}
	})
}

func TestSilentMemberLosesItsPartitions(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic, proxy := b.topic(2), testenv.Proxy(t, b.url)
	source, err := NewSource(through(proxy, topic), SourceOptions{Group: topic, Shared: true})
	must(t, err)
	defer source.Close()
	stays, silent := b.sharer(topic), &sharer{Source: source, t: t}
	silent.take(0)
	stays.next()

	proxy.Silence()
	began := time.Now()
	stays.next()
	t.Logf("the partition moved after %v", time.Since(began))
	wantSplit(t, 2, stays)

	proxy.Restore()
	silent.next()
	stays.next()
	wantSplit(t, 2, stays, silent)
}

func TestAnotherPipelineIsTurnedAway(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		t.Parallel()
		topic := b.topic(2)
		ours := b.sharer(topic)
		stranger := b.source(topic, SourceOptions{Group: topic, Shared: true})
		if b.fake { // on the real broker, it keeps trying for its full time
			stranger.member.outwait = time.Second
		}
		_, _, err := stranger.Assignment(t.Context(), "theirs", 0)
		wantError(t, err, true, "group "+topic+" is in use by another pipeline")
		before := ours.assignment
		if ours.take(0); ours.assignment != before {
			t.Errorf("the stranger caused assignment %d", ours.assignment)
		}
		wantSplit(t, 2, ours)
	})
}

func TestSharingNeedsAGroup(t *testing.T) {
	_, err := NewSource(Connection{URL: "kafka://127.0.0.1:1/orders"}, SourceOptions{Shared: true})
	wantError(t, err, false, "needs a group")
}

func (s *sharer) acknowledge(at reel.Position, partitions []string) {
	positions := map[string]reel.Position{}
	for _, name := range partitions {
		positions[name] = at
	}
	s.Acknowledge(positions)
}

func TestGroupOffsetsFollowTheOwners(t *testing.T) {
	onBoth(t, func(t *testing.T, b broker) {
		topic, admin := b.topic(2), b.admin()
		reaches := func(s *sharer, want int64) {
			t.Helper()
			testenv.Eventually(t, "the group's offset", func() bool {
				offsets, err := admin.FetchOffsets(t.Context(), topic)
				offset, _ := offsets.Lookup(topic, int32(s.partitions[0][len(topic)+1]-'0'))
				return err == nil && offset.At == want
			})
		}
		late := b.sharer(topic)
		other := b.sharer(topic)
		other.acknowledge("9", other.partitions)
		reaches(other, 9)
		other.acknowledge("7", other.partitions) // a rewind
		reaches(other, 7)

		// A worker that has yet to take the new assignment still names both partitions.
		late.acknowledge("3", late.partitions)
		must(t, late.Close())
		late.partitions = slices.DeleteFunc(late.partitions, func(name string) bool { return name == other.partitions[0] })
		reaches(late, 3)
		reaches(other, 7)
	})
}

func TestKafkasOwnToolShowsMembersAndLag(t *testing.T) {
	t.Parallel()
	b := realBroker(t)
	topic := b.topic(2)
	b.produce(append(texts(topic, 0, "a", "b", "c", "d", "e"), texts(topic, 1, "a", "b", "c", "d", "e")...)...)
	first, second := b.sharer(topic), b.sharer(topic)
	first.next()
	first.acknowledge("1", first.partitions)
	second.acknowledge("3", second.partitions)
	admin := b.admin()
	testenv.Eventually(t, "both commits", func() bool {
		offsets, _ := admin.FetchOffsets(t.Context(), topic)
		return len(offsets[topic]) == 2
	})
	out, err := exec.CommandContext(t.Context(), "kafka-consumer-groups", "--bootstrap-server", strings.TrimPrefix(b.url, "kafka://"),
		"--describe", "--group", topic, "--timeout", "30000").CombinedOutput()
	must(t, err)
	rows := map[string]string{} // by partition: offset, end, lag, member
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) == 9 && f[0] == topic {
			rows[f[1]+"/"+f[2]] = strings.Join(f[3:7], " ")
		}
	}
	for s, want := range map[*sharer]string{first: "1 5 4 ", second: "3 5 2 "} {
		if member, _ := s.member.client.GroupMetadata(); rows[s.partitions[0]] != want+member {
			t.Errorf("want %s%s for %s in:\n%s", want, member, s.partitions[0], out)
		}
	}
}
