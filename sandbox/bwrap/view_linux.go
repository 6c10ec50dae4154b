package bwrap

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// view is the path of a running sandbox's root, through which the host samples
// what no cgroup counts. It is empty for a sandbox that is not running. Only
// mount points that the job cannot replace are read.
type view string

// processes returns the /proc folder of each process but the guest.
func (v view) processes() []string {
	if v == "" {
		return nil
	}
	var dirs []string
	entries, _ := os.ReadDir(filepath.Join(string(v), "proc")) // it may have just ended
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != 1 {
			dirs = append(dirs, filepath.Join(string(v), "proc", entry.Name()))
		}
	}
	return dirs
}

// sum adds up a field of one /proc file over all processes.
func (v view) sum(file, field string) (total int64) {
	for _, dir := range v.processes() {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		if _, rest, ok := strings.Cut(string(content), "\n"+field+":"); ok {
			line, _, _ := strings.Cut(rest, "\n")
			value, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
			total += value
		}
	}
	return total
}

func (v view) threads() int { return int(v.sum("status", "Threads")) }

func (v view) exceedsMemory(limit int64) bool {
	var shm unix.Statfs_t
	if v == "" || unix.Statfs(filepath.Join(string(v), "dev/shm"), &shm) != nil {
		return false
	}
	inFiles := int64(shm.Blocks-shm.Bfree) * shm.Bsize
	// Resident sizes are cheap to read, but count a page once for each process that shares it.
	if v.sum("status", "VmRSS")<<10+inFiles <= limit {
		return false
	}
	return v.sum("smaps_rollup", "Pss_Anon")<<10+max(inFiles, v.sum("smaps_rollup", "Pss_Shmem")<<10) > limit
}

func (v view) unlinkedBytes() int64 {
	if v == "" {
		return 0
	}
	return guest.UnlinkedBytes(filepath.Join(string(v), "proc"))
}
