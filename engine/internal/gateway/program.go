package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/sandbox"
)

// programDir is where a sandbox finds the copies of an agent's own files.
const programDir = "/opt/agent"

// Equip makes an agent's command work in a sandbox that already has some mounts, and returns all
// that it then needs. extra are paths of the host that the operator named.
func Equip(command, dir, scratch string, extra []string, shown []sandbox.Mount) (string, []sandbox.Mount, error) {
	shown = slices.Clone(shown)
	for _, name := range extra {
		if _, err := os.Stat(name); err != nil {
			return "", nil, err
		}
		shown = append(shown, sandbox.Mount{Source: name, Target: name})
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", nil, err
	}
	command, copies, err := importProgram(command, dir, scratch, shown)
	return command, append(shown, copies...), err
}

// importProgram makes a command work in a sandbox. Each program that it names by a path, and each
// script that it gives an interpreter, is copied there from dir or the host, unless shown already
// holds it. No other file is: an argument is never a way to read the host.
func importProgram(command, dir, scratch string, shown []sandbox.Mount) (string, []sandbox.Mount, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "", nil, fmt.Errorf("the agent's command is not valid shell: %w", err)
	}
	var words []*syntax.Word
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words = append(words, programsOf(call.Args)...)
		}
		return true
	})
	slices.SortFunc(words, func(a, b *syntax.Word) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	var mounts []sandbox.Mount
	for i, word := range words {
		name := literal(word)
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		holds := func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
		if !slices.ContainsFunc(shown, func(m sandbox.Mount) bool { return holds(m.Target) }) && !holds("/usr") && !holds("/bin") {
			mount := sandbox.Mount{Source: filepath.Join(scratch, fmt.Sprint("program-", i)), Target: fmt.Sprintf("%s/%d/%s", programDir, i, filepath.Base(name))}
			if err := copyProgram(name, mount.Source); err != nil {
				return "", nil, err
			}
			name, mounts = mount.Target, append(mounts, mount)
		}
		quoted, err := syntax.Quote(name, syntax.LangBash)
		if err != nil {
			return "", nil, err
		}
		command = command[:word.Pos().Offset()] + quoted + command[word.End().Offset():]
	}
	return command, mounts, nil
}

func programsOf(args []*syntax.Word) (words []*syntax.Word) {
	program := literal(args[0])
	if (program == "exec" || program == "env") && len(args) > 1 {
		return programsOf(args[1:])
	}
	if strings.Contains(program, "/") {
		words = append(words, args[0])
	}
	if slices.Contains(strings.Fields("sh bash dash zsh python node ruby perl"), strings.TrimRight(filepath.Base(program), "0123456789.")) {
		if i := slices.IndexFunc(args[1:], func(arg *syntax.Word) bool { return !strings.HasPrefix(literal(arg), "-") }); i >= 0 {
			words = append(words, args[1+i])
		}
	}
	return words
}

// literal is empty for a word that the shell would have to compute.
func literal(word *syntax.Word) string {
	var text func([]syntax.WordPart) (string, bool)
	text = func(parts []syntax.WordPart) (all string, _ bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				all += part.Value
			case *syntax.SglQuoted:
				all += part.Value
			case *syntax.DblQuoted:
				inner, plain := text(part.Parts)
				all += inner
				if !plain {
					return "", false
				}
			default:
				return "", false
			}
		}
		return all, true
	}
	all, _ := text(word.Parts)
	return all
}

func copyProgram(from, to string) error {
	content, err := os.ReadFile(from)
	if err == nil {
		err = os.WriteFile(to, content, 0o700)
	}
	if err != nil {
		return err
	}
	return os.Chmod(to, 0o755) // for the sandbox's user, whatever the umask
}
