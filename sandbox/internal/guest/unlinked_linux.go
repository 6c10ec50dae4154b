package guest

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// UnlinkedBytes returns the disk space held by files that were deleted but are still
// open, which no walk of a folder can find. proc is where a sandbox's /proc is.
func UnlinkedBytes(proc string) (total int64) {
	type fileID struct{ device, inode uint64 }
	seen := map[fileID]bool{}
	links, _ := filepath.Glob(filepath.Join(proc, "[0-9]*", "fd", "*")) // the pattern is well formed
	for _, link := range links {
		var stat unix.Stat_t
		var fileSystem unix.Statfs_t
		if unix.Stat(link, &stat) != nil || stat.Nlink > 0 || unix.Statfs(link, &fileSystem) != nil {
			continue
		}
		id := fileID{stat.Dev, stat.Ino}
		if fileSystem.Type != unix.TMPFS_MAGIC && !seen[id] {
			seen[id] = true
			total += stat.Blocks * 512
		}
	}
	return total
}
