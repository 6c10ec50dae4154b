package runner

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
)

// parseAssignments reads the format of GITHUB_ENV and GITHUB_OUTPUT: NAME=value,
// or NAME<<END and then lines up to END.
func parseAssignments(text string) (*eval.Object, error) {
	values := &eval.Object{}
	for text != "" {
		var line string
		if line, text, _ = strings.Cut(text, "\n"); line == "" {
			continue
		}
		equals, heredoc := strings.Index(line, "="), strings.Index(line, "<<")
		switch {
		case values.Len() == maxEntries:
			return nil, fmt.Errorf("it sets more than %d names", maxEntries)
		case equals > 0 && (heredoc < 0 || equals < heredoc):
			values.Set(line[:equals], line[equals+1:])
		case heredoc > 0 && heredoc+2 < len(line):
			end := line[heredoc+2:]
			value, rest, closed := strings.Cut("\n"+text+"\n", "\n"+end+"\n")
			if !closed {
				return nil, fmt.Errorf("the delimiter %q is never closed", end)
			}
			values.Set(line[:heredoc], strings.TrimPrefix(value, "\n"))
			text = rest
		default:
			return nil, fmt.Errorf("%.80q is neither NAME=value nor NAME<<DELIMITER", line)
		}
	}
	return values, nil
}

// A workflowCommand is a line of output such as ::error file=a.go::message.
type workflowCommand struct {
	name, message string
	properties    map[string]string
}

var (
	unescapeMessage  = strings.NewReplacer("%0D", "\r", "%0A", "\n", "%25", "%")
	unescapeProperty = strings.NewReplacer("%0D", "\r", "%0A", "\n", "%3A", ":", "%2C", ",", "%25", "%")
)

func parseCommand(line string) (workflowCommand, bool) {
	rest, isCommand := strings.CutPrefix(strings.TrimLeft(line, " \t"), "::")
	head, message, closed := strings.Cut(rest, "::")
	if !isCommand || !closed {
		return workflowCommand{}, false
	}
	name, properties, _ := strings.Cut(head, " ")
	command := workflowCommand{name: name, message: unescapeMessage.Replace(message), properties: map[string]string{}}
	for property := range strings.SplitSeq(properties, ",") {
		if key, value, ok := strings.Cut(strings.TrimSpace(property), "="); ok {
			command.properties[key] = unescapeProperty.Replace(value)
		}
	}
	return command, true
}

// maxLine cuts a line that never ends, such as a progress bar.
const maxLine = 1 << 20

// A commandReader splits a process's output into lines for the log, and picks out workflow commands.
type commandReader struct {
	log  *stepLog
	obey func(workflowCommand)

	mu      sync.Mutex
	partial []byte
	closed  bool
	err     error
	// resumeAt is the token that ends a ::stop-commands::.
	resumeAt string
}

// Write is called from a goroutine of the sandbox, so it keeps a panic for close to return.
func (r *commandReader) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = safely.Call(func() error {
			r.split(data)
			return nil
		})
	}
	return len(data), nil
}

func (r *commandReader) split(data []byte) {
	for rest, more := data, !r.closed; more; {
		var line []byte
		line, rest, more = bytes.Cut(rest, []byte("\n"))
		if r.partial = append(r.partial, line...); more || len(r.partial) > maxLine {
			r.take(strings.TrimSuffix(string(r.partial), "\r"))
			r.partial = r.partial[:0]
		}
	}
}

// close takes the last line, and drops what background processes print later.
func (r *commandReader) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.err == nil && len(r.partial) > 0 {
		r.take(string(r.partial))
	}
	return r.err
}

func (r *commandReader) take(line string) {
	command, ok := parseCommand(line)
	if r.resumeAt != "" {
		if ok && command.name == r.resumeAt {
			r.resumeAt = ""
		}
		ok = false
	}
	if !ok {
		r.log.line(line)
		return
	}
	switch command.name {
	case "stop-commands":
		r.resumeAt = command.message
	case "error", "warning", "notice", "group", "endgroup":
		r.log.line("##[" + command.name + "]" + command.message)
	case "add-mask", "set-output", "save-state", "set-env", "add-path":
		r.obey(command)
	case "debug", "echo", "add-matcher", "remove-matcher":
	default:
		r.log.line(line)
	}
}
