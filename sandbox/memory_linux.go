package sandbox

import "golang.org/x/sys/unix"

// hostMemory returns the machine's memory in bytes, or 0 if that is unknown.
func hostMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}
