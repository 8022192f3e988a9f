package file

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"syscall"

	"github.com/reel/reel"
)

// denialsPass is true where access is also denied for a moment: to a file that a
// scanner or an indexer has open, or whose removal is pending.
var denialsPass = runtime.GOOS == "windows"

// errSettled means that another worker or a rewind has decided a step first.
var errSettled = errors.New("was settled by another worker")

// isOutage recognises the failures of a disk, a file server or this machine that pass.
// On Windows, 32 and 33 are another program's locks, 39 and 112 a full disk, and 53,
// 59, 64 and 121 a share that is out of reach.
func isOutage(err error) bool {
	code, ok := errors.AsType[syscall.Errno](err)
	if ok && runtime.GOOS == "windows" {
		return slices.Contains([]syscall.Errno{32, 33, 39, 112, 53, 59, 64, 121}, code)
	}
	return ok && (code.Temporary() || slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.ESTALE,
		syscall.ENOMEM, syscall.EBUSY, syscall.ENOTCONN, syscall.EHOSTDOWN, syscall.EHOSTUNREACH}, code))
}

// classify gives an error of the sink its class.
func classify(err error) error {
	const advice = "%w: the sink needs a folder that it may write to, on a file system with hard links"
	if errors.Is(err, errSettled) || isOutage(err) {
		return err
	} else if errors.Is(err, errNoFolder) {
		return reel.Permanent(err)
	} else if denialsPass && errors.Is(err, fs.ErrPermission) {
		return reel.Unknown(fmt.Errorf(advice, err))
	}
	for _, lasting := range []error{fs.ErrPermission, errors.ErrUnsupported, syscall.EROFS, syscall.ENOTDIR, syscall.ENAMETOOLONG} {
		if errors.Is(err, lasting) && !errors.Is(err, fs.ErrNotExist) {
			return reel.Permanentf(advice, err)
		}
	}
	return reel.Unknown(err)
}
