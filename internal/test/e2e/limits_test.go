//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/reel/reel/internal/limit"
	"github.com/reel/reel/internal/test/testenv"
)

// The memory caps.
const smallCap, largeCap = 1 << 30, 3 << 30

// capsInUse bounds the sum of the caps of the processes that run at once.
var capsInUse = semaphore.NewWeighted(2 * largeCap)

// startCapped is like start, for a process that the kernel refuses more memory than
// the cap. It gets eight cores, so that memory which grows with their number shows,
// and a variable LONG of 100,000 bytes.
func startCapped(t *testing.T, memory int64, args ...string) *process {
	t.Helper()
	must(t, capsInUse.Acquire(t.Context(), memory))
	release := sync.OnceFunc(func() { capsInUse.Release(memory) })
	t.Cleanup(release)
	cmd := exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -d %d && exec "$0" "$@"`, memory>>10), binary}, args...)...)
	// The cap counts what is mapped. To hand freed pages back and fault them in again would only take time.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=8", "GODEBUG=madvdontneed=0", "LONG="+strings.Repeat("x", 100_000))
	p := launch(t, cmd)
	// It shares the processors with the other tests, so the usual patience applies to its own time on them.
	p.endsWithin = 4 * patience
	t.Cleanup(func() {
		select {
		case <-p.ended:
			if used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(); used > patience {
				t.Errorf("reel %v used the processors for %v", args, used)
			}
		default:
		}
	})
	go func() { <-p.ended; release() }()
	return p
}

func (p *pipeline) drainCapped() *process {
	p.t.Helper()
	return startCapped(p.t, largeCap, "run", p.file, "--until-empty")
}

// prints checks standard output, which may be too long to show.
func (p *process) prints(want string) *process {
	p.t.Helper()
	if got := p.stdout.String(); got != want {
		p.fatalf("printed %d bytes, %.80q; want %d bytes, %.80q", len(got), got, len(want), want)
	}
	return p
}

// idsToStdout returns a pipeline's settings, for the rows {"id":1} to {"id":n}.
func idsToStdout(t *testing.T, n int) settings {
	db := open(t, testenv.SQLite(t))
	db.fill("t", n)
	db.exec("ALTER TABLE t DROP COLUMN note")
	return settings{"name": "p", "ledger": testenv.SQLite(t), "source": db.table("t"), "sink": settings{"url": "stdout:"}}
}

func with(file settings, name string, value any) settings {
	file[name] = value
	return file
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestLimitsOfJQForOneRecord(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for program, want := range map[string]string{
		`range(1e9)`:                           "limit of 64 MiB of this one record",
		`"x" * 1e9`:                            "limit of 64 MiB",
		`[] | .[3e8] = 1`:                      "limit of 512 MiB of memory",
		`[range(1e9)]`:                         "limit of 512 MiB of memory",
		`def f: 1 + f; f`:                      "limit of 512 MiB of memory",
		`reduce range(60) as $i ("x"; [., .])`: "limit of 64 MiB of this one record",
		`reduce range(10000) as $i ([]; [.])`:  "limit of 10000 levels",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, with(with(idsToStdout(t, 3), "on_reject", "keep"), "transform", "if .id == 2 then ("+program+") else .id end"))
			p.drainCapped().exits(0).prints("1\n3\n")
			expectText(t, p.run("rejects"), `t:2 .*\n  reason: .*`+want+`.*\n  record: .*\{"id":2\}`)
		})
	}
}

func TestLimitsOfAStepLoseNothing(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	shell := func(script string) settings { return settings{"command": []string{"sh", "-c", script}} }
	const rows = 5000
	for _, c := range []struct {
		name      string
		transform any
		want      string
	}{
		{"jq runs away with every record", `range(1e9)`, "too many records of one step go past a limit"},
		{"jq makes much of every record", `"x" * 2e5`, "limit of 512 MiB to one step: lower step.records"},
		{"a command prints lines for ever", shell(`yes '{"value":"` + strings.Repeat("x", 400) + `"}'`), "limit of 512 MiB beyond what it was given"},
		{"a command prints one line for ever", shell(`yes | tr -d '\n'`), "line 1 is longer than the limit of 96 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := with(idsToStdout(t, rows), "on_reject", "keep")
			if failed := newPipeline(t, with(file, "transform", c.transform)).drainCapped().exits(1).prints(""); !mentions(failed.stderr.String(), c.want) {
				failed.fatalf("does not say %q", c.want)
			}
			mended := newPipeline(t, with(file, "transform", ".id")).run("run", "--until-empty", "--takeover")
			if got := strings.Fields(mended); len(got) != rows || got[rows-1] != strconv.Itoa(rows) {
				t.Errorf("the next run printed %d of %d records", len(got), rows)
			}
		})
	}
}

func TestLimitsLetTransformsComeClose(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const text = limit.Record - 16
	for program, want := range map[string]string{
		fmt.Sprintf(`"x" * %d`, text):        `"` + strings.Repeat("x", text) + `"` + "\n",
		`range(500000) | 7`:                  strings.Repeat("7\n", 500_000),
		`[range(10e6)] | length`:             "10000000\n",
		`reduce range(9999) as $i ([]; [.])`: nested(limit.Depth) + "\n",
	} {
		newPipeline(t, with(idsToStdout(t, 1), "transform", program)).drainCapped().exits(0).prints(want)
	}
	// 500 MiB in one step, which the sink only counts.
	file := with(idsToStdout(t, 500), "sink", settings{"url": "exec:", "command": []string{"wc", "-l"}})
	newPipeline(t, with(file, "transform", `"x" * 1048576`)).drainCapped().exits(0).prints("500\n")
	large := `cat >/dev/null; for i in $(seq 5); do printf '{"value":"'; head -c ` + strconv.Itoa(limit.CommandLine-len(`{"value":""}`)) + ` /dev/zero | tr '\0' x; echo '"}'; done`
	file = with(idsToStdout(t, 1), "sink", file["sink"])
	newPipeline(t, with(file, "transform", settings{"command": []string{"sh", "-c", large}})).drainCapped().exits(0).prints("5\n")
}

func TestLimitsOfASQLRow(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	db := open(t, testenv.SQLite(t))
	db.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT)")
	put := func(id, size int) string {
		note := strings.Repeat("x", size-len(`1{"id":1,"note":""}`)) // the key counts too
		_, err := db.Exec("REPLACE INTO t VALUES (?, ?)", id, note)
		must(t, err)
		return fmt.Sprintf(`{"id":%d,"note":"%s"}`+"\n", id, note)
	}
	file := settings{"name": "p", "ledger": testenv.SQLite(t), "source": db.table("t"), "sink": settings{"url": "stdout:"},
		"transform": settings{"command": []string{"cat"}}}
	largest := put(1, limit.Record)
	newPipeline(t, file).drainCapped().exits(0).prints(largest)

	put(2, limit.Record+1)
	small := put(3, 100)
	newPipeline(t, file).drainCapped().exits(1).prints("").says("offset 2", "limit for a record is 64 MiB", "on_reject")
	p := newPipeline(t, with(file, "on_reject", "keep"))
	p.drainCapped().exits(0).prints(small)
	expectText(t, p.run("rejects")[:500], `t:2 .*\n  reason: .*64 MiB.*only its first 3 MiB`)

	put(4, limit.Piece+100)
	p.drainCapped().exits(1).prints("").says("row 4", `column "note"`, "limit of 128 MiB")
	mended := put(4, 100)
	p.drainCapped().exits(0).prints(mended)
}

func fakeTopic(t *testing.T) *topic {
	url, _ := testenv.FakeKafka(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "100000000"}))
	return &topic{t: t, name: testenv.Topic(t, url, 1), broker: strings.TrimPrefix(url, "kafka://")}
}

func TestLimitsOfJSON(t *testing.T) {
	t.Parallel()
	wide := func(fields int) string {
		var text strings.Builder
		for i := 1; i < fields; i++ {
			fmt.Fprintf(&text, `"f%d":0,`, i)
		}
		return "{" + text.String()
	}
	k, db := fakeTopic(t), open(t, testenv.SQLite(t))
	k.produce(0, `{"id":0,"note":`+nested(limit.Depth-1)+`}`, `{"id":1,"note":`+nested(limit.Depth)+`}`, strings.Repeat("[", 900_000),
		wide(limit.Fields)+`"id":3}`, wide(limit.Fields+1)+`"id":4}`)
	p := newPipeline(t, settings{"source": k.settings(), "sink": with(db.heap("t"), "new_fields", "ignore"), "on_reject": "keep",
		"transform": settings{"command": []string{"cat"}}})
	startCapped(t, smallCap, "run", p.file, "--until-empty").exits(0)
	expectIDs(t, "within the limits", db.ids("t"), []int{0, 3})
	expectText(t, p.run("rejects"), `(?s)/0:1 .*limit of 10000 levels.*/0:2 .*limit of 10000 levels.*/0:4 .*limit of 16384 members`)
}

func TestLimitsOfAKafkaBatch(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression().WithLevel(gzip.BestSpeed), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			k, stamp := fakeTopic(t), time.Now().UTC().Truncate(time.Second)
			batch := func(values ...[]byte) {
				stamp = stamp.Add(time.Second)
				k.with(func(ctx context.Context, client *kgo.Client) {
					for _, value := range values {
						client.Produce(ctx, &kgo.Record{Topic: k.name, Value: value, Timestamp: stamp}, func(_ *kgo.Record, err error) {
							if err != nil {
								t.Error(err)
							}
						})
					}
					// A flush that begins before the client knows the topic would send the first records by themselves.
					testenv.Eventually(t, "the client to find the topic", func() bool {
						leader, _, _ := client.PartitionLeader(k.name, 0)
						return leader >= 0
					})
					must(t, client.Flush(ctx))
				}, kgo.ManualFlushing(), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(500<<20), kgo.BrokerMaxWriteBytes(1<<30))
			}
			mebibyte := [][]byte{[]byte(`"` + strings.Repeat("x", 1<<20-2) + `"`)}
			const fitting = limit.Piece>>20 - 1
			batch(slices.Repeat(mebibyte, fitting)...)
			batch(slices.Repeat(mebibyte, fitting+2)...)
			batch([]byte(`"last"`))
			p := newPipeline(t, settings{"source": k.settings(), "sink": settings{"url": "stdout:"}, "transform": ".[:4]"})
			p.drainCapped().exits(1).prints(strings.Repeat(`"xxxx"`+"\n", fitting)).
				says(fmt.Sprintf("%s/0 at offset %d", k.name, fitting), "limit of 128 MiB", "--to-record-time")
			plan := p.run("rewind", "--to-record-time", stamp.Format(time.RFC3339), "--yes")
			expectText(t, plan, fmt.Sprintf("skips what %s/0 holds from %d to %d", k.name, fitting, 2*fitting+2))
			p.drainCapped().exits(0).prints(`"last"` + "\n")
		})
	}
}

// bomb returns a gzip file of a start, and then 4 GiB of a repeated text.
func bomb(t *testing.T, start, repeated string) string {
	member := func(text string) string {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, err := w.Write([]byte(text))
		must(t, err)
		must(t, w.Close())
		return zipped.String()
	}
	return member(start) + strings.Repeat(member(strings.Repeat(repeated, 1<<20/len(repeated))), 4<<10)
}

func TestLimitsOfSeriesInput(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const head, row = "time,note\n", "2026-01-09,"
	const tooLong, tooWide = "the row is longer than the limit of 64 MiB", "limit of 16384"
	for _, c := range []struct{ name, text, want string }{
		{"line.csv.gz", bomb(t, head+row, "x"), ":2: " + tooLong},
		{"quote.csv.gz", bomb(t, head+row+`"`, "some text\n"), ":2: " + tooLong},
		{"header.csv.gz", bomb(t, "", ",;\t"), ":1: " + tooLong},
		{"line.jsonl.gz", bomb(t, "", `{"a":`), ":1: " + tooLong},
		{"cells.csv", head + row + strings.Repeat(",", limit.Record-20) + "x\n", tooWide},
		{"fields.jsonl", "{" + strings.Repeat(`"":0,`, limit.Record/6) + `"time":1}`, tooWide},
		{"deep.jsonl", `{"time":"2026-01-09","a":` + nested(limit.Depth) + "}", "limit of 10000 levels"},
		{"longest.csv", head + row + strings.Repeat(",", limit.Record-len(row)) + "\n", ""},
		{"deepest.jsonl", `{"time":"2026-01-09","a":` + nested(limit.Depth-1) + "}", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			url, _ := testenv.FakeKafka(t)
			written := startCapped(t, smallCap, "series", "write", url+"/t", writeFile(t, c.name, c.text), "--time", "time")
			if c.want != "" {
				written.exits(1).says(c.name, c.want)
				return
			}
			written.exits(0)
			expectText(t, run(t, "series", "read", url+"/t", "--format", "value"), `^\{"time":"2026-01-09",.*\}\n$`)
		})
	}
}

