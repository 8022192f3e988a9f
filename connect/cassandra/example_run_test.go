package cassandra_test

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/cqltest"
)

func TestExample(t *testing.T) {
	readings := cqltest.Unmade(t)
	readings.Name = "readings"
	readings.Exec(t, "CREATE TABLE IF NOT EXISTS {} (sensor text, taken_at timestamp, degrees int, PRIMARY KEY (sensor, taken_at))")
	readings.Exec(t, "INSERT INTO {} (sensor, taken_at, degrees) VALUES ('boiler', '2020-05-01', 72)")
	readings.Exec(t, "INSERT INTO {} (sensor, taken_at, degrees) VALUES ('pump', '2020-05-01', 35)")
	t.Setenv("CASSANDRA_URL", readings.URL)
	t.Chdir(t.TempDir())
	Example()
	testenv.ExpectColumn(t, "sqlite:copy.db", "SELECT degrees FROM boiler", "72")
}
