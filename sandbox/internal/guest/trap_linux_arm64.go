package guest

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

func setFirstArgument(registers *unix.PtraceRegs, value uint64) { registers.Regs[0] = value }
