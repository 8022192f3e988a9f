package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/reel/reel/connect/sqlite"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"reel": func() {
		status := Main("v1.2.3")
		// Scripts can tell only success from failure.
		if status != exitDone {
			fmt.Fprintln(os.Stderr, "exit", status)
		}
		os.Exit(status)
	}})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"sql": runSQL, "broker": startBroker, "await": awaitOutput,
	}})
}

// sql FILE STATEMENT prints the first cell of each row.
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sqlite.Open("sqlite:" + ts.MkAbs(args[0]))
	ts.Check(err)
	defer db.Close()
	rows, err := db.Query(args[1])
	ts.Check(err)
	defer rows.Close()
	for rows.Next() {
		var cell string
		ts.Check(rows.Scan(&cell))
		fmt.Fprintln(ts.Stdout(), cell)
	}
	ts.Check(rows.Err())
}

// broker starts an in-process broker at $KAFKA.
func startBroker(ts *testscript.TestScript, _ bool, _ []string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	ts.Check(err)
	ts.Defer(cluster.Close)
	ts.Setenv("KAFKA", "kafka://"+cluster.ListenAddrs()[0])
}

// await TEXT COMMAND... repeats a command until its output holds the text.
func awaitOutput(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && strings.Contains(ts.ReadFile("stdout"), args[0]) {
			return
		}
	}
	ts.Fatalf("never saw %q", args[0])
}
