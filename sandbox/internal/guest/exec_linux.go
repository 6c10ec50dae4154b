package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	codeCannotRun = 126
	codeNotFound  = 127
	codeSignalled = 128
	// outputGrace is how long output is still passed on after a command has
	// ended, while something that it started holds the pipe.
	outputGrace = 100 * time.Millisecond
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// children starts commands and, as the first process must, reaps every orphan.
type children struct {
	mu    sync.Mutex
	exits map[int]chan int // by process id
	pids  map[uint32]int   // by the host's id for the command
}

func reapChildren() *children {
	c := &children{exits: map[int]chan int{}, pids: map[uint32]int{}}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	go func() {
		for range ended {
			c.reap()
		}
	}()
	return c
}

func (c *children) reap() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		// A process stops, and does not end, while the watcher changes its exit code.
		if exit, ours := c.exits[pid]; ours && !status.Stopped() {
			delete(c.exits, pid)
			exit <- codeOf(status)
		}
	}
}

// start returns a function that waits for the command's exit code. The watcher may be nil.
func (c *children) start(id uint32, args []string, attr *syscall.ProcAttr, watcher *watcher) (func() int, error) {
	program, err := lookPath(args[0], attr.Dir, attr.Env)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	fork := forkExec
	if watcher != nil {
		fork = watcher.forkExec
	}
	pid, err := fork(program, args, attr)
	if err != nil {
		return nil, err
	}
	// When memory runs out, the kernel should pick the job and not the guest.
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("1000"), 0)
	exit := make(chan int, 1)
	c.exits[pid], c.pids[id] = exit, pid
	return func() int {
		code := <-exit
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pids, id)
		return code
	}, nil
}

// forkExec passes on none of the capabilities that the guest of a whole machine has only in order to watch.
func forkExec(program string, args []string, attr *syscall.ProcAttr) (int, error) {
	runtime.LockOSThread() // capabilities are a thread's own
	defer runtime.UnlockOSThread()
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return 0, err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	if err := unix.Capset(&header, &sets[0]); err != nil {
		return 0, err
	}
	return syscall.ForkExec(program, args, attr)
}

func (c *children) kill(id uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if pid, running := c.pids[id]; running {
		_ = unix.Kill(-pid, unix.SIGKILL) // it may have just ended
	}
}

func (c *children) signal(signal unix.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pid := range c.pids {
		_ = unix.Kill(pid, signal) // it may have just ended
	}
}

func (s *server) exec(req request, input io.Reader, out *frameWriter) (code int, err error) {
	args, dir := toStrings(req.Args), string(req.Path)
	var pipes *pipes
	// A command can open /dev/stdout only if the pipe is its user's.
	req.User.useFiles(func() { pipes, err = openPipes(req.OneOutput) })
	if err != nil {
		return 0, err
	}
	var watcher *watcher
	if req.Watch != nil {
		watcher = newWatcher(req)
		s.watchers.Store(req.ID, watcher)
		defer func() { watcher.stop(code) }()
	}
	wait, err := s.children.start(req.ID, args, &syscall.ProcAttr{
		Dir: dir, Env: toStrings(req.Env), Files: pipes.childFiles(), Sys: &syscall.SysProcAttr{Setsid: true, Credential: req.User.credential()},
	}, watcher)
	finish := pipes.pump(input, out)
	defer finish()
	if err == nil {
		return wait(), nil
	}
	code, text := explain(args[0], dir, err)
	return code, out.send(frameStderr, []byte(text+"\n"))
}

// explain words a failure to start as a shell would.
func explain(program, dir string, err error) (int, string) {
	if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
		return codeCannotRun, fmt.Sprintf("%s: the working directory %s does not exist", program, dir)
	}
	if errors.Is(err, unix.ENOENT) {
		return codeNotFound, program + ": command not found"
	}
	return codeCannotRun, fmt.Sprintf("%s: %v", program, err)
}

func lookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	path := defaultPath
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	for _, folder := range filepath.SplitList(path) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		program := filepath.Join(folder, name)
		if info, err := os.Stat(program); err == nil && !info.IsDir() && unix.Access(program, unix.X_OK) == nil {
			return program, nil
		}
	}
	return "", unix.ENOENT
}

// pipes are a command's input and its one or two outputs.
type pipes struct {
	ours, childs []*os.File
}

func openPipes(oneOutput bool) (*pipes, error) {
	count := 3
	if oneOutput {
		count = 2
	}
	p := &pipes{}
	for fd := range count {
		ours, childs, err := os.Pipe()
		if err != nil {
			closeAll(append(p.ours, p.childs...))
			return nil, err
		}
		if fd == 0 {
			ours, childs = childs, ours
		}
		p.ours, p.childs = append(p.ours, ours), append(p.childs, childs)
	}
	return p, nil
}

func (p *pipes) childFiles() []uintptr {
	return []uintptr{p.childs[0].Fd(), p.childs[1].Fd(), p.childs[len(p.childs)-1].Fd()}
}

// pump moves input and output until the function that it returns is called.
func (p *pipes) pump(input io.Reader, out *frameWriter) (finish func()) {
	closeAll(p.childs)
	stdin, outputs := p.ours[0], p.ours[1:]
	go func() {
		_, _ = io.Copy(stdin, input) // a command need not read its input
		stdin.Close()
	}()
	var passed sync.WaitGroup
	for i, pipe := range outputs {
		passed.Go(func() { passOutput(pipe, frameStdout+frameKind(i), out) })
	}
	return func() {
		stdin.Close()
		for _, pipe := range outputs {
			_ = pipe.SetReadDeadline(time.Now().Add(outputGrace)) // fails once the pipe has ended
		}
		passed.Wait()
	}
}

func passOutput(pipe *os.File, kind frameKind, out *frameWriter) {
	chunk := make([]byte, chunkSize)
	for {
		n, err := pipe.Read(chunk)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil || out.send(kind, chunk[:n]) != nil {
			pipe.Close()
			return
		}
	}
	// A slow host can use up the grace while the command's own output is still in the pipe.
	_ = pipe.SetReadDeadline(time.Time{})
	if rest := make([]byte, buffered(pipe)); len(rest) > 0 {
		n, _ := io.ReadFull(pipe, rest)
		_ = out.send(kind, rest[:n])
	}
	go func() {
		// A server that was left running must neither block on its output nor die of it.
		_, _ = io.Copy(io.Discard, pipe)
		pipe.Close()
	}()
}

func buffered(pipe *os.File) (size int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { size, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return size
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func toStrings(list [][]byte) []string {
	texts := make([]string, len(list))
	for i, text := range list {
		texts[i] = string(text)
	}
	return texts
}
