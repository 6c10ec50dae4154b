//go:build !linux

package sandbox

// hostMemory is unknown here, since containers run in the Docker engine's virtual machine.
func hostMemory() int64 { return 0 }
