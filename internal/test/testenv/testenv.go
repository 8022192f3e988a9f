// Package testenv gives tests their own databases, topics and data files.
//
// Servers are named by the REEL_TEST_* variables that "scripts/servers env"
// prints. A test that needs a missing one is skipped, or fails when
// REEL_TEST_REQUIRE is set. If REEL_TEST_SKIPPED names a folder, each test that
// is skipped so leaves a line in a file of its name there: the pattern that runs
// it, a tab, and its package's folder. Servers are shared, so whatever a test
// makes has a unique name and is removed when the test ends.
//
// The package imports nothing else from this module, so that any package's
// own tests can import it.
package testenv

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. It is long because it only runs out in a test
// that fails anyway, and a busy machine must not make a sound one fail.
const patience = 60 * time.Second

// Require returns an environment variable, such as REEL_TEST_KAFKA_SASL.
// Without it the test is skipped, or fails when REEL_TEST_REQUIRE is set.
func Require(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		missing(t, variable+" is not set")
	}
	return value
}

// Long skips a test that needs a processor for many seconds, unless REEL_TEST_LONG is set.
func Long(t testing.TB) {
	t.Helper()
	Require(t, "REEL_TEST_LONG")
}

// noteSkip appends, since tests of two packages may have one name.
func noteSkip(list, test string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	top, _, _ := strings.Cut(test, "/")
	note, err := os.OpenFile(filepath.Join(list, top), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(note, "^%s$\t%s\n", strings.ReplaceAll(regexp.QuoteMeta(test), "/", "$/^"), dir)
	return errors.Join(err, note.Close())
}

func missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("REEL_TEST_REQUIRE") != "" {
		t.Fatalf("%s, and REEL_TEST_REQUIRE forbids skipping: see docs/contributing/testing.md", reason)
	}
	if list := os.Getenv("REEL_TEST_SKIPPED"); list != "" {
		must(t, "note the skip", noteSkip(list, t.Name()))
	}
	t.Skipf("%s: see docs/contributing/testing.md", reason)
}

// Program returns the path of a program on the PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, err.Error())
	}
	return path
}

// Data returns the path of a file in the folder REEL_TEST_DATA.
func Data(t testing.TB, file string) string {
	t.Helper()
	path := filepath.Join(Require(t, "REEL_TEST_DATA"), file)
	if _, err := os.Stat(path); err != nil {
		missing(t, err.Error())
	}
	return path
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a new name on each call, valid unquoted for a topic, pipeline,
// database, table or user. It is at most 32 characters, MySQL's limit for users.
func Name(t testing.TB) string {
	test := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "_")
	return "t_" + test[:min(len(test), 19)] + "_" + strings.ToLower(rand.Text()[:10])
}

// Eventually polls until done reports true, and fails the test after a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func must(t testing.TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

// Spark returns the URL of the Spark Connect server, spark://host:port.
func Spark(t testing.TB) string {
	t.Helper()
	return Require(t, "REEL_TEST_SPARK")
}
