package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/backends"
	"github.com/pipeproof/pipeproof/sandbox/images"
)

// sandboxes tries each back end by itself, which can only warn, and then the
// one that jobs would get.
func sandboxes(ctx context.Context, host config.Host) []Check {
	var checks []Check
	if host.Backend != backends.Docker {
		checks = append(checks, bubblewrap(ctx, host), wholeMachine(ctx, host))
	}
	if host.Backend != backends.Bubblewrap {
		checks = append(checks, docker(ctx, host))
	}
	backend, err := backends.Open(ctx, host)
	if err != nil {
		return append(checks, broken("sandbox", Fail, err))
	}
	defer backend.Close()
	if err := tryOut(ctx, backend, sandbox.Spec{}); err != nil {
		return append(checks, broken("sandbox", Fail, err))
	}
	return append(checks, passed("sandbox", "ran a command, took a snapshot and started from it"), caps(backend.Gaps()))
}

// broken splits an error of a back end into what happened and what to do.
func broken(name string, status Status, err error) Check {
	check := Check{Name: name, Status: status, Detail: err.Error(), Mend: "See docs/sandbox.md"}
	if unavailable, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
		check.Detail, check.Mend = unavailable.Cause, unavailable.Mend
	}
	return check
}

func bubblewrap(ctx context.Context, host config.Host) Check {
	backend, err := backends.OpenBubblewrap(host)
	if err == nil {
		err = errors.Join(tryOut(ctx, backend, sandbox.Spec{}), backend.Close())
	}
	if err != nil {
		return broken("bubblewrap", Warn, err)
	}
	version, _ := versionOf(ctx, "bwrap") // it has just run
	return passed("bubblewrap", version+", with user namespaces, overlays and seccomp")
}

// wholeMachine tries the users and namespaces, but gets no system, since building one takes minutes.
func wholeMachine(ctx context.Context, host config.Host) Check {
	const name = "whole-machine"
	lacks := func(what string, err error) Check {
		cause, mend, hasMend := strings.Cut(err.Error(), "; ")
		if !hasMend {
			return broken(name, Warn, err)
		}
		return Check{Name: name, Status: Warn, Detail: cause + ", so " + what, Mend: strings.ToUpper(mend[:1]) + mend[1:]}
	}
	if err := images.CheckUsers(); err != nil {
		return lacks("jobs with `sudo`, `container:` or `services:` need Docker", err)
	}
	if err := tryWholeMachine(ctx, host); err != nil {
		return broken(name, Warn, err)
	}
	if host.Image != "" {
		return passed(name, "has users of its own, and takes its system from "+host.Image)
	}
	if err := images.CheckCanBuild(ctx); err != nil {
		return lacks("jobs with `sudo` need Docker", err)
	}
	return passed(name, "has users of its own, and builds its system with mmdebstrap")
}

func tryWholeMachine(ctx context.Context, host config.Host) error {
	backend, err := backends.OpenBubblewrap(host)
	if err != nil {
		return err
	}
	return errors.Join(tryOut(ctx, backend, sandbox.Spec{Containers: true}), backend.Close())
}

// docker starts no container, since that could mean pulling an image that no job needs.
func docker(ctx context.Context, host config.Host) Check {
	backend, err := backends.OpenDocker(ctx, host)
	if err != nil {
		check := broken("docker", Warn, err)
		check.Detail += ", so nothing can stand in where bubblewrap or a whole machine does not work"
		return check
	}
	defer backend.Close()
	if !backend.ShieldsRoot() {
		return Check{
			Name: "docker", Status: Warn,
			Detail: backend.Version() + "; a job that runs as root in a container is the host's root, with few capabilities",
			Mend:   "Use a rootless engine or userns-remap, or install gVisor and set PIPEPROOF_SANDBOX_RUNTIME=runsc",
		}
	}
	return passed("docker", backend.Version())
}

// tryOut does what every job does. Closing the back end frees what it made.
func tryOut(ctx context.Context, backend sandbox.Backend, spec sandbox.Spec) error {
	for _, script := range []string{"echo kept >file", `test "$(cat file)" = kept`} {
		box, err := backend.Create(ctx, spec)
		if err != nil {
			return err
		}
		var output strings.Builder
		exit, err := box.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", script}, Stdout: &output, Stderr: &output})
		if err != nil {
			return err
		}
		if exit.Code != 0 {
			return fmt.Errorf("`%s` exited with %d in the sandbox: %s", script, exit.Code, cmp.Or(string(exit.Cap), output.String()))
		}
		spec.From, err = box.Snapshot(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

func caps(gaps []sandbox.Gap) Check {
	if len(gaps) == 0 {
		return passed("caps", "memory, processes, CPU, disk, output and time are all enforced")
	}
	var reasons, mends []string
	for _, gap := range gaps {
		reasons, mends = append(reasons, fmt.Sprintf("%s: %s", gap.Cap, gap.Reason)), append(mends, gap.Mend)
	}
	return Check{Name: "caps", Status: Warn, Detail: strings.Join(reasons, "; "), Mend: strings.Join(slices.Compact(mends), ". ")}
}
