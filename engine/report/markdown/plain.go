package markdown

import (
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

var (
	// markup matches what this package writes, and has the part to keep in a group.
	markup = lazy.Regexp("(`[^`]*`)" + `|\\(.)|\[` + "(`[^`]*`|[\\w ]*)" + `\]\([^)]*\)|\*\*|^#+ |^> |<!--.*-->|</?details>|</?summary>`)
	gap    = lazy.Regexp(`\n{3,}`)
)

// Plain turns this package's Markdown into text for a terminal.
func Plain(text string) string {
	var out strings.Builder
	closing := ""
	for line := range strings.SplitSeq(text, "\n") {
		switch {
		case closing != "" && line == closing:
			closing = ""
		case closing != "":
			out.WriteString("    " + line + "\n")
		case strings.HasPrefix(line, "```"):
			closing = backticks().FindString(line)
		default:
			out.WriteString(markup().ReplaceAllString(line, "$1$2$3") + "\n")
		}
	}
	return strings.Trim(gap().ReplaceAllString(out.String(), "\n\n"), "\n")
}
