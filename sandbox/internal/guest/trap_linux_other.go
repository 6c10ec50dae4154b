//go:build linux && !amd64 && !arm64

package guest

import "golang.org/x/sys/unix"

// On other processors no trap is set.
const nativeArch = 0

func systemCall(*unix.PtraceRegs) (number uint64, argument *uint64) { return 0, new(uint64) }
