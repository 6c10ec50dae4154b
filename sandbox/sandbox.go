// Package sandbox is the contract for running untrusted code: create, exec,
// snapshot, destroy. It is the binary's own and promises no stable API.
//
// A sandbox has no network interface but loopback, none of the host's variables
// and none of its files but the system folders and what a [Spec] mounts.
package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// Paths inside every sandbox. Home and Temp are writable, and are what a
// snapshot keeps.
const (
	Home = "/home/runner"
	Temp = "/tmp"
	// ProxyAddr is where a sandbox with an egress socket finds it.
	ProxyAddr = "127.0.0.1:3128"
)

var (
	// ErrUnavailable means that this machine cannot start a sandbox. The error
	// that wraps it says how to mend that.
	ErrUnavailable = errors.New("no sandbox")
	// ErrBusy means that a snapshot was refused because a process is still running.
	ErrBusy = errors.New("a process is still running in the sandbox")
	// ErrUnsupported means that the back end cannot provide what a [Spec] asks
	// for. The error that wraps it names the feature.
	ErrUnsupported = errors.New("not supported by this sandbox")
	// ErrDestroyed means that the sandbox was used after Destroy.
	ErrDestroyed = errors.New("the sandbox is destroyed")
)

// UnavailableError is an [ErrUnavailable] with its two halves apart.
type UnavailableError struct {
	Cause string
	// Mend is a sentence that says what to do.
	Mend string
}

func (e *UnavailableError) Error() string {
	return ErrUnavailable.Error() + ": " + e.Cause + ". " + e.Mend
}

func (e *UnavailableError) Unwrap() error { return ErrUnavailable }

// Backend starts sandboxes within the limits that the operator gave it.
type Backend interface {
	Create(ctx context.Context, spec Spec) (Sandbox, error)
	// Gaps lists the caps that this machine cannot enforce in full.
	Gaps() []Gap
	// Close destroys every sandbox and snapshot that is left.
	Close() error
}

// Spec describes a sandbox.
type Spec struct {
	// From is the state to start in, copy-on-write. Nil starts empty.
	From Snapshot
	// Limits can only lower the back end's own; a zero field keeps it.
	Limits Limits
	// Mounts are host files and folders to show, read-only.
	Mounts []Mount
	// Caches are writable folders that outlive the sandbox.
	Caches []Cache
	// Egress is the host path of the proxy's unix socket. Empty means no way out.
	Egress string
	// CABundle, in PEM, takes the place of the system's trust store.
	CABundle []byte

	// Image is the container image to run in, in place of the host's system folders.
	Image string
	// Root gives the sandbox a writable system and a sudo that works, so that
	// commands can install system packages. Snapshots then keep those too. Commands
	// run as root, unless Image is empty and the system has a sudo of its own.
	Root bool
	// Services run beside the sandbox. Create returns once they are healthy.
	Services []Service
	// Containers says that commands may name a [Container].
	Containers bool
	// Images provides the images for all of these. A sandbox that starts from a
	// snapshot has the snapshot's image, root and services, whatever is asked for here.
	Images Images
}

// NeedsMachine names what the host's system folders and one user cannot provide, or is empty.
func (s Spec) NeedsMachine() string {
	switch {
	case s.Image != "":
		return "the image " + s.Image
	case len(s.Services) > 0:
		return "the service " + s.Services[0].Name
	case s.Root:
		return "running as root"
	case s.Containers:
		return "a container action"
	}
	return ""
}

// Service is a container that shares the sandbox's loopback. The job reaches it
// by name or as localhost, on the ports that it listens on and those in Ports.
type Service struct {
	Name string
	// Image is what it runs in. With none, it runs as an ordinary user with a [Home]
	// of its own and the sandbox's mounts: in a minimal system that has Packages, if
	// there are any, and else in the host's system folders. Docker needs an image.
	Image    string
	Packages []string
	// Env is added to the image's, as NAME=value.
	Env []string
	// Entrypoint and Args replace the image's when set.
	Entrypoint, Args []string
	Ports            []Port
	// Health replaces the image's health check when its Command is set.
	Health Health
	// StopSignal, such as SIGINT, replaces the image's.
	StopSignal string
	// Durable says that it loses nothing when it is stopped and started again,
	// which is how a snapshot keeps it. Any other service makes a snapshot [ErrBusy].
	Durable bool
}

// Port makes a service's port answer on another port of localhost as well.
type Port struct {
	Local, Service int
}

// Health says when a service is ready. Zero fields keep Docker's defaults.
type Health struct {
	// Command is run by the service's shell, and exits with 0 once it is ready.
	Command                        string
	Interval, Timeout, StartPeriod time.Duration
	Retries                        int
}

// Mount shows a host path inside the sandbox, read-only, even where the
// sandbox's host user could not enter the folders above it.
type Mount struct {
	Source, Target string
}

// Cache is a build cache. Sandboxes share one only when scope and name are equal.
type Cache struct {
	// Scope names who may write it: a repository, and a branch or pull request.
	Scope, Name string
	Target      string
}

// Sandbox is one running machine. Processes that a command leaves in the
// background live until Destroy, as they do between the steps of a job.
//
// Paths are the sandbox's own, and are resolved inside it, so no link can lead
// to a file of the host.
type Sandbox interface {
	// Exec runs a command and waits for it, but not for what it leaves running.
	// A failing command is an [Exit]; an error means that the sandbox broke or
	// that ctx ended, which kills the command.
	Exec(ctx context.Context, cmd Command) (Exit, error)
	// WriteFile creates or replaces a file, and the folders above it.
	WriteFile(ctx context.Context, path string, data []byte, mode fs.FileMode) error
	// ReadFile returns a regular file of at most limit bytes. It refuses a link,
	// and a missing file is [fs.ErrNotExist].
	ReadFile(ctx context.Context, path string, limit int64) ([]byte, error)
	// Snapshot keeps the present state, and the sandbox stays usable. It is
	// [ErrBusy] while a process is running.
	Snapshot(ctx context.Context) (Snapshot, error)
	// ImageEnv returns the variables that the sandbox's image sets, such as its
	// PATH, for the caller to build a [Command]'s environment on.
	ImageEnv() []string
	// Destroy kills every process and frees everything. It may be called twice.
	Destroy() error
}

// Snapshot is a frozen state that any number of sandboxes can start from.
type Snapshot interface {
	// Release frees the snapshot once nothing that started from it is left.
	Release() error
}

// Command is a program to run in a sandbox.
type Command struct {
	// Args[0] is looked up on the PATH in Env.
	Args []string
	// Env is the whole environment, as NAME=value.
	Env []string
	// Dir defaults to [Home].
	Dir string
	// Stdin is streamed to the command. Exec does not wait for a Read that is
	// still blocked when the command ends.
	Stdin io.Reader
	// When Stdout and Stderr are the same writer, their order is kept.
	Stdout, Stderr io.Writer
	// Timeout, when set, kills the command's process group, as [CapTime].
	Timeout time.Duration
	// Container, when set, is where the command runs. The [Spec] must allow that.
	Container *Container
	// Watch, when set, gets a record of the programs that the command starts and the files that it opens.
	Watch *Watch
}

// Exit is how a command ended.
type Exit struct {
	// Code is 128 plus the signal for a killed command, and 127 for a program
	// that was not found.
	Code int
	// Cap names the limit that the command ran into, if any. A cap that ends the
	// whole sandbox, as disk and time do, is also the exit of every later command.
	Cap Cap
	// Throttled says that [CapCPU] held the command back. It is apart from Cap
	// because it slows a command and never fails one.
	Throttled bool
}
