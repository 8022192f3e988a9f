package testenv

import "testing"

// Spark returns the URL of the Spark Connect server, spark://host:port.
func Spark(t testing.TB) string {
	t.Helper()
	return Require(t, "REEL_TEST_SPARK")
}
