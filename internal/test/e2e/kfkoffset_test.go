package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func TestReplaceAKfkOffsetJob(t *testing.T) {
	t.Parallel()
	g, k, db := readGuide(t, "guides/kfk-offset.md"), newTopic(t, 3), open(t, testenv.MySQL(t))
	p := g.pipeline(db.url, map[string]string{"MYSQL_ADDRESS": strings.TrimPrefix(db.url, "mysql://"), "BROKER": k.broker, "TOPIC": k.name})
	createTable, goBack := g.blocks("sql")[0], g.blocks("sql")[1]
	jobRow := func(step int64, partition, from, until int) {
		db.exec(fmt.Sprintf("INSERT INTO kfk_offset VALUES (NULL, '%s', 'billing', %d, %d, %d, %d, %d, NOW())",
			k.name, step, partition, from, until, until-from))
	}
	expectOffsets := func(want ...string) {
		t.Helper()
		got := db.column("SELECT `until` FROM kfk_offset WHERE step = (SELECT MAX(step) FROM kfk_offset) ORDER BY `partition`")
		if !slices.Equal(got, want) {
			t.Fatalf("the table's last step ends at %v, want %v", got, want)
		}
	}
	db.exec("CREATE TABLE orders (id INTEGER, note VARCHAR(40), _reel_step BIGINT)")
	k.produceIDs(0, 1, 10)
	k.produceIDs(1, 11, 20)
	k.produceIDs(2, 21, 30)

	p.start("run", "--until-empty").exits(1).says("no table kfk_offset")
	db.exec(strings.Replace(createTable, "InnoDB", "MEMORY", 1))
	p.start("run", "--until-empty").exits(1).says("ENGINE=InnoDB")
	db.exec("DROP TABLE kfk_offset; " + createTable)
	p.start("run", "--until-empty").exits(1).says("no rows", "billing")

	// Partition 2 is absent from the job's last step.
	for partition := range 3 {
		jobRow(1, partition, 0, 3)
	}
	jobRow(2, 0, 3, 6)
	jobRow(2, 1, 3, 6)
	expectText(t, p.follow(g.blocks("sh")[0])[1], `\n +2 +data +done .*/0 3 -> 6, .*/1 3 -> 6\n +3 +data`)
	expectIDs(t, "after the takeover", db.ids("orders"), span(7, 10), span(17, 20), span(24, 30))
	expectOffsets("10", "10", "10")

	p.start("redo", "--step", "2", "--yes").exits(1).says("imported")
	p.start("rewind", "--to-step", "1", "--undo", "--yes").exits(1).says("imported")
	p.run("rewind", "--to-step", "2", "--undo", "--yes")
	expectIDs(t, "after the undo", db.ids("orders"))
	expectOffsets("6", "6", "3")
	if left := db.column("SELECT id FROM kfk_offset WHERE step = 3"); len(left) > 0 {
		t.Fatalf("the undone step still has the rows %v", left)
	}
	p.drain()

	db.exec("DELETE FROM orders; " + goBack)
	p.drain()
	again := slices.Concat(span(4, 10), span(14, 20), span(24, 30))
	expectIDs(t, "after the DELETE", db.ids("orders"), again)
	expectOffsets("10", "10", "10")

	// The job takes its turn, and reel returns.
	k.produceIDs(0, 31, 34)
	jobRow(p.lastStep().Number+1, 0, 10, 12)
	before := p.recordsIn("done")
	worker := p.start("run")
	p.reaches(worker, before+4)
	expectIDs(t, "after the job's turn", db.ids("orders"), again, span(33, 34))

	jobRow(p.lastStep().Number+10, 1, 10, 11)
	k.produceIDs(1, 35, 35)
	worker.exits(1).says("another job")
}
