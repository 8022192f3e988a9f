package file

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel"
)

// Each attempt at a step has a stage: a folder whose name is never used again.
// Linking its marker into place decides the step. After that the output changes
// only by renames out of the stage or into it, which anyone may carry out, and
// then the stage is removed. So a process that wakes late, when the step may have
// been undone or redone, finds no stage and can neither add nor remove a file.

// A point is a moment of a commit at which a process may pause or die.
type point string

const (
	pointWritten   point = "written"   // the step's files and marker are in the stage
	pointStaged    point = "staged"    // the stage is durable, and the step was still open
	pointMarked    point = "marked"    // the step is decided
	pointShown     point = "shown"     // the output shows one more of its files
	pointPublished point = "published" // the output shows them all, and the stage is still there
)

// commit stores m unless its step is decided, and reports whether it did. write gives
// the content of the file for each of m's subfolders, to several at once. check, if given, has the last word.
func (f *folder) commit(m marker, write func(i int, file *os.File) error, check func() error) (ours bool, err error) {
	if m.Stage, err = f.newStage(m.Mark); err != nil {
		return false, err
	}
	stage := f.own("staging", m.Stage)
	err = f.fill(stage, m, write)
	if err == nil && check != nil {
		err = check()
	}
	pruned := false
	if err == nil {
		pruned, err = f.isPruned(m.Mark)
	}
	if err != nil || pruned {
		return false, errors.Join(err, os.RemoveAll(stage))
	}
	if err := f.reached(pointStaged); err != nil {
		return false, err
	}
	// What the marker says counts, since over a network a link can fail and yet be made.
	linkErr := os.Link(filepath.Join(stage, "marker"), f.markerPath(m.Mark))
	stored, err := f.fate(m.Mark)
	if err != nil {
		if linkErr != nil {
			err = linkErr
		}
		return false, err
	}
	return stored.Stage == m.Stage, f.finish(m.Stage, stored)
}

func (f *folder) newStage(m reel.Mark) (name string, err error) {
	if m.ID == "" || strings.Trim(m.ID, "0123456789abcdef") != "" {
		return "", reel.Permanentf("a step's mark needs a hexadecimal ID, not %q", m.ID)
	}
	shelf := filepath.Dir(f.markerPath(m))
	if err := os.MkdirAll(shelf, 0o777); err != nil {
		return "", err
	}
	name = fmt.Sprintf("%s-%d-%s", m.ID, m.Step, rand.Text())
	if err := os.MkdirAll(f.own("staging", name), 0o777); err != nil {
		return "", err
	}
	if shelf != f.prepared {
		// The parent is not the sink's, and may be closed to it.
		_ = syncFolder(filepath.Dir(f.dir))
		if err := syncFolder(filepath.Dir(shelf), f.own("steps"), f.own(), f.dir); err != nil {
			return "", err
		}
		f.prepared = shelf
	}
	return name, nil
}

// stagedPath is where a stage holds the file for its marker's ith subfolder.
func stagedPath(stage string, i int) string {
	if i == 0 {
		return filepath.Join(stage, "data")
	}
	return filepath.Join(stage, "data."+strconv.Itoa(i))
}

func (f *folder) fill(stage string, m marker, write func(i int, file *os.File) error) error {
	var paths []string
	for i := range m.subfolders() {
		paths = append(paths, stagedPath(stage, i))
	}
	if err := createSynced(append(paths, filepath.Join(stage, "marker")), func(i int, file *os.File) error {
		if i < len(paths) {
			return write(i, file)
		}
		return json.NewEncoder(file).Encode(m)
	}); err != nil {
		return err
	}
	if err := f.reached(pointWritten); err != nil {
		return err
	}
	return syncFolder(stage, filepath.Dir(stage))
}

// finish removes a stage of a decided step, having published it if it is the one that committed.
func (f *folder) finish(name string, decided marker) error {
	stage := f.own("staging", name)
	if decided.State == stateCommitted && decided.Stage == name {
		if err := f.publish(stage, decided); err != nil {
			return err
		}
	}
	return os.RemoveAll(stage)
}

// settle stores m unless its step is decided, and returns the step's marker once
// that is durable and every decided step is finished.
func (f *folder) settle(m marker) (marker, error) {
	stored, err := f.fate(m.Mark)
	if errors.Is(err, fs.ErrNotExist) {
		// Losing the race may cost this attempt its stage, and then the winner's marker is there.
		_, commitErr := f.commit(m, nil, nil)
		if stored, err = f.fate(m.Mark); err != nil && commitErr != nil {
			err = commitErr
		}
	}
	if err == nil {
		err = f.syncShelf(m.Mark)
	}
	if err == nil {
		err = f.sweep()
	}
	return stored, err
}

// sweep finishes the stages of all decided steps. The others may be in use.
func (f *folder) sweep() error {
	stages, err := os.ReadDir(f.own("staging"))
	if err != nil {
		return unlessMissing(err)
	}
	for _, stage := range stages {
		id, rest, _ := strings.Cut(stage.Name(), "-")
		number, _, _ := strings.Cut(rest, "-")
		step, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			continue
		}
		decided, err := f.fate(reel.Mark{ID: id, Step: step})
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = f.finish(stage.Name(), decided)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// claim gives the folder to the first pipeline that writes, and refuses any other.
func (f *folder) claim(m reel.Mark) error {
	err := f.checkOwner(m)
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.offer(m, f.own(), map[string]string{"pipeline": m.Pipeline}); err == nil || errors.Is(err, fs.ErrExist) {
			err = f.checkOwner(m)
		}
	}
	return err
}

// checkOwner accepts any owner for the mark of a trial that has no pipeline.
func (f *folder) checkOwner(m reel.Mark) error {
	path := f.own("pipeline")
	owner, err := os.ReadFile(path)
	if name := strings.TrimSpace(string(owner)); err == nil && m.Pipeline != "" && name != m.Pipeline {
		return reel.Permanentf("%s holds the output of pipeline %q: give each pipeline a folder of its own, or delete %s if that one has ended for good",
			f.dir, name, path)
	}
	return err
}

// offer puts files of one line into dir, each whole and for good. It overwrites none, but fails with [fs.ErrExist].
func (f *folder) offer(m reel.Mark, dir string, lines map[string]string) error {
	stage, err := f.newStage(m)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(lines))
	var offers []string
	for _, name := range names {
		offers = append(offers, f.own("staging", stage, name))
	}
	err = createSynced(offers, func(i int, file *os.File) error {
		_, err := fmt.Fprintln(file, lines[names[i]])
		return err
	})
	for i := 0; i < len(names) && err == nil; i++ {
		err = os.Link(offers[i], filepath.Join(dir, names[i]))
	}
	return errors.Join(err, os.RemoveAll(f.own("staging", stage)), syncFolder(dir))
}

// syncShelf makes a step's marker durable, unless pruning has taken its shelf.
func (f *folder) syncShelf(m reel.Mark) error {
	err := syncFolder(filepath.Dir(f.markerPath(m)))
	if errors.Is(err, fs.ErrNotExist) {
		if pruned, _ := f.isPruned(m); pruned {
			return nil
		}
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
