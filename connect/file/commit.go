package file

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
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
	pointWritten   point = "written"   // the step's file is in the stage
	pointStaged    point = "staged"    // so is its marker
	pointMarked    point = "marked"    // the step is decided
	pointPublished point = "published" // the output shows it, and the stage is still there
)

// commit stores m unless its step is decided, and reports whether it did. If m
// has a format, write gives the file's content. check, if given, has the last word.
func (f *folder) commit(m marker, write func(*os.File) error, check func() error) (ours bool, err error) {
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

func (f *folder) fill(stage string, m marker, write func(*os.File) error) error {
	if m.Format != "" {
		if err := createSynced(filepath.Join(stage, "data"), write); err != nil {
			return err
		}
	}
	if err := f.reached(pointWritten); err != nil {
		return err
	}
	if err := createSynced(filepath.Join(stage, "marker"), func(file *os.File) error { return json.NewEncoder(file).Encode(m) }); err != nil {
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

func (f *folder) publish(stage string, m marker) error {
	if err := f.syncShelf(m.Mark); err != nil {
		return err
	}
	if err := f.reached(pointMarked); err != nil {
		return err
	}
	step := m.Step
	if m.Replaces != 0 {
		step = m.Replaces
	}
	for _, format := range formats {
		var err error
		if output := f.outputPath(m.ID, step, format); format == m.Format {
			err = os.Rename(filepath.Join(stage, "data"), output)
		} else if m.Replaces != 0 {
			err = os.Rename(output, filepath.Join(stage, "replaced."+format))
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
	if err := syncFolder(f.dir); err != nil {
		return err
	}
	return f.reached(pointPublished)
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
		if err = f.offerOwner(f.own("pipeline"), m); err == nil || errors.Is(err, fs.ErrExist) {
			err = f.checkOwner(m)
		}
	}
	return err
}

func (f *folder) checkOwner(m reel.Mark) error {
	path := f.own("pipeline")
	owner, err := os.ReadFile(path)
	if name := strings.TrimSpace(string(owner)); err == nil && name != m.Pipeline {
		return reel.Permanentf("%s holds the output of pipeline %q: give each pipeline a folder of its own, or delete %s if that one has ended for good",
			f.dir, name, path)
	}
	return err
}

func (f *folder) offerOwner(path string, m reel.Mark) error {
	name, err := f.newStage(m)
	if err != nil {
		return err
	}
	offer := f.own("staging", name, "pipeline")
	if err = createSynced(offer, func(file *os.File) error {
		_, err := fmt.Fprintln(file, m.Pipeline)
		return err
	}); err == nil {
		err = os.Link(offer, path)
	}
	return errors.Join(err, os.RemoveAll(filepath.Dir(offer)), syncFolder(f.own()))
}

func createSynced(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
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

// syncFolder makes the names in folders durable. Windows has no call for that.
func syncFolder(paths ...string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	for _, path := range paths {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
