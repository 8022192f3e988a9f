// Command mutate shows that the tests bite. It removes each safety rule in turn,
// in a copy of its file that only the compiler sees, and requires a test to fail.
//
// Run it in the repository's root: go run ./internal/test/mutate [RULE...]
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	chosen := rules
	if names := os.Args[1:]; len(names) > 0 {
		chosen = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !slices.Contains(names, r.name) })
		if len(chosen) != len(names) {
			fmt.Fprintln(os.Stderr, "mutate: name each rule once, as internal/test/mutate/rules.go spells it")
			os.Exit(2)
		}
	}
	status := 0
	for _, r := range chosen {
		began := time.Now()
		if evidence, err := r.remove(); err != nil {
			fmt.Printf("FAIL %s: %v\n", r.name, err)
			status = 1
		} else {
			fmt.Printf("ok   %s (%.0fs): %s fails: %s\n", r.name, time.Since(began).Seconds(), r.test, evidence)
		}
	}
	os.Exit(status)
}

// remove runs the rule's test without the rule, and returns the line that shows it missing.
func (r rule) remove() (evidence string, err error) {
	dir, err := os.MkdirTemp("", "reel-mutate-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	overlay, err := r.writeOverlay(dir)
	if err != nil {
		return "", err
	}
	// Leaving out the debug information halves the time to link.
	test := exec.Command("go", "test", "-overlay", overlay, "-ldflags=-s -w", "-vet=off", "-count=1", "-failfast", "-run", r.test, r.pkg)
	test.Env = append(os.Environ(), "REEL_TEST_REQUIRE=1", "REEL_TEST_LONG=1")
	output, err := test.CombinedOutput()
	if err == nil {
		return "", fmt.Errorf("%s passes without the rule", r.test)
	}
	// A mutant that does not compile, or a missing server, fails too, but not in these words.
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, r.says) && strings.Contains(string(output), "--- FAIL: ") {
			return strings.TrimSpace(line), nil
		}
	}
	return "", fmt.Errorf("%s did not fail with %q (%w):\n%s", r.test, r.says, err, output)
}

func (r rule) writeOverlay(dir string) (path string, err error) {
	source, err := os.ReadFile(r.file)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), r.code); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once: bring internal/test/mutate/rules.go up to date", r.file, r.code, n)
	}
	mutant, path := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{r.file: mutant}})
	return path, errors.Join(err,
		os.WriteFile(mutant, []byte(strings.Replace(string(source), r.code, r.without, 1)), 0o600),
		os.WriteFile(path, overlay, 0o600))
}
