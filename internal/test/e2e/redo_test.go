package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A guide is a page of the manual, whose examples a test carries out.
type guide struct {
	t    *testing.T
	text string
}

func readGuide(t *testing.T, name string) guide {
	text, err := os.ReadFile(filepath.Join("../../../docs", name))
	must(t, err)
	return guide{t, string(text)}
}

func (g guide) blocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(g.text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// pipeline saves the page's pipeline file, with its variables filled in.
func (g guide) pipeline(ledgerURL string, variables map[string]string) *pipeline {
	text := os.Expand(g.blocks("yaml")[0], func(name string) string { return variables[name] })
	return &pipeline{t: g.t, name: "orders", file: writeFile(g.t, "reel.yaml", text+"step: {interval: 50ms}\n"), ledgerURL: ledgerURL}
}

// follow runs each line of a block of commands, and returns their output.
func (p *pipeline) follow(block string) (outputs []string) {
	p.t.Helper()
	for line := range strings.Lines(block) {
		words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1)
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		outputs = append(outputs, p.run(words[1], words[2:]...))
	}
	return outputs
}

func (p *pipeline) saveBeside(name, text string) {
	must(p.t, os.WriteFile(filepath.Join(filepath.Dir(p.file), name), []byte(text), 0o600))
}

func expectText(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Fatalf("want %s in:\n%.2000s", pattern, got)
	}
}

func TestTheReadmesCommands(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	block := regexp.MustCompile(` *#.*`).ReplaceAllString(readGuide(t, "../README.md").blocks("sh")[0], "")
	s.follow(strings.NewReplacer("8080", "0 --until-empty", "rewind", "rewind --yes", "redo", "redo --yes").Replace(block))
	s.drain() // what the rewind has undone
	if wrong := s.wrongRows(); wrong != 0 {
		t.Errorf("%d orders are still wrong", wrong)
	}
	start(t, "run", filepath.Join(t.TempDir(), "reel.yaml")).exits(2).says("reel init")
}

func TestMendABadStretch(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "python3") // for the guide's transform
	for name, server := range map[string]func(testing.TB) string{"postgres": testenv.Postgres, "mysql": testenv.MySQL, "files": testenv.SQLite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newTopic(t, 2)
			p, output := ordersPipeline(t, k, server(t), name == "files")
			clean, cleanOutput := ordersPipeline(t, k, server(t), name == "files")
			mend(t, k, p, output, func() []string { clean.drain(); return cleanOutput() })
		})
	}
}

// ordersPipeline sets up the guide's pipeline. output returns what its sink holds, in order.
func ordersPipeline(t *testing.T, k *topic, url string, toFiles bool) (p *pipeline, output func() []string) {
	g := readGuide(t, "guides/mend.md")
	if toFiles {
		g.text = strings.Replace(g.text, "url: ${DATABASE_URL}\n  table: orders", "url: file:out", 1)
	}
	p = g.pipeline(url, map[string]string{"DATABASE_URL": url, "BROKER": k.broker, "TOPIC": k.name})
	p.saveBeside("extract.py", g.blocks("python")[0])
	if !toFiles {
		db := open(t, url)
		return p, func() []string { return db.column("SELECT CONCAT(id, ' ', cents) FROM orders ORDER BY id") }
	}
	return p, func() (lines []string) {
		paths, err := filepath.Glob(filepath.Join(filepath.Dir(p.file), "out", "*.jsonl"))
		must(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(t, err)
			lines = slices.AppendSeq(lines, strings.Lines(string(text)))
		}
		slices.Sort(lines)
		return lines
	}
}

