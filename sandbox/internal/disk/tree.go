// Package disk looks after the folders that sandboxes write: it measures and
// removes them without following a link, and sweeps up after a crash.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	blockSize = 512
	// entrySize is the least that a file counts for, so that empty ones fill a cap too.
	entrySize = 512
	// linuxOPath is O_PATH, which other systems do not define.
	linuxOPath = 0x200000
)

// Size returns the space that a tree takes. A job may be changing it meanwhile,
// and what vanishes is not counted.
func Size(dir string) int64 { return ChangedSince(dir, time.Unix(0, 0)) }

// ChangedSince is [Size] for only the files that changed after a time.
func ChangedSince(dir string, since time.Time) int64 {
	size, hasOtherOwners := measure(dir, since)
	if hasOtherOwners && os.Geteuid() != 0 {
		if whole, err := measureInNamespace(dir, since); err == nil {
			return whole
		}
	}
	return size
}

// measure also says whether it met a folder of another user, which it may not have been able to read.
func measure(dir string, since time.Time) (total int64, hasOtherOwners bool) {
	linked, self := map[uint64]bool{}, uint32(os.Geteuid())
	walk(unix.AT_FDCWD, dir, true, func(stat *unix.Stat_t) {
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Uid != self {
			hasOtherOwners = true
		}
		if time.Unix(stat.Ctim.Unix()).Before(since) {
			return
		}
		if stat.Nlink > 1 && stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			if linked[stat.Ino] {
				return
			}
			linked[stat.Ino] = true
		}
		total += max(stat.Blocks*blockSize, entrySize)
	})
	return total, hasOtherOwners
}

// Remove deletes a tree, including folders that a job made read-only or gave to another of its users.
func Remove(dir string) error {
	err := os.RemoveAll(dir)
	if errors.Is(err, fs.ErrPermission) {
		walk(unix.AT_FDCWD, dir, false, func(*unix.Stat_t) {})
		err = os.RemoveAll(dir)
	}
	if errors.Is(err, fs.ErrPermission) && removeInNamespace(dir) == nil {
		return nil
	}
	return err
}

// walk visits name and everything below it. It opens up folders whose modes
// shut their owner out, and with keepModes only for as long as it reads them.
func walk(parent int, name string, keepModes bool, visit func(*unix.Stat_t)) {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	visit(&stat)
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return
	}
	mode, needed := uint32(stat.Mode)&0o7777, uint32(0o700) //nolint:unconvert // 16 bits on macOS
	if keepModes {
		needed = 0o500
	}
	if mode&needed != needed && os.Geteuid() != 0 {
		chmodDir(parent, name, mode|needed)
		if keepModes {
			defer chmodDir(parent, name, mode)
		}
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	children, _ := dir.Readdirnames(-1)
	for _, child := range children {
		walk(fd, child, keepModes, visit)
	}
}

// chmodDir changes a folder, and nothing if a job has just swapped it for a link.
func chmodDir(parent int, name string, mode uint32) {
	if runtime.GOOS != "linux" {
		_ = unix.Fchmodat(parent, name, mode, unix.AT_SYMLINK_NOFOLLOW)
		return
	}
	if fd, err := unix.Openat(parent, name, linuxOPath|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		_ = unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
		unix.Close(fd)
	}
}

// Free returns the free space of the file system that holds dir, with each free
// inode counted as a file of the least size. It is zero when that is unknown.
func Free(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bfree)*int64(stat.Bsize) + int64(min(stat.Ffree, 1<<40))*entrySize //nolint:unconvert // 32 bits on macOS
}
