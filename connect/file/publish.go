package file

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// publish makes the output show a committed step. Any number of processes may be at it,
// and each may start where another has died.
func (f *folder) publish(stage string, m marker) error {
	if err := f.syncShelf(m.Mark); err != nil {
		return err
	}
	if err := f.reached(pointMarked); err != nil {
		return err
	}
	changed, err := f.withdraw(stage, m)
	if err != nil {
		return err
	}
	for i, sub := range m.subfolders() {
		if err := f.show(stagedPath(stage, i), sub, f.outputPath(sub, m.ID, cmp.Or(m.Replaces, m.Step), m.Format)); err != nil {
			return err
		}
		if err := f.reached(pointShown); err != nil {
			return err
		}
	}
	if err := f.syncOutput(append(changed, m.subfolders()...)); err != nil {
		return err
	}
	return f.reached(pointPublished)
}

// show moves a staged file to its place, unless somebody has.
func (f *folder) show(staged, sub, output string) error {
	if err := f.checkWay(sub); err != nil {
		return err
	}
	err := moveStaged(staged, output)
	if errors.Is(err, fs.ErrNotExist) { // users may take a subfolder away at any time
		if err = os.MkdirAll(f.pathOf(sub), 0o777); err == nil {
			err = moveStaged(staged, output)
		}
	}
	return err
}

// moveStaged tells a staged file that is gone, which is no failure, from a missing destination.
func moveStaged(staged, output string) error {
	err := os.Rename(staged, output)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(staged); err != nil {
			return unlessMissing(err)
		}
	}
	return err
}

// withdraw moves into a redo's stage the old files that no new one will overwrite. It
// returns the subfolders that have lost one, to this process or to another.
func (f *folder) withdraw(stage string, m marker) (changed []string, _ error) {
	if m.Replaces == 0 {
		return nil, nil
	}
	subs, err := f.everywhere()
	if err != nil {
		return nil, err
	}
	overwritten := map[string]string{}
	for _, sub := range m.subfolders() {
		overwritten[sub] = m.Format
	}
	for _, sub := range subs {
		for _, format := range formats {
			if overwritten[sub] == format {
				continue
			}
			replaced := filepath.Join(stage, "replaced."+keyOf(sub)+"."+format)
			if err := unlessMissing(os.Rename(f.outputPath(sub, m.ID, m.Replaces, format), replaced)); err != nil {
				return nil, err
			}
			if _, err := os.Lstat(replaced); !errors.Is(err, fs.ErrNotExist) {
				changed = append(changed, sub)
			}
		}
	}
	return changed, nil
}
