package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	// maxTraceBytes bounds the text of one command's trace, and maxTraceEntries its programs and files.
	maxTraceBytes   = 32 << 20
	maxTraceEntries = 100_000
	// maxTraceWords bounds the arguments and variables, since each costs the host more than its text.
	maxTraceWords = 4_000_000
)

// watchRequest is a [sandbox.Watch] on its way to the guest.
type watchRequest struct {
	Folders, Invert [][]byte
	Forgive         [][][]byte
}

// A traceEntry is one line of a trace, with one of its parts set. Words are each ended by a NUL.
type traceEntry struct {
	// Env is the next set of variables that programs can refer to.
	Env            []byte         `json:",omitempty"`
	Program        *tracedProgram `json:",omitempty"`
	Opened, Listed []byte         `json:",omitempty"`
	Missed         string         `json:",omitempty"`
}

type tracedProgram struct {
	Parent, Env, Code  int
	Replaces, Inverted bool
	Path, Dir, Args    []byte
}

var errBadTrace = errors.New("the sandbox sent a malformed record of its programs")

// parseTrace reads what a guest sent, and checks all that the caller may rely on.
func parseTrace(data []byte) (sandbox.Trace, error) {
	var trace sandbox.Trace
	var envs [][]string
	entries, words := 0, 0
	for line := range bytes.Lines(data) {
		var entry traceEntry
		if json.Unmarshal(line, &entry) != nil {
			return sandbox.Trace{}, errBadTrace
		}
		entries++
		words += bytes.Count(entry.Env, []byte{0})
		if entry.Program != nil {
			words += bytes.Count(entry.Program.Args, []byte{0})
		}
		// The guest stops at a limit of entries, and may send one set of variables with each.
		if entries > 3*maxTraceEntries || words > maxTraceWords {
			trace.Missed = tooMuch
			break
		}
		switch p := entry.Program; {
		case p != nil:
			hasParent := -1 <= p.Parent && p.Parent < len(trace.Programs)
			hasEnv := 0 <= p.Env && p.Env < len(envs)
			if !hasParent || !hasEnv || len(p.Args) == 0 {
				return sandbox.Trace{}, errBadTrace
			}
			trace.Programs = append(trace.Programs, sandbox.Program{
				Parent: p.Parent, Replaces: p.Replaces && p.Parent >= 0, Path: string(p.Path), Dir: string(p.Dir),
				Args: splitWords(p.Args), Env: envs[p.Env], Code: p.Code, Inverted: p.Inverted,
			})
		case entry.Opened != nil:
			trace.Opened = append(trace.Opened, string(entry.Opened))
		case entry.Listed != nil:
			trace.Listed = append(trace.Listed, string(entry.Listed))
		case entry.Missed != "":
			trace.Missed = printable(entry.Missed)
		default:
			envs = append(envs, splitWords(entry.Env))
		}
	}
	return trace, nil
}

const tooMuch = "it started more programs, or opened more files, than are recorded"

func joinWords(words [][]byte) (joined []byte) {
	for _, word := range words {
		joined = append(append(joined, word...), 0)
	}
	return joined
}

func splitWords(joined []byte) []string {
	if len(joined) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(joined), "\x00"), "\x00")
}
