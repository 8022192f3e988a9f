package reeltest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/reel/reel/reeltest"
)

// flawVariable is set by TestFindsFlaws, which runs the other tests in a
// child process because it needs them to fail.
const flawVariable = "REELTEST_FLAW"

func TestSource(t *testing.T) { reeltest.Source(t, logFixture(flaw(os.Getenv(flawVariable)))) }

func TestSink(t *testing.T) { reeltest.Sink(t, tableFixture(flaw(os.Getenv(flawVariable)))) }

func TestTables(t *testing.T) { reeltest.Sink(t, tablesFixture(flaw(os.Getenv(flawVariable)))) }

func TestFindsFlaws(t *testing.T) {
	for name, check := range map[string]string{
		"identity varies":                 "TestSource/Describe",
		"ignores Until":                   "TestSource/ClosedRange",
		"ignores limits":                  "TestSource/ByteLimit",
		"cannot go back":                  "TestSource/GoBack",
		"skips a record between steps":    "TestSource/RecordLimit",
		"seeks past the time":             "TestSource/SeekTime",
		"cancelling is permanent":         "TestSource/Cancel",
		"a new schema for each record":    "TestSource/RecordLimit",
		"an insert with an old row":       "TestSource/Empty",
		"a key column without a key":      "TestSource/Empty",
		"another schema when read again":  "TestSource/Reread",
		"ignores deletes":                 "TestTables/Changes",
		"ignores truncates":               "TestTables/Truncate",
		"writes a step to one table":      "TestTables/Write",
		"undoes only some tables":         "TestTables/Undo",
		"does not fence":                  "TestSink/Fence",
		"stores up to a reject":           "TestSink/Rejects",
		"changes the batch":               "TestSink/Write",
		"commits rows without a marker":   "TestSink/CancelledWrite",
		"no marker for an empty step":     "TestSink/EmptyBatch",
		"sees only its own ID":            "TestSink/BeginAcrossIDs",
		"ignores Replaces":                "TestSink/Replace",
		"undoes only a list's first part": "TestSink/Undo",
	} {
		t.Run(name, func(t *testing.T) {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", strings.Replace(check, "/", "/^", 1)+"$")
			child.Env = append(os.Environ(), flawVariable+"="+name)
			out, err := child.CombinedOutput()
			if err == nil || !strings.Contains(string(out), "--- FAIL: "+check+" ") {
				t.Errorf("%s did not fail (%v):\n%s", check, err, out)
			}
		})
	}
}
