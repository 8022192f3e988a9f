package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

// A broker loses the unflushed tail of two logs in a power cut. One of them had been read past the cut.
func TestTopicCutBackWhileStopped(t *testing.T) {
	t.Parallel()
	testenv.Kafka(t) // without servers, install none
	server := startServer(t, "kafka", 26600, "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1")
	variables, err := server.script("env")
	must(t, err)
	data := filepath.Join(regexp.MustCompile(`KAFKA_CERTS=(\S+)`).FindStringSubmatch(variables)[1], "..", "data")

	db := open(t, testenv.SQLite(t))
	topics, pipelines, sizes := map[string]*topic{}, map[string]*pipeline{}, map[string]int64{}
	logOf := func(name string) string { return filepath.Join(data, name+"-0", "00000000000000000000.log") }
	for _, name := range []string{"passed", "spared"} {
		k := &topic{t: t, name: name, broker: strings.TrimPrefix(server.url, "kafka://")}
		k.with(func(ctx context.Context, client *kgo.Client) {
			_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, name)
			must(t, err)
		})
		topics[name], pipelines[name] = k, newPipeline(t, settings{"name": name, "source": k.settings(), "sink": db.heap(name)})
		k.produceIDs(0, 1, 50)
		pipelines[name].drain()
		info, err := os.Stat(logOf(name))
		must(t, err)
		sizes[name] = info.Size()
		k.produceIDs(0, 51, 100)
	}
	p := pipelines["passed"]
	p.drain()

	must(t, server.do("kill"))
	for name, size := range sizes {
		must(t, os.Truncate(logOf(name), size))
	}
	must(t, server.do("start"))
	for _, k := range topics {
		k.produceIDs(0, 101, 200)
	}

	pipelines["spared"].drain()
	expectIDs(t, "behind the cut", db.ids("spared"), span(1, 50), span(101, 200))

	p.start("run", "--until-empty").exits(1).says("passed/0", "cut back to offset 50", "reel rewind --keep-output --to-step N")
	expectText(t, p.start("check").exits(1).stdout.String(), "cut back to offset 50")
	p.run("rewind", "--keep-output", "--to-step", "1", "--yes")
	p.drain()
	expectIDs(t, "after the rewind", db.ids("passed"), span(1, 200))
}
