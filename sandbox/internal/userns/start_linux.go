package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

const thisProgram = "/proc/self/exe"

// Command prepares to run this program with args. [Start] starts it.
func Command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: thisProgram, Args: append([]string{"pipeproof"}, args...), Env: []string{}, SysProcAttr: &syscall.SysProcAttr{}}
}

// Start starts a [Command] in a new user namespace.
func Start(cmd *exec.Cmd) error {
	ids, err := Find()
	if err != nil {
		return err
	}
	attr := cmd.SysProcAttr
	attr.Cloneflags |= syscall.CLONE_NEWUSER
	if os.Geteuid() != 0 {
		return startUnprivileged(cmd, ids)
	}
	attr.UidMappings = []syscall.SysProcIDMap{{HostID: 0, Size: 1}, {ContainerID: FirstID, HostID: ids.UID, Size: Size}}
	attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}, {ContainerID: FirstID, HostID: ids.GID, Size: Size}}
	attr.GidMappingsEnableSetgroups = true
	return cmd.Start()
}

// startUnprivileged has a shell wait until the ids are mapped. A program that
// started before that would not be root, and would lose its capabilities.
func startUnprivileged(cmd *exec.Cmd, ids Range) error {
	program, err := os.Open(thisProgram)
	if err != nil {
		return err
	}
	defer program.Close()
	waiting, mapped, err := os.Pipe()
	if err != nil {
		return err
	}
	defer waiting.Close()
	defer mapped.Close()
	cmd.Path, cmd.ExtraFiles = "/bin/sh", []*os.File{waiting, program}
	cmd.Args = append([]string{"sh", "-c", `read -r _ <&3 && exec /proc/self/fd/4 "$@" 3<&-`}, cmd.Args...)
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	err = errors.Join(mapWith("newuidmap", pid, os.Geteuid(), ids.UID), mapWith("newgidmap", pid, os.Getegid(), ids.GID))
	if err == nil {
		_, err = mapped.WriteString("\n")
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // err says why
	}
	return err
}

// mapWith runs newuidmap or newgidmap on a process.
func mapWith(program string, pid, own, first int) error {
	var args []string
	for _, number := range []int{pid, 0, own, 1, FirstID, first, Size} {
		args = append(args, strconv.Itoa(number))
	}
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
