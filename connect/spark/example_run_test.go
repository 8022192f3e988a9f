package spark_test

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func TestExample(t *testing.T) {
	t.Setenv("SPARK_URL", testenv.Spark(t))
	t.Chdir(t.TempDir())
	Example()
	testenv.ExpectColumn(t, "sqlite:copy.db", "SELECT item FROM sales ORDER BY id", "TEA", "JAM")
}
