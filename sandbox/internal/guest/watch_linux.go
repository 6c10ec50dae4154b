package guest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
)

// A watcher records the programs that one command starts, and the files that are opened meanwhile.
type watcher struct {
	opens *opens
	// command is known from the request. Its memory is still the guest's when it is trapped.
	command execution
	invert  []byte

	mu       sync.Mutex
	programs []*tracedProgram
	// envs numbers each different set of variables, as most programs share one.
	envs    map[string]int
	size    int
	living  map[int]*process
	missed  string
	stopped bool
}

// A process has run one or more of the recorded programs.
type process struct {
	pidfd    int
	programs []int
	// invert is set while its exit is still to be changed.
	invert bool
}

func newWatcher(req request) *watcher {
	return &watcher{
		opens: watchOpens(toStrings(req.Watch.Folders)), invert: joinWords(req.Watch.Invert), envs: map[string]int{}, living: map[int]*process{},
		command: execution{dir: string(req.Path), args: joinWords(req.Args), env: joinWords(req.Env)},
	}
}

// fork calls start on a new thread that has the trap. Where none can be set, the command runs unwatched.
func (w *watcher) fork(program string, start func()) {
	w.command.path = program
	calls := []uint32{unix.SYS_EXECVE, unix.SYS_EXECVEAT}
	// A signal can make a trapped call return, which no program expects of exit. So exits are trapped only to change one.
	if len(w.invert) > 0 {
		calls = append(calls, unix.SYS_EXIT_GROUP)
	}
	var thread sync.WaitGroup
	thread.Go(func() {
		runtime.LockOSThread() // and never unlocked, so that the thread ends with its trap
		trap, err := trapThread(calls...)
		if err != nil {
			w.missed = "this sandbox cannot watch programs (seccomp's listener: " + err.Error() + ")"
			start()
			return
		}
		go trap.serve(w.look)
		whileForking(start)
	})
	thread.Wait()
}

func (w *watcher) look(call *heldCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.stopped:
	case call.call == unix.SYS_EXIT_GROUP:
		w.exiting(call)
	case len(w.programs) == 0:
		w.started(int(call.thread), w.command)
	default:
		e, err := readExecution(call)
		if err == nil && len(e.args) > 0 {
			w.started(int(call.thread), e)
		} else if errors.Is(err, os.ErrPermission) {
			w.missed = "a process that cannot be inspected started a program"
		}
	}
}

func (w *watcher) started(thread int, e execution) {
	env, known := w.envs[string(e.env)]
	w.size += len(e.args) + len(e.path) + len(e.dir)
	if !known {
		env, w.size = len(w.envs), w.size+len(e.env)
	}
	// The rest of the trace's room is for its encoding, and for the files.
	if w.size > maxTraceBytes/3 || len(w.programs) == maxTraceEntries/2 {
		w.missed = tooMuch
		return
	}
	w.envs[string(e.env)] = env

	w.collectExits()
	pid, parent := family(thread)
	program := &tracedProgram{Env: env, Code: sandbox.UnknownCode, Path: []byte(e.path), Dir: []byte(e.dir), Args: e.args}
	p := w.living[pid]
	if p != nil {
		program.Parent, program.Replaces = p.program(), true
	} else {
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			return // it has been killed
		}
		p = &process{pidfd: pidfd}
		program.Parent, w.living[pid] = w.programOf(parent), p
	}
	// A wrapper may start the real tool with the same words, and two inversions would cancel out.
	if bytes.Equal(e.args, w.invert) && !w.isBelow(program, w.invert) {
		p.invert = true
	}
	p.programs, w.programs = append(p.programs, len(w.programs)), append(w.programs, program)
}

func (p *process) program() int { return p.programs[len(p.programs)-1] }

// programOf returns the index of the program that a process runs, or -1. One that has only forked runs its parent's.
func (w *watcher) programOf(pid int) int {
	for pid > 1 {
		if p := w.living[pid]; p != nil {
			return p.program()
		}
		_, pid = family(pid)
	}
	return -1
}

func (w *watcher) isBelow(program *tracedProgram, args []byte) bool {
	for above := program.Parent; above >= 0; above = w.programs[above].Parent {
		if bytes.Equal(w.programs[above].Args, args) {
			return true
		}
	}
	return false
}

// collectExits forgets the processes that have ended, before their ids can be used again.
func (w *watcher) collectExits() {
	for pid, p := range w.living {
		code, reaped := exitOfProcess(p.pidfd)
		if !reaped {
			continue
		}
		if code != sandbox.UnknownCode {
			w.setCode(p, code)
		}
		unix.Close(p.pidfd)
		delete(w.living, pid)
	}
}

func (w *watcher) setCode(p *process, code int) {
	for _, i := range p.programs {
		w.programs[i].Code = code
	}
}

func (w *watcher) exiting(call *heldCall) {
	w.collectExits()
	pid, _ := family(int(call.thread))
	p := w.living[pid]
	if p == nil || !p.invert {
		return
	}
	p.invert = false
	code := 0
	if uint8(call.args[0]) == 0 {
		code = 1
	}
	if call.repeatWith(uint64(code)) != nil {
		return
	}
	w.setCode(p, code)
	for _, i := range p.programs {
		w.programs[i].Inverted = true
	}
}

// stop ends the record, with the command's own exit code. What the command left running goes on unrecorded.
func (w *watcher) stop(code int) {
	w.opens.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.collectExits()
	for _, p := range w.living {
		unix.Close(p.pidfd)
	}
	if len(w.programs) > 0 {
		w.programs[0].Code = code
	}
}

// send writes the trace of a watcher that has stopped, and lets go of it. The trap outlives it.
func (w *watcher) send(to io.Writer) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer func() { w.programs, w.envs, w.opens = nil, nil, nil }()

	entries := make([]traceEntry, len(w.envs))
	for env, i := range w.envs {
		entries[i].Env = []byte(env)
	}
	for _, program := range w.programs {
		entries = append(entries, traceEntry{Program: program})
	}
	for _, name := range slices.Sorted(maps.Keys(w.opens.files)) {
		entries = append(entries, traceEntry{Opened: []byte(name)})
	}
	for _, name := range slices.Sorted(maps.Keys(w.opens.listed)) {
		entries = append(entries, traceEntry{Listed: []byte(name)})
	}
	missed := cmp.Or(w.missed, w.opens.missed)
	out, sent := bufio.NewWriterSize(to, chunkSize), 0
	for _, entry := range entries {
		line, _ := json.Marshal(entry) // it holds only bytes and numbers
		if sent += len(line) + 1; sent > maxTraceBytes-pageSize {
			missed = tooMuch
			break
		}
		_, _ = out.Write(append(line, '\n')) // Flush reports a failure
	}
	if missed != "" {
		_ = json.NewEncoder(out).Encode(traceEntry{Missed: missed})
	}
	return out.Flush()
}
