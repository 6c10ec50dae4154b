package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/mux"
)

// The hook is in init so that it holds for every program that can start a
// sandbox, and so that the guest does not pay for the packages after this one.
func init() {
	if len(os.Args) == 2 && os.Args[1] == tracerArg {
		code, err := runTracer()
		if err != nil {
			fmt.Fprintln(os.Stderr, "sandbox tracer:", err)
			code = codeCannotRun
		}
		os.Exit(code)
	}
	if len(os.Args) != 2 || os.Args[1] != Arg {
		return
	}
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox guest:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

type server struct {
	mux      *mux.Session
	children *children
	// watchers holds, by its id, the watcher of each command whose trace is still to be sent.
	watchers sync.Map
}

type stdio struct {
	io.Reader
	io.WriteCloser
}

func serve() error {
	if os.Getpid() != 1 {
		return errors.New("this mode is only for the first process of a sandbox")
	}
	// The job has the same user, and must not trace the guest or open its streams.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// Whatever the host's own parent left open must not reach the job. Only a
	// container, which inherits nothing, can lack this call.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	unix.Umask(0o022)
	runtime.GOMAXPROCS(1)
	reserveThreads(4)
	// These would end a Go program. They are caught and not ignored, since commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT,
		unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS, unix.SIGFPE, unix.SIGSTKFLT)
	s := &server{mux: mux.New(stdio{os.Stdin, os.Stdout}, false), children: reapChildren()}
	for stream := range s.mux.Incoming() {
		go s.answer(stream)
	}
	return nil // the host hung up, and the kernel ends every process with this one
}

// reserveThreads leaves idle threads with the runtime, which would crash if it
// needed a new one while the job holds every process that the cap allows.
func reserveThreads(count int) {
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

func (s *server) answer(stream *mux.Stream) {
	defer stream.Close()
	var req request
	if err := readMessage(stream, &req, io.Discard, io.Discard); err != nil {
		return
	}
	out := &frameWriter{to: stream}
	var res result
	var err error
	switch req.Op {
	case opSetup:
		err = s.setUp(req.Setup)
	case opExec:
		res.Code, err = s.exec(req, stream, out)
	case opKill:
		s.children.kill(req.ID)
	case opWrite:
		req.User.useFiles(func() { err = writeFile(string(req.Path), stream, req.Size, req.Mode) })
	case opRead:
		req.User.useFiles(func() { err = readFile(string(req.Path), req.Size, out) })
		res.Missing = errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
	case opTrace:
		err = s.sendTrace(req.ID, out)
	case opBusy:
		res.Busy = staysBusy()
	case opSignal:
		s.children.signal(unix.Signal(req.Signal))
	case opUnlinked:
		res.Size = UnlinkedBytes("/proc")
	default:
		err = fmt.Errorf("unknown operation %q: the guest is of another version", req.Op)
	}
	if err != nil {
		res.Error = err.Error()
	}
	_ = out.sendMessage(res) // if this fails, the host has hung up
}

func (s *server) setUp(setup Setup) error {
	if err := lowerLimits(setup); err != nil {
		return err
	}
	var errs []error
	if setup.Egress {
		_, port, _ := strings.Cut(sandbox.ProxyAddr, ":")
		number, err := strconv.Atoi(port)
		errs = append(errs, err, forward(number, func() (Conn, error) { return s.mux.Open(), nil }))
	}
	for from, to := range setup.Forward {
		errs = append(errs, forward(from, func() (Conn, error) { return dialLoopback(to) }))
	}
	return errors.Join(errs...)
}

func lowerLimits(setup Setup) error {
	const openFiles = 65536 // as on GitHub's runners
	limits := map[int]uint64{unix.RLIMIT_CORE: 0, unix.RLIMIT_NOFILE: openFiles}
	if setup.MaxProcesses > 0 {
		limits[unix.RLIMIT_NPROC] = setup.MaxProcesses
	}
	if setup.MaxFileSize > 0 {
		limits[unix.RLIMIT_FSIZE] = setup.MaxFileSize
	}
	for resource, limit := range limits {
		var now syscall.Rlimit
		if err := syscall.Getrlimit(resource, &now); err != nil {
			return err
		}
		limit = min(limit, now.Max)
		if err := syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			return fmt.Errorf("set resource limit %d: %w", resource, err)
		}
	}
	return nil
}

// staysBusy gives processes that are about to end a moment to do so.
func staysBusy() bool {
	for range 10 {
		// Signal 0 to -1 probes every process but this one.
		if errors.Is(unix.Kill(-1, 0), unix.ESRCH) {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}
