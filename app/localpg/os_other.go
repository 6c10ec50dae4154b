//go:build !linux

package localpg

import "syscall"

// Only Linux can name a folder by its descriptor, or signal a parent's death.

func descriptorPath(_ uintptr, path string) string { return path }

func endWithParent(*syscall.SysProcAttr) {}
