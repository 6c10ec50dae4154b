package flow

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

// Prompts returns what a step tells an AI agent, and the files that it takes more from.
func Prompts(step *pipeline.Step) (texts, files []string) {
	if step.Uses != nil {
		if _, isAgent := agentActions[step.Uses.Name()]; !isAgent {
			return nil, nil
		}
		for _, input := range step.With.Pairs() {
			name, text := strings.ToLower(input.Key.Value), input.Value.Text()
			switch named := strings.Contains(name, "prompt") || strings.Contains(name, "instructions"); {
			case named && strings.HasSuffix(name, "file"):
				files = append(files, text)
			case named || strings.Contains(text, "system-prompt"):
				texts = append(texts, text)
			}
		}
		return texts, files
	}
	if step.Run == nil {
		return nil, nil
	}
	for _, c := range shell.Parse(step.Run, shell.Posix).Commands {
		if _, isAgent := agentPrograms[c.Program]; isAgent {
			// Flags and their values are single words, and a prompt is not.
			texts = append(texts, slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool { return !strings.ContainsAny(arg, " \n") })...)
		}
	}
	return texts, nil
}
