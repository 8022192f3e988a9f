package e2e

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

// printing returns a pipeline file from a file to standard output.
func printing(t *testing.T, path string, source settings) settings {
	return settings{"name": "p", "ledger": testenv.SQLite(t), "source": settings{"url": "file:" + path}.with(source), "sink": settings{"url": "stdout:"}}
}

func (p *pipeline) prints(want ...string) {
	p.t.Helper()
	if got := strings.Fields(p.run("run", "--until-empty")); fmt.Sprint(got) != fmt.Sprint(want) {
		p.t.Fatalf("printed %q, want %q", got, want)
	}
}

func TestFileSourceStreamsTracks(t *testing.T) {
	t.Parallel()
	streamTracks(t, func(t *testing.T) trackStore {
		head, write := "", func(out io.Writer, k track) error { return json.NewEncoder(out).Encode(k) }
		if strings.HasSuffix(t.Name(), "postgres") {
			head, write = "id,genre,name,composer,price\n", func(out io.Writer, k track) error {
				return csv.NewWriter(out).WriteAll([][]string{{
					strconv.Itoa(k.ID), strconv.Itoa(k.Genre), k.Name, *cmp.Or(k.Composer, new("")), fmt.Sprint(k.Price),
				}})
			}
		}
		path := writeFile(t, "tracks", head)
		return trackStore{source: settings{"url": "file:" + path, "key": "id"}, add: func(tracks []track) {
			var text strings.Builder
			for _, k := range tracks {
				must(t, write(&text, k))
			}
			appendTo(t, path, text.String())
		}}
	})
}

func TestFileSourceFromInitToRedo(t *testing.T) {
	t.Parallel()
	path, db := writeFile(t, "orders.csv", "Orders\r\n\r\nid;at\r\n1;2020-01-01\r\n2;2020-01-02\r\n3;2020-01-03"), open(t, testenv.SQLite(t))
	text := strings.Replace(run(t, "init", "file:"+path, db.url), "# time: created_at", "time: at", 1)
	p := &pipeline{t: t, file: writeFile(t, "reel.yaml", text+"step: {records: 1}\n")}
	expectText(t, p.run("check"), `(?s)header, which is in line 3.*Ready to run`)
	p.start("run", "--until-empty").exits(0).says("read 3", "held back 0")
	expectIDs(t, "after the run", db.ids("orders"), span(1, 3))
	expectText(t, p.run("replay", "--step", "2"), `^\{"partition":"file","offset":5,"time":"2020-01-02T00:00:00Z","table":"orders","key":null,"value":\{"id":2,`)
	db.exec("UPDATE orders SET id = 0")
	p.run("redo", "--step", "1..3", "--yes")
	expectIDs(t, "after the redo", db.ids("orders"), span(1, 3))
	p.run("rewind", "--to-step", "1", "--undo", "--yes")
	p.drain()
	p.run("rewind", "--to-record-time", "2020-01-02", "--keep-output", "--yes")
	p.drain()
	expectIDs(t, "after the rewinds", db.ids("orders"), []int{1, 2, 2, 3, 3})
	expectText(t, run(t, "init", "file:"+path, "file:out"), `url: file:out`)
	expectText(t, run(t, "init", "file:-", "exec:"), `command:`)
}

func TestFileSourceNoticesAnotherFile(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "a.csv", "id\n1\n")
	file := printing(t, path, nil)
	p := newPipeline(t, file)
	worker := p.start("run")
	p.reaches(worker, 1)
	must(t, os.Rename(writeFile(t, "b.csv", "id\n7\n8\n"), path))
	worker.exits(1).says("replaced", "reel reset")
	p.start("run", "--until-empty").exits(1).says("replaced", "reel reset")
	expectText(t, p.start("check").exits(1).stdout.String(), "reel reset")
	p.start("replay", "--step", "1").exits(1).says("replaced")
	p.run("reset", "--to-earliest", "--yes")
	p.prints(`{"id":7}`, `{"id":8}`)

	must(t, os.Truncate(path, 0))
	p.start("run", "--until-empty").exits(1).says("truncated", "reel reset")
	appendTo(t, path, "id\n5\n")
	p.run("reset", "--to-latest", "--yes")
	file["source"] = settings{"url": "file:" + writeFile(t, "copy.txt", "id\n5\n6\n")}
	newPipeline(t, file).prints(`{"id":6}`)
}