func TestLimitsOfThePipelineFile(t *testing.T) {
	t.Parallel()
	small, err := os.ReadFile(newPipeline(t, idsToStdout(t, 1)).file)
	must(t, err)
	padded := func(size int) string { return string(small) + "#" + strings.Repeat("x", size-len(small)-1) }
	laughs := "transform:\n  command:\n  - &a0 [ha, ha]\n"
	for i := range 99 {
		laughs += fmt.Sprintf("  - &a%d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, want string }{
		{"large", padded(limit.PipelineFile + 1), "limit of 256 KiB"},
		{"deep", "name: " + nested(100_000), "limit of 5000 YAML tokens"},
		{"deep within the tokens", "name: " + nested(limit.PipelineTokens/2-2), "must be a single value"},
		{"aliases of lists", string(small) + laughs, "must be one value"},
		{"aliases of text", string(small) + "transform: {command: [&a '${LONG}'" + strings.Repeat(", *a", 1000) + "]}", "limit of 1 MiB"},
		{"variables", "name: " + strings.Repeat("${LONG}", 30_000), "limit of 1 MiB"},
		{"step", strings.Replace(string(small), "interval: 50ms", "bytes: 513MiB", 1), "step.bytes: must be at most 512 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			startCapped(t, smallCap, "run", writeFile(t, "reel.yaml", c.text), "--until-empty").exits(2).says("reel.yaml", c.want)
		})
	}
	startCapped(t, smallCap, "run", writeFile(t, "reel.yaml", padded(limit.PipelineFile)), "--until-empty").exits(0).prints(`{"id":1}` + "\n")
	variables := string(small) + "transform: |\n  .id #" + strings.Repeat("${LONG}", 10)
	startCapped(t, smallCap, "check", writeFile(t, "reel.yaml", variables)).exits(0)
}
