//go:build !linux

package userns

import (
	"errors"
	"os/exec"
)

// Command prepares a command that cannot be started.
func Command(args ...string) *exec.Cmd { return &exec.Cmd{Args: args} }

// Start fails, since only Linux has user namespaces.
func Start(*exec.Cmd) error { return errors.New("user namespaces need Linux") }
