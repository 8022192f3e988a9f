//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A sparkJob is a folder in which the manual's commands build and start an example.
type sparkJob struct {
	t   *testing.T
	dir string
	env []string
}

func (j sparkJob) start(command string) *process {
	cmd := exec.Command("sh", "-c", `cd "$0" && `+command, j.dir)
	cmd.Env = append(os.Environ(), j.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	job := launch(j.t, cmd)
	j.t.Cleanup(func() { signalGroup(job, syscall.SIGKILL) })
	return job
}

// signalGroup reaches a job's children too, as a terminal does: PySpark's driver outlives its JVM.
func signalGroup(job *process, signal syscall.Signal) {
	select {
	case <-job.ended: // so have all that share its output
	default:
		_ = syscall.Kill(-job.cmd.Process.Pid, signal)
	}
}

// archived returns the ids in each step's folder.
func (j sparkJob) archived(steps []reel.Step) (ids []int) {
	for _, step := range steps {
		paths, err := filepath.Glob(filepath.Join(j.dir, "archive", fmt.Sprint("step=", step.Number), "part-*"))
		must(j.t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			must(j.t, err)
			for line := range strings.Lines(string(text)) {
				var record struct{ Value string }
				var row struct{ ID int }
				must(j.t, json.Unmarshal([]byte(line), &record))
				must(j.t, json.Unmarshal([]byte(record.Value), &row))
				ids = append(ids, row.ID)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

func TestStoreSparkJobsAreRolledBack(t *testing.T) {
	home := testenv.Require(t, "REEL_TEST_SPARK_HOME")
	root, err := filepath.Abs("../../..")
	must(t, err)
	commands := strings.Split(readGuide(t, "guides/feed.md").blocks("sh")[0], "\n")
	// Maven's build of the client is for scripts/clients to test.
	buildClient := `javac -proc:none -cp "$SPARK_HOME/jars/*" -d classes "$CLIENTS"/java/src/main/java/reel/feed/*.java && jar cf reel-feed.jar -C classes .`
	for language, c := range map[string]struct{ build, submit string }{
		"python": {"true", commands[0]},
		"java":   {buildClient + " && " + commands[1], commands[2]},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			j := sparkJob{t: t, dir: t.TempDir()}
			must(t, os.CopyFS(j.dir, os.DirFS(filepath.Join(root, "examples/spark"))))
			must(t, os.Symlink(binary, filepath.Join(j.dir, "reel")))
			python := testenv.Require(t, "REEL_TEST_SPARK_PYTHON")
			j.env = []string{
				"SPARK_HOME=" + home, "SPARK_CONF_DIR=" + testenv.Require(t, "REEL_TEST_SPARK_CONF"), "SPARK_SCALA_VERSION=2.13",
				"PATH=" + strings.Join([]string{j.dir, home + "/bin", filepath.Dir(python), os.Getenv("PATH")}, ":"),
				"CLIENTS=" + root + "/clients", "PYTHONPATH=" + root + "/clients/python/src", "PYTHONDONTWRITEBYTECODE=1",
				"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
			}
			j.start(c.build).exits(0)
			// The cluster has one spare core for each of the two jobs.
			rollBack(t, j, "exec "+strings.Replace(c.submit, "spark-submit", "spark-submit --total-executor-cores 1", 1))
		})
	}
}

func rollBack(t *testing.T, j sparkJob, submit string) {
	k, ledger := newTopic(t, 2), testenv.MySQL(t)
	p := &pipeline{t: t, name: "archive", file: filepath.Join(j.dir, "reel.yaml"), ledgerURL: ledger}
	text, err := os.ReadFile(p.file)
	must(t, err)
	filled := strings.NewReplacer("${MYSQL_ADDRESS}", strings.TrimPrefix(ledger, "mysql://"), "${BROKER}", k.broker, "${TOPIC}", k.name,
		"records: 1000000, interval: 10s", "records: 50, interval: 50ms").Replace(string(text))
	p.saveBeside("reel.yaml", filled)
	k.produceIDs(0, 1, 100)
	k.produceIDs(1, 101, 200)

	job := j.start(submit)
	p.reaches(job, 200)
	first := p.steps()
	expectIDs(t, "before the rewind", j.archived(first), span(1, 200))
	var later []int // what the ledger says that the steps after step 2 hold
	for _, step := range first[3:] {
		for _, r := range step.Ranges {
			from, _ := r.From.Int()
			until, _ := r.Until.Int()
			base := map[string]int{k.name + "/0": 0, k.name + "/1": 100}[r.Partition]
			later = append(later, span(base+int(from)+1, base+int(until))...)
		}
	}
	if len(later) == 0 {
		t.Fatal("no records follow step 2")
	}
	slices.Sort(later)

	j.start(readGuide(t, "guides/feed.md").blocks("sh")[1]).exits(0)
	p.reaches(job, 200+len(later))
	all := p.steps()
	expectIDs(t, "in the steps after the rewind", j.archived(all[len(first):]), later)
	expectIDs(t, "in the superseded steps", j.archived(first[3:]))
	expectIDs(t, "in the whole archive", j.archived(all), span(1, 200))

	signalGroup(job, syscall.SIGTERM)
	testenv.Eventually(t, "reel to end with the job", func() bool { return strings.Contains(p.run("status"), "none is running") })
}

func TestFeedPrintsNoPassword(t *testing.T) {
	t.Parallel()
	db, k := open(t, testenv.Postgres(t)), newTopic(t, 1)
	db.fill("item", 3)
	k.produceIDs(0, 1, 3)
	secure := settings{"url": testenv.Require(t, "REEL_TEST_KAFKA_SASL") + "/" + k.name, "sasl": "plain",
		"tls": settings{"ca": filepath.Join(testenv.Require(t, "REEL_TEST_KAFKA_CERTS"), "ca.pem")}}
	for format, source := range map[string]settings{"jdbc": db.table("item"), "kafka": secure} {
		address, err := url.Parse(source["url"].(string))
		must(t, err)
		password, _ := address.User.Password()
		cmd := exec.Command(binary, "feed", "--ranges", newPipeline(t, settings{"source": source}).file)
		replies, err := cmd.StdinPipe()
		must(t, err)
		feed := launch(t, cmd)
		feed.until("a step", func() bool { return strings.Contains(feed.stdout.String(), `"format":"`+format+`"`) })
		must(t, replies.Close())
		feed.exits(1).says("step 1 was not acknowledged").hides(password)
	}
}
