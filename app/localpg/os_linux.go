package localpg

import (
	"fmt"
	"syscall"
)

func descriptorPath(fd uintptr, _ string) string { return fmt.Sprint("/proc/self/fd/", fd) }

// endWithParent asks for Postgres's immediate shutdown when this process dies.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }
