package main

import (
	"math"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
)

// heedMemoryCap has the collector work harder near a container's or a resource limit's cap, which Go does not
// see by itself. It leaves half for what the collector does not count: parsers in C, threads' stacks and git.
func heedMemoryCap() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	least := uint64(math.MaxInt64)
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_DATA, &limit) == nil {
		least = min(least, limit.Cur)
	}
	for _, file := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(file) // there is at most one, and only in a container does it hold a cap
		if bytes, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, bytes)
		}
	}
	debug.SetMemoryLimit(int64(least / 2))
}