func mend(t *testing.T, k *topic, p *pipeline, output, cleanRun func() []string) {
	g := readGuide(t, "guides/mend.md")
	fixed, worker, sold := g.blocks("python")[0], p.start("run"), 0
	sell := func(partition int32) reel.Step {
		var orders []string
		for _, id := range span(sold+1, sold+100) {
			orders = append(orders, fmt.Sprintf(`{"id":%d,"euros":%d.25}`, id, id))
		}
		k.produce(partition, orders...)
		sold += len(orders)
		p.reaches(worker, sold)
		return p.lastStep()
	}
	good := sell(0)
	p.saveBeside("extract.py", strings.Replace(fixed, "* 100", "* 10", 1))
	sell(0)
	lastBad := sell(1)
	p.saveBeside("extract.py", fixed)
	sell(1)
	want := cleanRun()
	if len(want) != 400 || slices.Equal(output(), want) {
		t.Fatalf("a clean run gives %d records, and the bug must leave a trace", len(want))
	}

	commands := strings.NewReplacer("2026-01-09 14:05", good.Time.Add(time.Millisecond).Format(time.RFC3339Nano),
		"2026-01-09 15:30", lastBad.Time.Format(time.RFC3339Nano),
		"--step 41", fmt.Sprintf("--step %d..%d", good.Number+1, lastBad.Number), "--to-step 40", fmt.Sprint("--to-step ", good.Number))
	blocks := g.blocks("sh")
	if len(blocks) != 5 {
		t.Fatalf("the guide has %d blocks of commands, and this test follows 5", len(blocks))
	}
	follow := func(i int) []string { return p.follow(commands.Replace(blocks[i])) }
	expectText(t, follow(0)[0], `^ +STEP.*\n.*/0 100 -> (?s:.*)/1 \d+ -> 100\n$`)
	expectText(t, follow(1)[0], `^ +STEP.*\n.* data .*/0 1\d\d -> \d+\n$`)
	replayed := follow(2)
	expectText(t, replayed[0], `"offset":123,.*"euros":124.25`)
	expectText(t, replayed[1], `"offset":123,.*"cents": ?12425`)
	redone := follow(3)
	expectText(t, redone[0], `Records to read again: +200\n(?s:.*)Dry run`)
	expectText(t, redone[1], `Done: read 200, written 200`)
	if !slices.Equal(output(), want) {
		t.Fatal("after the redo, the output differs from a clean run's")
	}

	expectText(t, follow(4)[0], `to remove: .*\b300\n`)
	p.reaches(worker, 700)
	if !slices.Equal(output(), want) {
		t.Fatal("after the undo, the output differs from a clean run's")
	}
	worker.stop()
}

func TestGoingBackToRecordsThatAreGone(t *testing.T) {
	t.Parallel()
	k, db := newTopic(t, 1), open(t, testenv.SQLite(t))
	p := newPipeline(t, settings{"source": k.settings(), "sink": db.table("copied")})
	k.produceIDs(0, 1, 10)
	p.drain()
	between := time.Now().Add(time.Millisecond).Format(time.RFC3339Nano)
	last := p.lastStep().Number
	k.expire(5)
	p.start("redo", "--step", "1", "--yes").exits(1).says("5 of the records would not come back", "retention", "--accept-loss")
	p.start("rewind", "--to-step", "0", "--undo", "--yes").exits(1).says("5 of the records would not come back", "retention", "--accept-loss")
	p.start("replay", "--step", "1").exits(1).says("gone")
	if now := p.lastStep().Number; now != last {
		t.Fatalf("a refusal made step %d", now)
	}
	expectIDs(t, "after the refusals", db.ids("copied"), span(1, 10))

	k.produceIDs(0, 11, 15)
	p.drain()
	p.run("rewind", "--to-record-time", between, "--keep-output", "--yes")
	p.drain()
	expectIDs(t, "after --to-record-time", db.ids("copied"), span(1, 15), span(11, 15))
}

func TestRewindTargetsOfAQuery(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]func(testing.TB) string{"postgres": testenv.Postgres, "mysql": testenv.MySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t, server(t))
			db.exec("CREATE TABLE sale (id INTEGER PRIMARY KEY, sold DATE)")
			sell := func(ids ...int) {
				for _, id := range ids {
					db.exec(fmt.Sprintf("INSERT INTO sale VALUES (%d, '2020-01-%02[1]d')", id))
				}
			}
			p := newPipeline(t, settings{"source": settings{"url": db.url, "table": "sale", "time": "sold", "lag": "0s"},
				"sink": db.table("copied"), "step": settings{"records": 2}})
			rewind := func(left, afterwards []int, target ...string) {
				t.Helper()
				p.run("rewind", append(target, "--yes")...)
				expectIDs(t, "after "+target[0], db.ids("copied"), left)
				p.drain()
				expectIDs(t, "after the run that follows "+target[0], db.ids("copied"), afterwards)
			}
			sell(1, 2)
			p.drain()
			first := p.lastStep()
			sell(3, 4, 5, 6)
			p.drain()
			all := span(1, 6)
			rewind(span(1, 4), all, "--to-record-time", "2020-01-06", "--undo")
			rewind(span(1, 2), all, "--to-time", first.Time.Format(time.RFC3339Nano), "--undo")
			rewind(nil, all, "--to-step", "0", "--undo")
			p.start("rewind", "--to-record-time", "2020-01-06", "--yes").exits(1).says("--to-time")
			sell(7)
			rewind(all, all, "--to-latest")
			rewind(all, slices.Concat(all, span(1, 7)), "--to-earliest", "--keep-output")
		})
	}
}
