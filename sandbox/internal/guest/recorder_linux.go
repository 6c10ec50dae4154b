package guest

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/pipeproof/pipeproof/sandbox"
)

// A recorder keeps the programs of one command as a tree, however they were seen.
type recorder struct {
	inverted []byte
	forgiven map[string]bool
	programs []*tracedProgram
	// envs numbers each different set of variables, as most programs share one.
	envs   map[string]int
	size   int
	living map[int]*process
	missed string
}

// A process has run one or more of the recorded programs.
type process struct {
	programs []int
	// One of these is set while its exit is still to be changed.
	invert, forgive bool
}

func (p *process) program() int { return p.programs[len(p.programs)-1] }

func newRecorder(req request) *recorder {
	r := &recorder{inverted: joinWords(req.Watch.Invert), forgiven: map[string]bool{}, envs: map[string]int{}, living: map[int]*process{}}
	for _, args := range req.Watch.Forgive {
		r.forgiven[string(joinWords(args))] = true
	}
	return r
}

// started records an exec. It returns the process's id if that is new to the record, and else 0.
func (r *recorder) started(thread int, e execution) (newProcess int) {
	pid, parent := family(thread)
	if pid == 0 || len(e.args) == 0 {
		return 0
	}
	env, known := r.envs[string(e.env)]
	r.size += len(e.args) + len(e.path) + len(e.dir)
	if !known {
		env, r.size = len(r.envs), r.size+len(e.env)
	}
	// The rest of the trace's room is for its encoding, and for the files.
	if r.size > maxTraceBytes/3 || len(r.programs) == maxTraceEntries/2 {
		r.missed = tooMuch
		return 0
	}
	r.envs[string(e.env)] = env

	program := &tracedProgram{Env: env, Code: sandbox.UnknownCode, Path: []byte(e.path), Dir: []byte(e.dir), Args: e.args}
	p := r.living[pid]
	if p != nil {
		program.Parent, program.Replaces = p.program(), true
	} else {
		p, newProcess = &process{}, pid
		program.Parent, r.living[pid] = r.programOf(parent), p
	}
	// A wrapper may start the real tool with the same words, and two inversions would cancel out.
	if bytes.Equal(e.args, r.inverted) && !r.isBelow(program, r.inverted) {
		p.invert = true
	}
	p.forgive = p.forgive || r.forgiven[string(e.args)]
	p.programs, r.programs = append(p.programs, len(r.programs)), append(r.programs, program)
	return newProcess
}

// programOf returns the index of the program that a process runs, or -1. One that has only forked runs its parent's.
func (r *recorder) programOf(pid int) int {
	for pid > 1 {
		if p := r.living[pid]; p != nil {
			return p.program()
		}
		_, pid = family(pid)
	}
	return -1
}

func (r *recorder) isBelow(program *tracedProgram, args []byte) bool {
	for above := program.Parent; above >= 0; above = r.programs[above].Parent {
		if bytes.Equal(r.programs[above].Args, args) {
			return true
		}
	}
	return false
}

// ended forgets a process, since its id may be used again.
func (r *recorder) ended(pid, code int) {
	if p := r.living[pid]; p != nil && code != sandbox.UnknownCode {
		for _, i := range p.programs {
			r.programs[i].Code = code
		}
	}
	delete(r.living, pid)
}

// changesExitOf reports whether a process's exit is to be changed.
func (r *recorder) changesExitOf(pid int) bool {
	p := r.living[pid]
	return p != nil && (p.invert || p.forgive)
}

// changeExit calls change with the code that a process is to exit with in place of its own, if that is wanted.
func (r *recorder) changeExit(pid int, own uint64, change func(code uint64) error) {
	if !r.changesExitOf(pid) {
		return
	}
	p, code := r.living[pid], 0
	inverted, passes := p.invert, uint8(own) == 0
	p.invert, p.forgive = false, false
	if passes && !inverted {
		return
	}
	if passes {
		code = 1
	}
	if change(uint64(code)) != nil {
		return
	}
	for _, i := range p.programs {
		r.programs[i].Code, r.programs[i].Inverted = code, inverted
	}
}

// send writes the record as the lines of a trace.
func (r *recorder) send(to io.Writer) error {
	entries := make([]traceEntry, len(r.envs))
	for env, i := range r.envs {
		entries[i].Env = []byte(env)
	}
	for _, program := range r.programs {
		entries = append(entries, traceEntry{Program: program})
	}
	return writeEntries(to, entries, r.missed)
}

func writeEntries(to io.Writer, entries []traceEntry, missed string) error {
	if missed != "" {
		entries = append(entries, traceEntry{Missed: missed})
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, entry := range entries {
		_ = encoder.Encode(entry) // it holds only bytes and numbers
	}
	_, err := lines.WriteTo(to)
	return err
}
