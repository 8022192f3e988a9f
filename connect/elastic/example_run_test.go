package elastic_test

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/searchenv"
)

func TestExample(t *testing.T) {
	logs := searchenv.New(t, `"logged_at":{"type":"date"},"level":{"type":"keyword"}`, "")
	logs.Add(`{"logged_at":"2020-05-01T12:00:00Z","level":"info","message":"started"}`, `{"logged_at":"2020-05-01T12:01:00Z","level":"error","message":"disk full"}`)
	t.Setenv("ELASTIC_URL", logs.URL)
	t.Setenv("ELASTIC_INDEX", logs.Name)
	t.Chdir(t.TempDir())
	Example()
	testenv.ExpectColumn(t, "sqlite:copy.db", "SELECT message FROM errors", "disk full")
}
