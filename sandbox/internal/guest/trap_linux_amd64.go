package guest

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

// systemCall returns the number of the call at which a thread has stopped, and the register of its first argument.
func systemCall(registers *unix.PtraceRegs) (number uint64, argument *uint64) {
	return registers.Orig_rax, &registers.Rdi
}
