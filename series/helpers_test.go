package series

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
	"github.com/reel/reel/internal/test/testenv"
)

// A rig is a series that lasts as long as a test, with a fast beat.
type rig struct {
	testing.TB
	*Topic
	url string
}

var quiet = slog.New(slog.DiscardHandler)

func onBothBrokers(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { test(fakeRig(t)) })
	t.Run("real", func(t *testing.T) { test(newRig(t, testenv.Kafka(t))) })
}

func fakeRig(t testing.TB) *rig {
	url, _ := testenv.FakeKafka(t)
	return newRig(t, url)
}

func newRig(t testing.TB, broker string) *rig {
	r := (&rig{TB: t, url: broker + "/" + testenv.Name(t)}).another()
	t.Cleanup(func() {
		_, err := r.admin().DeleteTopics(context.Background(), r.name, r.headLog().Topic, r.slotLog(appendSlot).Topic)
		r.must(err)
	})
	return r
}

// another opens the same series as another process would.
func (r *rig) another(options ...kgo.Opt) *rig {
	topic, err := Open(Connection{URL: r.url, Client: options})
	r.must(err)
	topic.beat = 100 * time.Millisecond
	r.Cleanup(func() { topic.Close() })
	return &rig{r.TB, topic, r.url}
}

func (r *rig) admin() *kadm.Client { return kadm.NewClient(r.client.Client) }

func (r *rig) create(name string, partitions int, config map[string]string) {
	_, err := r.client.EnsureTopic(r.Context(), name, kafkaconn.Layout{Partitions: partitions, Config: config})
	r.must(err)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) refused(err error, words ...string) {
	r.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			r.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}

func (r *rig) equal(got any, want string) {
	r.Helper()
	if text := fmt.Sprint(got); text != want {
		r.Fatalf("got %s, want %s", text, want)
	}
}

func (r *rig) keepOpen(w *Writer, err error) *Writer {
	r.Helper()
	r.must(err)
	r.Cleanup(func() { w.Close() })
	return w
}

func (r *rig) backfill(o BackfillOptions) *Writer {
	r.Helper()
	o.Logger = quiet
	return r.keepOpen(r.Backfill(r.Context(), o))
}

func (r *rig) recorder(o RecordOptions) *Writer {
	r.Helper()
	o.Logger = quiet
	return r.keepOpen(r.Record(r.Context(), o))
}

func (r *rig) splice(o SpliceOptions) (Summary, error) {
	o.Logger = quiet
	return r.Splice(r.Context(), o)
}

var dawn = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) time.Time { return dawn.Add(time.Duration(n) * time.Second) }

// events makes records of words such as "3b", which is its own value at second 3.
func events(words string) (records []reel.Record) {
	for word := range strings.FieldsSeq(words) {
		var n int
		_, _ = fmt.Sscanf(word, "%d", &n)
		records = append(records, reel.Record{Time: second(n), Value: []byte(word)})
	}
	return records
}

func (r *rig) offer(w *Writer, records []reel.Record) {
	r.Helper()
	for _, record := range records {
		r.must(w.AppendAsync(r.Context(), record, nil))
	}
}

func (r *rig) feed(w *Writer, words string) *Writer {
	r.Helper()
	r.offer(w, events(words))
	r.must(w.Flush(r.Context()))
	return w
}

// finish returns the summary's counts as text.
func (r *rig) finish(w *Writer) string {
	r.Helper()
	s, err := w.Finish(r.Context())
	r.must(err)
	return counts(s)
}

func counts(s Summary) string {
	text := fmt.Sprintf("written %d, skipped %d, parked %d", s.Written, s.Skipped, s.Parked)
	if s.Dropped > 0 {
		text += fmt.Sprint(", dropped ", s.Dropped)
	}
	if s.Late > 0 {
		text += fmt.Sprint(", late ", s.Late)
	}
	if s.Gap != nil {
		text += ", " + spanText(*s.Gap)
	}
	if s.Yielded {
		text += ", yielded"
	}
	return text
}

func spanText(s Span) string {
	if s.From.IsZero() {
		return fmt.Sprintf("%s -%d", s.Kind, s.To.Unix()-dawn.Unix())
	}
	return fmt.Sprintf("%s %d-%d", s.Kind, s.From.Unix()-dawn.Unix(), s.To.Unix()-dawn.Unix())
}

func (r *rig) load(words string) string {
	r.Helper()
	return r.finish(r.feed(r.backfill(BackfillOptions{}), words))
}

// stored returns the committed records of a log.
func (r *rig) stored(log kafkaconn.Partition) (records []reel.Record) {
	r.Helper()
	var batch reel.Batch
	r.must(r.look(r.Context(), func(s survey) error {
		batch = reel.Batch{}
		return s.scan(r.Context(), s.whole(log), func(stored *kgo.Record) bool {
			var record reel.Record
			restore(&record, stored)
			batch.Add(record)
			return true
		})
	}, log))
	return batch.Records
}

func values(records []reel.Record) string {
	words := make([]string, len(records))
	for i, record := range records {
		words[i] = string(record.Value)
	}
	return strings.Join(words, " ")
}

func (r *rig) holds(words string) {
	r.Helper()
	r.equal(values(r.stored(r.mainLog())), words)
}

func (r *rig) comesToHold(words string) {
	r.Helper()
	testenv.Eventually(r, "the topic to hold "+words, func() bool { return values(r.stored(r.mainLog())) == words })
}

func (r *rig) status() Status {
	r.Helper()
	status, err := r.Status(r.Context())
	r.must(err)
	return status
}

func (r *rig) timeline() string {
	r.Helper()
	var spans []string
	for _, span := range r.status().Spans {
		spans = append(spans, spanText(span))
	}
	return strings.Join(spans, ", ")
}

func (r *rig) awaitEnd(w *Writer) {
	r.Helper()
	select {
	case <-w.Done():
	case <-time.After(time.Minute):
		r.Fatal("the writer did not end")
	}
}

// crash stops a writer wherever it is, and lets it tell the broker nothing.
func crash(w *Writer) {
	w.abort(context.Canceled)
	<-w.done
}
