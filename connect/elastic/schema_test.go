package elastic

import (
	"testing"

	"github.com/reel/reel"
)

func TestRecordsNameTheirIndex(t *testing.T) {
	for setting, want := range map[string]string{"logs": "logs", "logs-*": "logs-7", "logs-7,logs-8": "logs-7", "<logs-{now/d}>": "logs-7", "_all": "logs-7"} {
		names := namer{(&index{name: setting}).schema(), map[string]*reel.Schema{}}
		if got := names.schemaOf(&hit{index: []byte("logs-7")}); got != (reel.Schema{Table: want}).Shared() {
			t.Errorf("index: %s gives %+v, want the table %s", setting, got, want)
		}
	}
}
