package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzFile holds that a fault is an Error with a line of the file, and never repeats a password.
func FuzzFile(f *testing.F) {
	f.Add("url: ", "\nlist: [a, 'b']\ngroup: {count: 1_000}")
	f.Add("url: &a \"", "\"\nlist:\n  - *a\n  - |\n    text\n")
	f.Add("%YAML 1.2\n---\ngroup: {", "}\n...\n")
	f.Add("url: !!str ", "\n? a\n: b\n<<: *a")
	path := filepath.Join(f.TempDir(), "reel.yaml")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "zq7xj"
		text := before + "mysql://app:" + password + "@db/shop" + after
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var settings struct {
			URL   string   `yaml:"url" required:"a URL"`
			List  []string `yaml:"list"`
			Group struct {
				Count int `yaml:"count"`
			} `yaml:"group"`
		}
		top, err := Read(path)
		if err == nil {
			err = top.Decode(&settings)
		}
		if err == nil || strings.Contains(before+after, password) {
			return
		}
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Line > len(text) || strings.Contains(err.Error(), password) {
			t.Fatalf("%q: %v", text, err)
		}
	})
}
