package pipefile

import "github.com/reel/reel/internal/pipefile/config"

// revision sums up the settings that shape a pipeline's output. How to connect,
// how fast to go and where to begin are left out: they may differ between a worker
// and whoever rewinds it, and they hold the secrets.
func revision(top config.Section) string {
	return top.Digest("ledger", "step", "keep", "url", "brokers", "tls", "sasl", "token", "api_key", "timeout", "tasks",
		"group", "shared", "start", "after", "lag", "commits_topic")
}
