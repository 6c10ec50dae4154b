package guest

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

// systemCall returns the number of the call at which a thread has stopped, and the register of its first argument.
func systemCall(registers *unix.PtraceRegs) (number uint64, argument *uint64) {
	return registers.Regs[8], &registers.Regs[0]
}
