package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// maxProjectFile bounds the files of the repository that the host reads.
	maxProjectFile = 8 << 20
)

// Machine is the sandbox that a job is running in. What comes out of it is untrusted.
type Machine struct {
	workspace *Workspace
	box       sandbox.Sandbox
	session   *egress.Session
	// pulls is the way out for images. It is apart from session, whose requests count as the job's own.
	pulls   *egress.Session
	setting setting
	// services is the job.services context.
	services *eval.Object
	hasRoot  bool
	inImage  bool
	// allowsContainers says that container actions can run, and metContainerAction that the job has come to one.
	allowsContainers, metContainerAction bool
	// stepBegan is when the latest of the job's steps began.
	stepBegan time.Time
}

// tools are the programs that the job starts with.
func (m *Machine) tools() tools { return m.workspace.toolsFor(m.setting) }

// Path resolves a path against the workspace folder.
func (m *Machine) Path(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return path.Join(sandbox.Home, name[1:])
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(m.workspace.Dir(), name)
}

// ReadFile reads a file without following a link.
func (m *Machine) ReadFile(ctx context.Context, name string) ([]byte, error) {
	return m.box.ReadFile(ctx, m.Path(name), maxProjectFile)
}

// WriteFile creates or replaces a file, and the folders above it.
func (m *Machine) WriteFile(ctx context.Context, name, text string, mode fs.FileMode) error {
	return m.box.WriteFile(ctx, m.Path(name), []byte(text), mode)
}

// StartingEnv has what any program needs: a home, a PATH and the way out.
func (m *Machine) StartingEnv() []string {
	return append(egress.ProxyEnv(), "HOME="+sandbox.Home, "PATH="+systemPath, "LANG=C.UTF-8")
}

// Session is the sandbox's way out.
func (m *Machine) Session() *egress.Session { return m.session }

// Exec runs a program with exactly the variables that it is given.
func (m *Machine) Exec(ctx context.Context, command sandbox.Command) (sandbox.Exit, error) {
	return m.box.Exec(ctx, command)
}

// Shell runs a sh script in the workspace folder with none of the job's
// variables, and returns what it printed. An exit other than 0 is an error.
func (m *Machine) Shell(ctx context.Context, stdin io.Reader, script string, args ...string) (string, error) {
	var out strings.Builder
	err := m.stream(ctx, stdin, &out, script, args...)
	return out.String(), err
}

func (m *Machine) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	var stderr bytes.Buffer
	exit, err := m.box.Exec(ctx, sandbox.Command{
		Args:  append([]string{"/bin/sh", "-ec", `mkdir -p "$0" && cd "$0"` + "\n" + script, m.workspace.Dir()}, args...),
		Env:   []string{"HOME=" + sandbox.Home, "PATH=" + systemPath, "LANG=C.UTF-8"},
		Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	switch {
	case err != nil || exit.Code == 0:
		return err
	case exit.Cap != "":
		return fmt.Errorf("the sandbox's %s cap was reached", exit.Cap)
	default:
		return fmt.Errorf("exit code %d: %.400s", exit.Code, bytes.TrimSpace(stderr.Bytes()))
	}
}

func (m *Machine) close() {
	_ = m.box.Destroy() // the back end sweeps up what this leaves
	_ = m.session.Close()
	_ = m.pulls.Close()
}
