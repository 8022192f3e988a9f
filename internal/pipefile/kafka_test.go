package pipefile

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

func TestConsumerGroupOfAPipeline(t *testing.T) {
	for settings, want := range map[string]string{
		"":                   "reel.orders",
		"  group: dashboard": "dashboard",
		"  group: billing\nkfk_offset: true\nledger: mysql://h/db": "reel.orders",
	} {
		broker, _ := testenv.FakeKafka(t)
		topic := testenv.Topic(t, broker, 1)
		f, err := loadText(t, "name: orders\nsink: {url: 'file:out'}\nsource:\n  url: "+broker+"/"+topic+"\n"+settings)
		if err != nil {
			t.Fatal(err)
		}
		f.Pipeline.Source.(reel.Acknowledger).Acknowledge(map[string]reel.Position{topic + "/0": "0"})
		admin, err := kadm.NewOptClient(kgo.SeedBrokers(strings.TrimPrefix(broker, "kafka://")))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(admin.Close)
		var groups kadm.ListedGroups
		testenv.Eventually(t, "a commit", func() bool {
			groups, _ = admin.ListGroups(t.Context())
			return len(groups) > 0
		})
		if !slices.Equal(groups.Groups(), []string{want}) {
			t.Errorf("%q commits to %v, want %s", settings, groups.Groups(), want)
		}
	}
}

func TestPlainPasswordNeedsAWordOnTLS(t *testing.T) {
	for settings, refused := range map[string]bool{
		"sasl: plain":             true,
		"sasl: plain, tls: null":  true,
		"sasl: plain, tls: false": false,
		"sasl: plain, tls: true":  false,
		"sasl: scram-sha-512":     false,
	} {
		kafka := "{url: 'kafka://app:secret@127.0.0.1:1/t', " + settings + "}\n"
		for _, ends := range []string{"sink: {url: 'file:out'}\nsource: " + kafka, "source: {url: 'kafka://127.0.0.1:1/in'}\nsink: " + kafka} {
			_, err := loadText(t, "name: orders\n"+ends)
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "`tls: false`") {
				t.Errorf("%q gave %v", ends, err)
			}
		}
	}
}

func TestDraftKeepsAPatternAsItWasTyped(t *testing.T) {
	broker, _ := testenv.FakeKafka(t)
	to := broker + "/shop.{schema}.{table}"
	text, err := Draft(t.Context(), broker+"/"+testenv.Topic(t, broker, 1), to, "")
	if err != nil || !strings.Contains(text, "url: "+to+"\n") {
		t.Fatalf("got %s, %v", text, err)
	}
	if _, err := loadText(t, text); err != nil {
		t.Error(err)
	}
}
