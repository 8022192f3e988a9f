package mongo_test

import (
	"testing"

	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/mongotest"
)

func TestExample(t *testing.T) {
	shop := mongotest.New(t)
	shop.Insert("orders", `{"number":1,"item":"tea","paid":true}`, `{"number":2,"item":"jam","paid":false}`, `{"number":3,"item":"rye","paid":true}`)
	t.Setenv("MONGODB_URL", shop.URL)
	t.Chdir(t.TempDir())
	Example()
	testenv.ExpectColumn(t, "sqlite:copy.db", "SELECT item FROM orders ORDER BY number", "tea", "rye")
}
