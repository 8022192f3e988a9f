//go:build unix

package sqlite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/reel/reel"
)

// Whoever first opens a database in WAL mode makes its -wal and -shm files, with
// the database's permissions but as their own. All who write to it must write to those too.
var companions = [...]string{"-wal", "-shm"}

// protectOwner refuses a database whose writers this user would lock out by opening
// it. Call opened once it is open: its owner may have closed it in between.
func protectOwner(path string, turnsOnWAL bool) (opened func() error, err error) {
	harmless := func() error { return nil }
	path, err = filepath.EvalSymlinks(path)
	database, exists := statOf(path)
	if err != nil || !exists || !locksOut(database, path) {
		return harmless, nil
	}
	refusal := reel.Permanentf("the database is in WAL mode and belongs to user %d, whom the -wal and -shm files of another user would lock out: "+
		"run reel as that user, or while that user's program has it open, or let a shared group write to it and to its folder (chmod g+ws)", database.Uid)
	for _, suffix := range companions {
		switch companion, exists := statOf(path + suffix); {
		case exists && isOurs(companion):
			return nil, fmt.Errorf("%w; and remove this user's %s%s once no program has the database open", refusal, path, suffix)
		case !exists && (turnsOnWAL || inWALMode(path, database)):
			return nil, refusal
		}
	}
	return func() (err error) {
		for _, suffix := range companions {
			if companion, exists := statOf(path + suffix); exists && isOurs(companion) {
				err = errors.Join(refusal, os.Remove(path+suffix)) // nothing has been written through it
			}
		}
		return err
	}, nil
}

func statOf(path string) (*syscall.Stat_t, bool) {
	stat := new(syscall.Stat_t)
	return stat, syscall.Stat(path, stat) == nil
}

func isOurs(file *syscall.Stat_t) bool { return int(file.Uid) == os.Geteuid() }

// locksOut reports whether some who may write to the database could not write to
// a file that this user makes beside it. Its owner is taken to be in its group.
func locksOut(database *syscall.Stat_t, path string) bool {
	const root, groupWrites, allWrite = 0, 0o020, 0o022
	// SQLite hands root's files over to the database's owner.
	if isOurs(database) || os.Geteuid() == root || database.Mode&allWrite == allWrite {
		return false
	}
	if database.Mode&groupWrites == 0 {
		return database.Uid != root
	}
	group := os.Getegid()
	if folder, exists := statOf(filepath.Dir(path)); exists && (folder.Mode&syscall.S_ISGID != 0 || runtime.GOOS != "linux") {
		group = int(folder.Gid)
	}
	return group != int(database.Gid)
}

// headers keeps databases open for good, by device and inode: to close any
// descriptor of a file is to drop all the locks that the process holds on it.
var headers = struct {
	sync.Mutex
	files map[string]*os.File
}{files: map[string]*os.File{}}

// inWALMode reads the database's header. SQLite cannot be asked without making the files.
func inWALMode(path string, database *syscall.Stat_t) bool {
	const readVersionAt, wal = 19, 2
	headers.Lock()
	defer headers.Unlock()
	identity := fmt.Sprint(database.Dev, database.Ino)
	if headers.files[identity] == nil {
		file, err := os.Open(path)
		if err != nil {
			return false // nor can SQLite open it
		}
		headers.files[identity] = file
	}
	var version [1]byte
	_, err := headers.files[identity].ReadAt(version[:], readVersionAt)
	return err == nil && version[0] == wal
}
