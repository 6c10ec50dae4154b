package engine_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine"
)

func TestInstructionsComeFromFilesAndWorkflows(t *testing.T) {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"README.md": "Not for agents.", "web/AGENTS.md": "Be careful.", "node_modules/x/CLAUDE.md": "A stranger's.", "ci/review.txt": "Review it.",
		".github/workflows/ci.yml": `on: push
jobs:
  a:
    runs-on: ubuntu-latest
    steps:
      - {uses: anthropics/claude-code-action@v1, with: {prompt: Fix it., anthropic_api_key: x}}
      - {uses: openai/codex-action@v1, with: {prompt-file: ./ci/review.txt}}
      - {uses: acme/ask@v1, with: {prompt: Not an agent.}}
      - run: echo "two words"; claude --model big -p "Label the issue."
`,
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	text, err := engine.Instructions(files)
	require.NoError(t, err)
	const workflow = "From .github/workflows/ci.yml:"
	assert.Equal(t, []string{"From web/AGENTS.md:", "Be careful.", workflow, "Fix it.", "From ci/review.txt:", "Review it.", workflow, "Label the issue."},
		strings.Split(text, "\n\n"))

	files["CLAUDE.md"] = &fstest.MapFile{Data: []byte(strings.Repeat("word ", 60_000))}
	_, err = engine.Instructions(files)
	assert.ErrorContains(t, err, "CLAUDE.md")
}
