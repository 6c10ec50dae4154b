package bwrap

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// container is the host's end of one container. To the supervisor it is a
// command, whose input and output are the connection to the container's guest.
type container struct {
	client *guest.Client
	// stop ends it, as the end of its supervisor also does.
	stop func()
}

// pipeConn joins a command's output and input into one connection.
type pipeConn struct {
	*io.PipeReader
	*io.PipeWriter
}

func (c pipeConn) Close() error { return errors.Join(c.PipeReader.Close(), c.PipeWriter.Close()) }

func (w *whole) startContainer(ctx context.Context, plan containerPlan) (*container, error) {
	input, toGuest := io.Pipe()
	fromGuest, output := io.Pipe()
	var stderr box.ErrorOutput
	launcher := sandbox.Command{
		Args: []string{w.backend.portableGuestPath(), containerArg}, Env: []string{fewThreads}, Dir: "/",
		Stdin: io.MultiReader(encodePlan(plan), input), Stdout: discardOnceClosed{output}, Stderr: &stderr,
	}
	life, kill := context.WithCancel(context.Background())
	ended, supervisor := make(chan struct{}), w.supervisor
	go func() {
		defer close(ended)
		defer kill()
		_, _ = supervisor.Exec(life, launcher, false) // its end shows as a broken connection
		output.Close()
		input.Close()
	}()
	stop := func() {
		kill()
		<-ended
	}
	client, err := guest.Connect(ctx, pipeConn{fromGuest, toGuest}, nil, guest.Setup{})
	if err != nil {
		stop()
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("start a container: %s", cmp.Or(stderr.String(), err.Error())))
	}
	return &container{client: client, stop: stop}, nil
}

// discardOnceClosed keeps the supervisor's call open after the host has hung up
// on a container's guest, so that the call can still kill that container.
type discardOnceClosed struct{ pipe *io.PipeWriter }

func (d discardOnceClosed) Write(p []byte) (int, error) {
	_, _ = d.pipe.Write(p)
	return len(p), nil
}

// sudoRules keep a job's variables, so that root's commands still find the proxy,
// and the toolchains, which GitHub has on root's PATH too.
const sudoRules = `#` + runnerID + ` ALL=(ALL:ALL) NOPASSWD: ALL
Defaults !env_reset, !secure_path, always_set_home, !use_pty, !fqdn, !pam_acct_mgmt
`

// makeRunnerAnAdministrator gives the runner what it has on GitHub: sudo, and the folders for local programs.
func makeRunnerAnAdministrator(ctx context.Context, root *guest.Client) error {
	files := map[string]string{
		"/etc/sudoers.d/runner": sudoRules,
		"/etc/apt/apt.conf.d/90pipeproof": fmt.Sprintf("Acquire::http::Proxy %[1]q;\nAcquire::https::Proxy %[1]q;\nAPT::Get::Assume-Yes true;\n",
			"http://"+sandbox.ProxyAddr),
		// With no init system, a package would otherwise not start its server.
		"/usr/sbin/policy-rc.d":    "#!/bin/sh\nexit 0\n",
		"/usr/local/bin/systemctl": systemctlScript,
	}
	for name, content := range files {
		if err := root.WriteFile(ctx, name, []byte(content), 0o555); err != nil {
			return err
		}
	}
	// What is mounted below these folders is read-only, so chmod's exit code says nothing.
	const openFolders = "chmod a+rwx /opt /usr/share /usr/local /usr/local/*/ /usr/local/share/*/"
	_, err := root.Exec(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", openFolders}, Dir: "/", Stdout: io.Discard, Stderr: io.Discard}, true)
	return err
}

//go:embed systemctl.sh
var systemctlScript string
