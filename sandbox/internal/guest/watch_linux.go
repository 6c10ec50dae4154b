package guest

import (
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A watcher records the programs that one command starts, and the files that are opened meanwhile.
type watcher struct {
	req   request
	opens *opens
	// traced holds the record of a command that a tracer watched.
	traced *os.File

	mu sync.Mutex
	*recorder
	// command is known from the request. Its memory is still the guest's when it is trapped.
	command execution
	// pidfds tell when each living process ends, and how.
	pidfds  map[int]int
	stopped bool
}

func newWatcher(req request) *watcher {
	return &watcher{req: req, opens: watchOpens(toStrings(req.Watch.Folders)), recorder: newRecorder(req), pidfds: map[int]int{}}
}

// forkExec starts the command from a new thread that has the trap.
func (w *watcher) forkExec(program string, args []string, attr *syscall.ProcAttr) (pid int, err error) {
	w.command = execution{path: program, dir: attr.Dir, args: joinWords(w.req.Args), env: joinWords(w.req.Env)}
	if !path.IsAbs(program) {
		w.command.path = path.Join(attr.Dir, program)
	}
	calls := []uint32{unix.SYS_EXECVE, unix.SYS_EXECVEAT}
	// A signal can make a trapped call return, which no program expects of exit. So exits are trapped only to change one.
	if len(w.inverted)+len(w.forgiven) > 0 {
		calls = append(calls, unix.SYS_EXIT_GROUP)
	}
	var thread sync.WaitGroup
	thread.Go(func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends with its trap
		trap, trapErr := trapThread(calls...)
		switch {
		case trapErr == nil:
			go trap.serve(w.look)
			whileForking(func() { pid, err = forkExec(program, args, attr) })
		case errors.Is(trapErr, unix.EINVAL):
			pid, w.traced, err = startTracer(w.req, *attr)
		default:
			w.missed = "this sandbox may not watch programs: " + trapErr.Error()
			pid, err = forkExec(program, args, attr)
		}
	})
	thread.Wait()
	return pid, err
}

func (w *watcher) look(call *heldCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.collectExits()
	thread := int(call.thread)
	if call.call == unix.SYS_EXIT_GROUP {
		pid, _ := family(thread)
		w.changeExit(pid, call.args[0], call.repeatWith)
		return
	}
	e, err := w.command, error(nil)
	if len(w.programs) > 0 {
		e, err = readExecution(call)
	}
	if errors.Is(err, os.ErrPermission) {
		w.missed = "a process that cannot be inspected started a program"
	}
	if err != nil {
		return
	}
	if pid := w.started(thread, e); pid != 0 {
		w.pidfds[pid], _ = unix.PidfdOpen(pid, 0) // it fails for a process that was killed, which then counts as ended
	}
}

func (w *watcher) collectExits() {
	for pid, pidfd := range w.pidfds {
		if code, reaped := exitOfProcess(pidfd); reaped {
			w.ended(pid, code)
			unix.Close(pidfd)
			delete(w.pidfds, pid)
		}
	}
}

// stop ends the record, with the command's own exit code. What the command left running goes on unrecorded.
func (w *watcher) stop(code int) {
	w.opens.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.collectExits()
	for _, pidfd := range w.pidfds {
		unix.Close(pidfd)
	}
	if len(w.programs) > 0 {
		w.programs[0].Code = code
	}
}

func (s *server) sendTrace(id uint32, out *frameWriter) error {
	found, watched := s.watchers.LoadAndDelete(id)
	if !watched {
		return errors.New("the command was not watched")
	}
	w, to := found.(*watcher), stdoutWriter{out}
	// The trap holds on to the watcher for as long as a background process lives.
	defer func() { w.recorder, w.opens = nil, nil }()
	if w.traced != nil {
		defer w.traced.Close()
		sent, err := io.Copy(to, io.NewSectionReader(w.traced, 0, maxTraceBytes))
		if err != nil {
			return err
		} else if sent == 0 {
			w.missed = "the command was killed before its programs were recorded"
		}
	}
	return errors.Join(w.send(to), w.opens.send(to))
}

type stdoutWriter struct{ frames *frameWriter }

func (w stdoutWriter) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunkSize) {
		if err := w.frames.send(frameStdout, chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
