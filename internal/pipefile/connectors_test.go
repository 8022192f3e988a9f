package pipefile

import (
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/example"
	list "github.com/reel/reel/internal/test/example/settings"
)

// One entry in the list is all that a connector needs outside its own folder.
func TestAddingAConnector(t *testing.T) {
	before := connectors
	t.Cleanup(func() { connectors = before })
	connectors = append(slices.Clone(before), list.Connector)

	draft, err := Draft(t.Context(), "list:in", "list:out", "")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Replace(draft, "  values:", "  copies: 2\n  values:", 1)
	if err := validator(t)(text); err != nil {
		t.Errorf("%v\n%s", err, text)
	}
	f, err := loadText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	f.Pipeline.UntilEmpty = true
	if err := f.OpenLedger(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := f.Pipeline.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := f.Pipeline.Sink.(example.Sink).Store.Values(); !slices.Equal(got, []string{"1", "1"}) {
		t.Errorf("the sink has %q", got)
	}
	if want := "| `copies` | 1 | How many times it holds them. |"; !strings.Contains(settingsTables(), want) {
		t.Errorf("the reference page lacks %s", want)
	}
	for settings, want := range map[string]string{
		"values: 1\n  url: 'list:'": ":4: source.url: name the list",
		"url: list:in\n  valeus: 1": ":4: source.valeus: unknown setting: did you mean values?",
	} {
		if _, err := loadText(t, "name: p\nsource:\n  "+settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
