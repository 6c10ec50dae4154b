package bwrap

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// refusedCalls reach parts of the kernel that no build needs and that escapes have used.
var refusedCalls = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_SETNS,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT,
	unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_QUOTACTL,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_SYSLOG,
}

// absentCalls look unimplemented, which makes their users fall back on older
// ones. A filter cannot read the flags of clone3.
var absentCalls = []uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}

// socketFamilies are those that a network namespace confines. AF_VSOCK, for one, is not.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

var auditArch = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64, "ppc64le": unix.AUDIT_ARCH_PPC64LE,
}

// Offsets in the kernel's seccomp_data, on a little-endian machine.
const (
	offsetCall     = 0
	offsetArch     = 4
	offsetFirstArg = 16
)

// tightFilter is for a sandbox that has no root.
func tightFilter() []unix.SockFilter {
	return filterRefusing(append([]uint32{unix.SYS_CHROOT}, refusedCalls...))
}

// rootFilter allows chroot, which package managers and servers use.
func rootFilter() []unix.SockFilter { return filterRefusing(refusedCalls) }

// encodeFilter returns a filter as bubblewrap reads it.
func encodeFilter(filter []unix.SockFilter) []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, filter) // the type has a fixed size
	return encoded
}

// filterRefusing returns a classic BPF program.
func filterRefusing(refused []uint32) []unix.SockFilter {
	const firstX32Call = 0x40000000
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	refuse := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM))
	absent := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))

	// Other calling conventions number their calls differently.
	program := []unix.SockFilter{
		load(offsetArch), jump(unix.BPF_JEQ, auditArch[runtime.GOARCH], 1, 0), verdict(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetCall), jump(unix.BPF_JGE, firstX32Call, 0, 1), absent,
	}
	when := func(call uint32, then ...unix.SockFilter) {
		program = append(append(program, jump(unix.BPF_JEQ, call, 0, uint8(len(then)))), then...)
	}
	for _, call := range refused {
		when(call, refuse)
	}
	for _, call := range absentCalls {
		when(call, absent)
	}
	// Every other namespace needs a capability, which only a new user namespace would give.
	for _, call := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
		when(call, load(offsetFirstArg), jump(unix.BPF_JSET, unix.CLONE_NEWUSER, 0, 1), refuse, allow)
	}
	families := []unix.SockFilter{load(offsetFirstArg)}
	for _, family := range socketFamilies {
		families = append(families, jump(unix.BPF_JEQ, family, 0, 1), allow)
	}
	families = append(families, verdict(unix.SECCOMP_RET_ERRNO|uint32(unix.EAFNOSUPPORT)))
	when(unix.SYS_SOCKET, families...)
	when(unix.SYS_SOCKETPAIR, families...)
	return append(program, allow)
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}