func TestFileSourceRejects(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"a.csv": "id,v\n1,a\n2,b,extra\n3\n4,d\n", "a.jsonl": "\n{\"id\":1}\n2,b,extra\n3\n{\"id\":4}\n"} {
		db := open(t, testenv.SQLite(t))
		file := printing(t, writeFile(t, name, text), nil).with(settings{"sink": db.table("t"), "transform": "{id}"})
		newPipeline(t, file).start("run", "--until-empty").exits(1).says("line 3", "1 more", "on_reject: keep")
		p := newPipeline(t, file.with(settings{"on_reject": "keep"}))
		p.start("run", "--until-empty").exits(0).says("read 4, written 2, rejected 2")
		step := strconv.FormatInt(p.lastStep().Number, 10)
		p.run("redo", "--step", step, "--yes")
		expectIDs(t, name, db.ids("t"), []int{1, 4})
		expectText(t, p.run("rejects", "--json"), `^.*line 3: .*"2,b,extra".*\n.*line 4: .*\n$`)
		delete(file, "transform")
		p = newPipeline(t, file)
		expectText(t, p.run("replay", "--step", step), `^.*"id":1.*\n.*"id":4.*\n$`)
		expectText(t, p.run("replay", "--step", step, "--raw"), `"offset":3,.*"value":"2,b,extra"`)
	}
}

// The step that stopped is pending, and covers the row as it was.
func TestFileSourceGoesOnWithAMendedRow(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "a.csv", "id,v\n1,a\n2\n")
	p := newPipeline(t, printing(t, path, nil).with(settings{"step": settings{"records": 1}}))
	expectText(t, p.start("run", "--until-empty").exits(1).says("line 3").stdout.String(), `^\{"id":1,"v":"a"\}\n$`)
	must(t, os.WriteFile(path, []byte("id,v\n1,a\n2,b\n"), 0o600))
	p.prints(`{"id":2,"v":"b"}`)
}

func TestFileSourceNamesTheSettingThatSettlesIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text, line, setting string
		value               any
		want                string
	}{
		{"t;v\n2020-01-01;1,500\n", "line 2", "decimal", "comma", `"v":1.500}`},
		{"t;v\n2020-01-01;1,500\n", "line 2", "thousands", "comma", `"v":1500}`},
		{"t\n13/04/2020\n03/04/2020\n", "line 3", "time_format", "dmy", `"time":"2020-04-03T00:00:00Z"`},
		{"t,v\n2020-01-01,caf\xe9\n", "line 2", "encoding", "windows-1252", `"v":"café"}`},
		{"t|v\n2020-01-01|1\n", "line 1", "delimiter", "|", `"v":1}`},
		{"Date:,today\nBy:,me\nt,v,w\n2020-01-01,1,2\n", "line 3", "header_line", 3, `"w":2}`},
	} {
		t.Run(c.setting, func(t *testing.T) {
			t.Parallel()
			path, source := writeFile(t, "a.csv", c.text), settings{}
			if c.setting != "header_line" {
				source["time"] = "t"
			}
			file := printing(t, path, source)
			newPipeline(t, file).start("run", "--until-empty").exits(1).says(c.line, "`"+c.setting)
			file["source"].(settings)[c.setting] = c.value
			p := newPipeline(t, file)
			p.drain()
			expectText(t, p.run("replay", "--step", strconv.FormatInt(p.lastStep().Number, 10)), regexp.QuoteMeta(c.want))
		})
	}
	path := writeFile(t, "a.csv", "id,v\n1,2\n")
	newPipeline(t, printing(t, path, settings{"key": []string{"id", "w"}})).start("run").exits(1).says(`no field "w"`)
	newPipeline(t, printing(t, path, settings{"encoding": "ansi"})).start("run").exits(2).says("source.encoding", "windows-1252")
	newPipeline(t, printing(t, path+"x", nil)).start("run").exits(1).says("no file")
	newPipeline(t, printing(t, filepath.Dir(path), nil)).start("run").exits(1).says("not a regular file")
}

func TestFileSourceReadsEachStandardInputFromItsStart(t *testing.T) {
	t.Parallel()
	file := printing(t, "-", nil).with(settings{"step": settings{"records": 1}})
	pipe := func(text, wantOut, wantErr string) {
		t.Helper()
		var stdout, stderr strings.Builder
		cmd := exec.Command(binary, "run", newPipeline(t, file).file, "--until-empty")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), &stdout, &stderr
		_ = cmd.Run() // its last line tells
		expectText(t, stderr.String(), wantErr)
		expectText(t, stdout.String(), "^"+regexp.QuoteMeta(wantOut)+"$")
	}
	pipe("id\n1\n2", "{\"id\":1}\n{\"id\":2}\n", "read 2")
	pipe("id\n1\n", "{\"id\":1}\n", "read 1")
	pipe("{\"id\":3}\nx\n{\"id\":4}\n", "{\"id\":3}\n", `(?s)after line 1 were not delivered.*line 2: not valid JSON`)
	pipe("{\"id\":4}\n", "{\"id\":4}\n", "read 1")
	file["on_reject"] = "keep"
	pipe("{}\n"+strings.Repeat("x", 4<<20), "{}\n", "cannot give it again")
	newPipeline(t, file).start("rewind", "--to-step", "0", "--yes").exits(1).says("cannot give its records again")
}

