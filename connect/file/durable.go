package file

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// newSyncs returns a group for syncs that wait side by side, which a file system
// serves with few commits of its journal. Each holds a thread and a descriptor.
func newSyncs() *errgroup.Group {
	syncs := new(errgroup.Group)
	syncs.SetLimit(128)
	return syncs
}

// createSynced creates files side by side, and makes their content durable.
func createSynced(paths []string, write func(i int, file *os.File) error) error {
	syncs := newSyncs()
	for i, path := range paths {
		syncs.Go(func() error {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if err != nil {
				return err
			}
			if err = write(i, file); err == nil {
				err = file.Sync()
			}
			return errors.Join(err, file.Close())
		})
	}
	return syncs.Wait()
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
