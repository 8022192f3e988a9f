package cli

import (
	"strconv"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
)

func showPosition(p reel.Position) string {
	if p == "" {
		return "start"
	}
	return console.OneLine(string(p))
}

// showCount writes an estimate, which is negative if there is none.
func showCount(n int64) string {
	if n < 0 {
		return "unknown"
	}
	return strconv.FormatInt(n, 10)
}
