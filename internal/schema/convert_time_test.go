package schema

import (
	"strings"
	"testing"
)

func TestUnreadTimeNamesTheSourcesSettings(t *testing.T) {
	for text, want := range map[string]string{"01.07.2026 12:00": "dmy or mdy", "13/07/26": "dmy or mdy", "20260701 12h00": "its pattern"} {
		_, _, err := newTimeReader().read([]byte(text))
		if err == nil || !strings.Contains(err.Error(), "`columns` and set `time_format` to "+want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