func TestFileSourceIntoTypedColumns(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	db.exec("CREATE TABLE t (instant timestamptz, wall timestamp, amount numeric)")
	for name, text := range map[string]string{
		"a.csv":   "instant;wall;amount\n2024-07-01 12:00:00;2024-07-01 12:00:00;+50,00\n",
		"a.jsonl": `{"instant":"2024-07-01 12:00:00","wall":"2024-07-01 12:00:00","amount":50.00}` + "\n",
	} {
		for _, more := range []settings{{}, {"transform": "{instant, wall, amount}"}} {
			file := printing(t, writeFile(t, name, text), settings{"timezone": "Europe/Berlin"}).with(more)
			newPipeline(t, file.with(settings{"name": fmt.Sprint(name[2:], len(more)), "sink": db.table("t")})).drain()
		}
	}
	got := db.column("SELECT concat_ws(' ', (instant AT TIME ZONE 'UTC')::time, wall::time, amount::int) FROM t")
	expectText(t, strings.Join(got, ",")+",", `^(10:00:00 12:00:00 50,){4}$`)
}

func TestFileSourceZoneReachesTheSink(t *testing.T) {
	t.Parallel()
	// MySQL's TIMESTAMP holds an instant, and its DATETIME a wall time.
	db := open(t, testenv.MySQL(t))
	ways := map[string]settings{
		"plain":   {},
		"jq":      {"transform": `.at |= sub("T"; " ") | .wall = .at`},
		"record":  {"transform": settings{"record": `.table = "other" | .value.at |= sub("T"; " ")`}},
		"command": {"transform": settings{"command": []string{"sed", "s/01T12/01 12/g"}}},
		"kafka":   {},
	}
	for name, more := range ways {
		db.exec("CREATE TABLE by_" + name + " (at TIMESTAMP NULL, wall DATETIME)")
		path := writeFile(t, "a.csv", "at,wall\n2024-07-01T12:00:00,2024-07-01T12:00:00\n")
		source := settings{"url": "file:" + path, "timezone": "Europe/Berlin"}
		if name == "kafka" {
			k := newTopic(t, 1)
			newPipeline(t, settings{"source": source, "sink": k.settings()}).drain()
			source = k.settings()
		}
		newPipeline(t, settings{"source": source, "sink": db.table("by_" + name)}.with(more)).drain()
		got := db.column("SELECT CONCAT(UNIX_TIMESTAMP(at), ' ', TIME(wall)) FROM by_" + name)
		if want := "[1719828000 12:00:00]"; fmt.Sprint(got) != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// The first step has only what looks like numbers.
func TestFileSourceKeepsTextInACreatedTable(t *testing.T) {
	t.Parallel()
	db := open(t, testenv.Postgres(t))
	path := writeFile(t, "a.csv", "id,zip,sku,s\n1,\"10115\",12E3,\"\"\n2,\"01067\",AB12,\n")
	newPipeline(t, printing(t, path, nil).with(settings{"sink": db.table("t"), "step": settings{"records": 1}})).drain()
	got := db.column("SELECT concat_ws(' ', pg_typeof(zip), zip, sku, quote_nullable(s), pg_typeof(id) <> 'text'::regtype) FROM t ORDER BY id")
	expectText(t, strings.Join(got, ","), `^text 10115 12E3 '' t,text 01067 AB12 NULL t$`)
}

func TestFileSourceWithoutHeader(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "a.csv", "2024-01-05,-3.20\n2024-01-06,900\n")
	newPipeline(t, printing(t, path, nil)).start("run", "--until-empty").exits(1).says("line 1", "`header_line: 0`")
	newPipeline(t, printing(t, path, settings{"header_line": 0, "columns": settings{"day": "date", "sum": "decimal"}})).
		prints(`{"day":"2024-01-05","sum":-3.20}`, `{"day":"2024-01-06","sum":900}`)
}
