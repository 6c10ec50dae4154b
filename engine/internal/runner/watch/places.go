package watch

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
)

// places finds the line of a script that made a call. The script runs unchanged, so this goes by the words of its commands.
type places struct {
	node     *pipeline.Node
	commands []*shell.Command
	// next is the command after the one that was last matched.
	next     int
	fallback pipeline.Pos
}

// newPlaces takes nil for a command that is no shell script. Its calls are then all placed at the fallback.
func newPlaces(script *runner.Script, fallback pipeline.Pos) *places {
	if script == nil || script.Node == nil {
		return &places{fallback: fallback}
	}
	return &places{node: script.Node, commands: shell.ParseText(script.Text).Commands, fallback: script.Node.PosOfLine(1)}
}

// of picks the command that shares most words with a call. Of equal ones, it takes the first that the script has not passed yet.
func (p *places) of(call *Call) pipeline.Pos {
	if call.Parent != nil {
		return call.Parent.At
	}
	argv := ecosystem.Unwrap(call.Argv)
	best, bestScore := -1, 0
	for offset := range p.commands {
		i := (p.next + offset) % len(p.commands)
		if score := likeness(p.commands[i], argv); score > bestScore {
			best, bestScore = i, score
		}
	}
	if best < 0 {
		return p.fallback
	}
	p.next = best + 1
	return p.node.PosOfLine(int(p.commands[best].Stmt.Pos().Line()))
}

// likeness is 0 for a command of another program.
func likeness(command *shell.Command, argv []string) int {
	if command.Program != ecosystem.Program(argv[0]) {
		return 0
	}
	score := 1
	if len(command.Args) == len(argv)-1 {
		score++
	}
	for _, arg := range command.Args {
		if slices.Contains(argv[1:], arg) {
			score += 2
		}
	}
	return score
}
