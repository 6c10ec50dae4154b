package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// port only names the socket file.
const port = "5432"

// cluster is the folder that Postgres owns: its data and its socket.
//
// Postgres reaches it through an inherited descriptor instead of its path. The
// path may be longer than a socket's name can be, or lead through a folder,
// such as root's home, that Postgres's account cannot enter.
type cluster struct {
	path, logPath string
	folder        *os.File
	binaries      string
	account       *syscall.Credential // nil unless this process is root
	temporary     bool
}

func openCluster(dir string, temporary bool) (*cluster, error) {
	c := &cluster{path: filepath.Join(dir, "cluster"), logPath: filepath.Join(dir, "postgres.log"), temporary: temporary}
	version, err := os.ReadFile(filepath.Join(c.path, "data", "PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if c.binaries, err = findBinaries(strings.TrimSpace(string(version))); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.path, 0o700); err != nil {
		return nil, err
	}
	if c.account, err = claim(c.path); err != nil {
		return nil, err
	}
	c.folder, err = os.Open(c.path)
	return c, err
}

func (c *cluster) shortPath() string { return descriptorPath(c.folder.Fd(), c.path) }

// inherited is a path in the cluster as a command sees it.
func (c *cluster) inherited(name string) string {
	const firstExtraFile = 3
	return filepath.Join(descriptorPath(firstExtraFile, c.path), name)
}

func (c *cluster) command(ctx context.Context, folder *os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.binaries, program), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{folder}
	// In its own session, Postgres outlasts a Ctrl-C until the App has drained.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.account, Setsid: true}
	return cmd
}

func (c *cluster) run(ctx context.Context, program string, args ...string) error {
	cmd := c.command(ctx, c.folder, program, args...)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, errors.Join(ctx.Err(), err), bytes.TrimSpace(out))
	}
	return nil
}

// initialise builds the data folder aside, so that half of one is never used.
func (c *cluster) initialise(ctx context.Context) error {
	data, unfinished := filepath.Join(c.path, "data"), filepath.Join(c.path, "unfinished")
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(unfinished); err != nil {
		return err
	}
	args := []string{"--pgdata", c.inherited("unfinished"), "--username", superuser, "--auth", "trust", "--encoding", "UTF8", "--no-locale"}
	if c.temporary {
		args = append(args, "--no-sync")
	}
	if err := c.run(ctx, "initdb", args...); err != nil {
		return err
	}
	return os.Rename(unfinished, data)
}

// lock returns the folder, locked, or nil if Postgres holds the lock.
func (c *cluster) lock() (*os.File, error) {
	folder, err := os.Open(c.path)
	if err != nil {
		return nil, err
	}
	if free, err := tryLock(folder, syscall.LOCK_EX); !free {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func (c *cluster) alive() (bool, error) {
	folder, err := c.lock()
	if folder == nil {
		return err == nil, err
	}
	// Closing alone would leave the lock with any child that is being forked.
	return false, errors.Join(syscall.Flock(int(folder.Fd()), syscall.LOCK_UN), folder.Close())
}

func (c *cluster) start(ctx context.Context) error {
	if err := c.initialise(ctx); err != nil {
		return err
	}
	folder, err := c.lock()
	if folder == nil {
		return err
	}
	defer folder.Close()
	// The lock was free, so these are left from a crash.
	for _, stale := range []string{"data/postmaster.pid", ".s.PGSQL." + port + ".lock"} {
		if err := os.RemoveAll(filepath.Join(c.path, stale)); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(c.logPath, os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := c.command(context.WithoutCancel(ctx), folder, "postgres",
		"-D", c.inherited("data"), "-k", c.inherited(""), "-p", port, "-c", "listen_addresses=", "-c", "max_connections=200")
	cmd.Stdout, cmd.Stderr = log, log
	if c.temporary {
		cmd.Args = append(cmd.Args, "-F", "-c", "full_page_writes=off", "-c", "shared_buffers=32MB")
		endWithParent(cmd.SysProcAttr)
	}
	started := make(chan error)
	go func() {
		// The kernel takes the starting thread for the parent, so that must live on.
		runtime.LockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // reaps it; its log says why it ended
		}
	}()
	return <-started
}

func (c *cluster) stop(ctx context.Context) error {
	var refused error
	asked := false
	err := poll(ctx, func() (bool, error) {
		alive, err := c.alive()
		// A server that has only just started has no pid file yet, so ask again.
		if alive && !asked {
			refused = c.run(ctx, "pg_ctl", "stop", "--pgdata", c.inherited("data"), "--mode", "fast", "--no-wait")
			asked = refused == nil
		}
		return !alive, err
	})
	if err != nil {
		return fmt.Errorf("stop the private Postgres: %w", errors.Join(err, refused))
	}
	return nil
}

func (c *cluster) lastLogLines() string {
	log, err := os.ReadFile(c.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
