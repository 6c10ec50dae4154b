package shell

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// ParseText reads a bash or sh script that stands in no file.
func ParseText(text string) *Script {
	return Parse(pipeline.NewString(pipeline.Pos{}, text), Posix)
}

// CommandsIn lists a script's simple commands without their launchers.
func CommandsIn(text string) [][]string {
	var commands [][]string
	for _, command := range ParseText(text).Commands {
		commands = append(commands, command.Argv())
	}
	return commands
}

// Quote makes one word of a script out of any text.
func Quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''"
	}
	return quoted
}
