package guest

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

func setFirstArgument(registers *unix.PtraceRegs, value uint64) { registers.Rdi = value }
