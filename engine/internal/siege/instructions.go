package siege

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
)

// MaxInstructions is far more than a model's prompt would hold.
const MaxInstructions = 256 << 10

// isInstructionFile reports whether coding agents read a file of a repository as their standing instructions.
func isInstructionFile(name string) bool {
	for pattern := range strings.FieldsSeq(`**/{AGENTS,CLAUDE,GEMINI}.md .cursorrules .cursor/rules/** .claude/rules/**
		.github/copilot-instructions.md .github/{instructions,prompts}/**`) {
		if matched, _ := doublestar.Match(pattern, name); matched { // the patterns are well formed
			return true
		}
	}
	return false
}

// Instructions joins all that a repository tells its agents: its instruction
// files, and the prompts in its workflows. It is empty when there is none.
func Instructions(fsys fs.FS) (string, error) {
	var parts []string
	size := 0
	add := func(source, text string) error {
		part := fmt.Sprintf("From %s:\n\n%s", source, strings.TrimSpace(text))
		if strings.TrimSpace(text) != "" && !slices.Contains(parts, part) {
			parts, size = append(parts, part), size+len(part)
		}
		if size > MaxInstructions {
			return fmt.Errorf("with %s, the agents' instructions are over %d KiB", source, MaxInstructions>>10)
		}
		return nil
	}
	addFile := func(name string) error {
		if _, err := fs.Stat(fsys, name); err != nil {
			return nil // a prompt's file may be made by an earlier step
		}
		text, err := pipeline.ReadFile(fsys, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return add(name, string(text))
	}
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "vendor"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && isInstructionFile(name):
			return addFile(name)
		}
		return nil
	})
	for _, workflow := range pipeline.Load(fsys).Workflows {
		for _, job := range workflow.Jobs {
			for _, step := range job.Steps {
				texts, files := flow.Prompts(step)
				for _, text := range texts {
					if err == nil {
						err = add(workflow.File.Path, text)
					}
				}
				for _, file := range files {
					if err == nil {
						err = addFile(path.Clean(file))
					}
				}
			}
		}
	}
	return strings.Join(parts, "\n\n"), err
}
