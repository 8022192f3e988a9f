//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const usualPartitions = 4

// A workload owns all that a benchmark makes, and removes it at the end.
type workload struct {
	root, dir, broker string // root is the repository
	binary            string // the reel that the next run uses
	kafka             *kadm.Client
	datasets          map[shape]*dataset
	cleanups          []func() error
}

func uniqueName() string { return "reel_bench_" + strings.ToLower(rand.Text()[:10]) }

func (w *workload) open(ctx context.Context) (err error) {
	kafka, err := serverURL("REEL_TEST_KAFKA")
	if err != nil {
		return err
	}
	if w.root, err = output(command(ctx, "go", "list", "-m", "-f", "{{.Dir}}")); err != nil {
		return err
	}
	if _, err := w.installers(ctx, "from_apt /usr/bin/time time"); err != nil {
		return err
	}
	if w.dir, err = os.MkdirTemp("", "reel-bench-"); err != nil {
		return err
	}
	w.atEnd(func() error { return os.RemoveAll(w.dir) })
	if _, err := output(command(ctx, "go", "build", "-o", w.dir, filepath.Join(w.root, "cmd", "reel"))); err != nil {
		return err
	}
	w.binary = filepath.Join(w.dir, "reel")
	w.broker, w.datasets = strings.TrimPrefix(kafka, "kafka://"), map[shape]*dataset{}
	if w.kafka, err = kadm.NewOptClient(kgo.SeedBrokers(w.broker)); err != nil {
		return err
	}
	w.atEnd(func() error { w.kafka.Close(); return nil })
	return nil
}

// installers runs a script that may call those of scripts/install.sh.
func (w *workload) installers(ctx context.Context, script string, args ...string) (string, error) {
	return output(command(ctx, "bash", append([]string{"-euc", `source "$0"; ` + script, filepath.Join(w.root, "scripts", "install.sh")}, args...)...))
}

// install has an installer fill a folder in the cache, and returns its path.
func (w *workload) install(ctx context.Context, installer, folder string, packages ...string) (string, error) {
	return w.installers(ctx, installer+` "$cache/$1" "${@:2}"; echo "$cache/$1"`, append([]string{folder}, packages...)...)
}

func (w *workload) atEnd(cleanup func() error) { w.cleanups = append(w.cleanups, cleanup) }

func (w *workload) close() (err error) {
	for _, cleanup := range slices.Backward(w.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

func (w *workload) newTopic(ctx context.Context, partitions int) (string, error) {
	name := uniqueName()
	return name, w.createTopic(ctx, name, partitions)
}

func (w *workload) createTopic(ctx context.Context, name string, partitions int) error {
	// An interrupted request could still make a topic, which nothing would remove.
	if _, err := w.kafka.CreateTopic(context.WithoutCancel(ctx), int32(partitions), 1, nil, name); err != nil {
		return err
	}
	w.atEnd(func() error { _, err := w.kafka.DeleteTopic(context.Background(), name); return err })
	return nil
}

// deleteGroupAtEnd removes a consumer group, if a run has made it.
func (w *workload) deleteGroupAtEnd(name string) {
	w.atEnd(func() error { _, err := w.kafka.DeleteGroups(context.Background(), name); return err })
}

func (w *workload) topicURL(topic string) string { return "kafka://" + w.broker + "/" + topic }

// newPath returns a name that nothing in the workload's folder has.
func (w *workload) newPath() string { return filepath.Join(w.dir, uniqueName()) }

type settings map[string]any

// reel returns a run of a new pipeline. What pipeline leaves out is at its default.
func (w *workload) reel(ctx context.Context, pipeline settings, flags ...string) (*exec.Cmd, error) {
	name := uniqueName()
	pipeline["name"] = name
	text, err := yaml.Marshal(pipeline)
	if err != nil {
		return nil, err
	}
	w.deleteGroupAtEnd("reel." + name)
	cmd := command(ctx, w.binary, append([]string{"run"}, flags...)...)
	cmd.Dir = w.newPath() // and so a new ledger
	return cmd, errors.Join(os.Mkdir(cmd.Dir, 0o700), os.WriteFile(filepath.Join(cmd.Dir, "reel.yaml"), text, 0o600))
}
