package file

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
	"github.com/reel/reel/internal/limit"
)

// A subfolder is registered in .reel, under its key, before a marker names it. So the first
// spelling of a name keeps it among all workers, and an undo or a redo finds a step's
// files wherever they went, without touching a folder that the sink has not made its own.

const registerName = "folders"

func (f *folder) pathOf(sub string) string { return filepath.Join(f.dir, filepath.FromSlash(sub)) }

// lineage returns a subfolder and those above it, without the top.
func lineage(sub string) (subs []string) {
	for ; sub != top; sub = path.Dir(sub) {
		subs = append(subs, sub)
	}
	return subs
}

// isSubfolder guards against what a damaged .reel may name.
func isSubfolder(sub string) bool {
	_, err := filepath.Localize(sub)
	return err == nil && !strings.HasPrefix(sub, ".")
}

// readRegister brings f.registered up to date. An entry never changes, so it is read once.
func (f *folder) readRegister() error {
	entries, err := os.ReadDir(f.own(registerName))
	if unlessMissing(err) != nil {
		return err
	}
	registered, grown := make(map[string]string, len(entries)), false
	for _, entry := range entries {
		key := entry.Name()
		sub, known := f.registered[key]
		if strings.HasPrefix(key, ".") { // a file manager's
			continue
		} else if !known {
			text, err := os.ReadFile(f.own(registerName, key))
			if err != nil {
				return err
			}
			if sub, grown = strings.TrimSpace(string(text)), true; !isSubfolder(sub) {
				return reel.Permanentf("%s is damaged: restore it from a backup, or write the name of its table's folder into it", f.own(registerName, key))
			}
		}
		registered[key] = sub
	}
	if grown { // whoever made an entry may not have synced it yet
		if err := syncFolder(f.own(registerName), f.own()); err != nil {
			return err
		}
	}
	f.registered = registered
	return nil
}

// everywhere returns the top and all registered subfolders, or fails if one is out of reach.
func (f *folder) everywhere() ([]string, error) {
	f.registered = nil
	if err := f.readRegister(); err != nil {
		return nil, err
	}
	subs := slices.Sorted(maps.Values(f.registered))
	for _, sub := range subs {
		if err := f.checkWay(sub); err != nil {
			return nil, err
		}
	}
	return append(subs, top), nil
}

var errNoFolder = errors.New("is a link or a file, and a table's files go only into a real folder: move it away")

// checkWay fails if anything but folders, or nothing, stands on the way to a subfolder.
func (f *folder) checkWay(sub string) error {
	for _, sub := range slices.Backward(lineage(sub)) {
		found, err := os.Lstat(f.pathOf(sub))
		if err != nil {
			return unlessMissing(err)
		}
		if !found.IsDir() {
			return fmt.Errorf("%s %w", f.pathOf(sub), errNoFolder)
		}
	}
	return nil
}

// admit gives a step's outputs their subfolders, first come first served, and refuses those
// that cannot have theirs. It changes nothing, and returns by key what is still to be registered.
func (f *folder) admit(m reel.Mark, outputs []*output, refuse func(*output, error)) (fresh map[string]string, _ error) {
	if len(outputs) == 0 || outputs[0].sub == top {
		return nil, nil
	}
	if err := f.readRegister(); err != nil {
		return nil, err
	}
	fresh = map[string]string{}
	for _, o := range outputs {
		key := keyOf(o.sub)
		holder, held := f.registered[key]
		if !held {
			holder, held = fresh[key]
		}
		err := f.checkWay(o.sub)
		if err == nil && !held {
			err = f.checkUnowned(o.sub, m)
		}
		switch {
		case errors.Is(err, errNoFolder), errors.Is(err, syscall.ENAMETOOLONG), reel.IsPermanent(err):
			refuse(o, errors.New(err.Error())) // without its class, since only these records fail
		case err != nil:
			return nil, err
		case held && holder != o.sub:
			refuse(o, fmt.Errorf("its folder %q and the earlier %q are one on a file system that ignores case: set .table in a record transform, "+
				"or delete %s if the earlier one is gone for good", o.sub, holder, f.own(registerName, key)))
		case held:
		case len(f.registered)+len(fresh) >= limit.Tables:
			refuse(o, route.ErrTooMany)
		default:
			fresh[key] = o.sub
		}
	}
	return fresh, nil
}

// checkUnowned fails if a subfolder is, or lies in, the folder of another pipeline.
func (f *folder) checkUnowned(sub string, m reel.Mark) error {
	for _, sub := range lineage(sub) {
		if err := unlessMissing((&folder{dir: f.pathOf(sub)}).checkOwner(m)); err != nil {
			return err
		}
	}
	return nil
}

// register makes and registers subfolders. It fails with [fs.ErrExist] if another worker has
// taken one of the keys meanwhile. A name that the file system refuses shows here, while
// the step can still be aborted.
func (f *folder) register(m reel.Mark, fresh map[string]string) error {
	if len(fresh) == 0 {
		return nil
	}
	for _, sub := range fresh {
		if err := os.MkdirAll(f.pathOf(sub), 0o777); err != nil {
			return err
		}
	}
	if err := os.Mkdir(f.own(registerName), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := f.offer(m, f.own(registerName), fresh); err != nil {
		return err
	}
	return syncFolder(f.own())
}

// syncOutput makes the names in some subfolders durable, and their own. Users may delete any but the top.
func (f *folder) syncOutput(subs []string) error {
	syncs, seen := newSyncs(), map[string]bool{}
	syncs.Go(func() error { return syncFolder(f.dir) })
	for _, sub := range subs {
		for _, sub := range lineage(sub) {
			if !seen[sub] {
				seen[sub] = true
				syncs.Go(func() error { return unlessMissing(syncFolder(f.pathOf(sub))) })
			}
		}
	}
	return syncs.Wait()
}
