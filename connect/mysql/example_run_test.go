package mysql_test

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func TestExample(t *testing.T) {
	url := testenv.MySQL(t)
	_, err := testenv.Open(t, url).Exec(`CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY, item text); INSERT INTO orders (item) VALUES ('tea'), ('jam')`)
	check(err)
	t.Setenv("DATABASE_URL", url)
	Example()
	testenv.ExpectColumn(t, url, "SELECT item FROM archive ORDER BY id", "tea", "jam")
}
