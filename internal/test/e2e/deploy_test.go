package e2e

import (
	"maps"
	"net"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/reel/reel/internal/test/testenv"
)

func deployFile(t *testing.T, name string) string {
	text, err := os.ReadFile("../../../deploy/" + name)
	must(t, err)
	return string(text)
}

// found returns the different texts that the pattern's group matches, in order.
func found(pattern, text string) []string {
	set := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		set[match[1]] = true
	}
	return slices.Sorted(maps.Keys(set))
}

// startPod runs the manifest's pipeline file with its arguments, but on loopback.
func startPod(t *testing.T, secret ...string) *process {
	var files struct{ Data map[string]string }
	var container struct {
		Args  []string
		Ports []struct {
			Port string `yaml:"containerPort"`
		}
		Mounts []struct {
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	configMap, deployment, _ := strings.Cut(deployFile(t, "kubernetes.yaml"), "\n---\n")
	must(t, yaml.Unmarshal([]byte(configMap), &files))
	at, err := yaml.PathString("$.spec.template.spec.containers[0]")
	must(t, err)
	must(t, at.Read(strings.NewReader(deployment), &container))
	for i, arg := range container.Args {
		if path.Dir(arg) == container.Mounts[0].Path {
			container.Args[i] = writeFile(t, path.Base(arg), files.Data[path.Base(arg)])
		} else if arg == net.JoinHostPort("0.0.0.0", container.Ports[0].Port) {
			container.Args[i] = "0"
		} else if strings.Contains(arg, ":") {
			t.Fatalf("%s is not the container's port on all addresses", arg)
		}
	}
	cmd := exec.Command(binary, container.Args...)
	cmd.Env = append(os.Environ(), secret...)
	return launch(t, cmd)
}

func TestTheManifestRunsAndHasTheDocumentedMetrics(t *testing.T) {
	t.Parallel()
	broker, _ := testenv.FakeKafka(t)
	k := &topic{t: t, name: testenv.Topic(t, broker, 1), broker: strings.TrimPrefix(broker, "kafka://")}
	db := open(t, testenv.SQLite(t))
	k.produceIDs(0, 1, 3)
	pod := startPod(t, "DATABASE_URL="+db.url, "TOPIC_URL="+broker+"/"+k.name)
	pod.until("the records", func() bool { return pod.metric("reel_records_written_total") == 3 })
	expectIDs(t, "orders", db.ids("orders"), span(1, 3))

	feed := &timeline{topic: k, url: broker + "/feed"}
	recorder := feed.pipe("record", "--http", "0", "--no-history").send([]string{"2026-01-01 00:00:00,1"})
	recorder.until("the record", func() bool { return recorder.metric("reel_series_last_time_seconds") > 0 })
	_, ofPod := pod.get("/metrics")
	_, ofRecorder := recorder.get("/metrics")
	served := found(`# TYPE (reel_\w+)`, ofPod+ofRecorder)

	if listed := found("(?m)^\\| `(reel_\\w+)` \\|", readGuide(t, "guides/operations.md").text); !slices.Equal(listed, served) {
		t.Errorf("docs/guides/operations.md lists\n%v, and reel serves\n%v\nThe names are promised: add to them, and remove none.", listed, served)
	}
	for _, name := range found(`(reel_\w+)`, deployFile(t, "alerts.yaml")) {
		if !slices.Contains(served, name) {
			t.Errorf("the alert rules use %s, which reel does not serve", name)
		}
	}
}
