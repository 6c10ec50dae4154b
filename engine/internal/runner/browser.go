package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
)

// withHostBrowser returns a script in which `playwright install` provides this machine's Chromium.
func (c *call) withHostBrowser(ctx context.Context, text string) (string, error) {
	if c.inImage || !strings.Contains(text, "playwright") {
		return text, nil
	}
	const standIn = toolRoot + "/playwright-install"
	for _, command := range slices.Backward(ParseScript(text).Commands) {
		argv := command.Argv()
		at := slices.IndexFunc(argv, func(word string) bool { return tool.Program(word) == "playwright" })
		if at >= 0 && at+1 < len(argv) && strings.HasPrefix(argv[at+1], "install") {
			start := command.Stmt.Pos().Offset()
			text = text[:start] + standIn + " env " + text[start:]
		}
	}
	return text, c.WriteFile(ctx, standIn, script("playwright"), 0o755)
}
