package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// A replica shows none of the primary's open transactions, so no fence holds there.
func TestPrimaryThatBecomesAReaderIsNotFollowed(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "REEL_TEST_MARIADB")
	server := startServer(t, "mariadb", portsFor(t, 3))
	source, sink := open(t, server.url), open(t, testenv.SQLite(t))
	source.exec("CREATE TABLE original (id int AUTO_INCREMENT PRIMARY KEY); INSERT INTO original VALUES (1)")
	p := newPipeline(t, settings{"source": source.table("original"), "sink": sink.table("copied")})
	p.drain()
	following := p.start("run")
	source.exec("INSERT INTO original VALUES (2)")
	following.until("the second row", func() bool { return len(sink.ids("copied")) == 2 })

	// This user may write all the same, as the replica's applier does. Row 3 is still to come.
	source.exec("SET GLOBAL read_only = 1; INSERT INTO original VALUES (4)")
	following.exits(1).says("read-only, like a replica", "connect to the primary", "lag")
	expectIDs(t, "after the demotion", sink.ids("copied"), span(1, 2))

	// An Aurora reader has only this sign.
	must(t, server.do("stop"))
	command := filepath.Join(server.dir, "mariadb", "command")
	words, err := os.ReadFile(command)
	must(t, err)
	must(t, os.WriteFile(command, []byte(strings.Replace(string(words), "--bind-address", "--innodb-read-only\x00--bind-address", 1)), 0o600))
	must(t, server.do("start"))
	p.start("run").exits(1).says("innodb_read_only is set", "connect to the primary", "lag")
	expectIDs(t, "from the reader", sink.ids("copied"), span(1, 2))
}
