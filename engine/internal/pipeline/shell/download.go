package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// SavedAs returns the file to which a curl or wget command writes a URL. It is empty for a curl that prints it.
func (s *Script) SavedAs(c *Command, url string) string {
	for _, redirect := range c.Stmt.Redirs {
		if redirect.Op == syntax.RdrOut && redirect.N == nil {
			return s.Text(redirect.Word)
		}
	}
	outputLetter := "o"
	if c.Is("wget") {
		outputLetter = "O"
	}
	namedByURL := !c.Is("curl") || c.Has("--remote-name")
	for i, arg := range c.Args {
		isShortFlags := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		endsInOutput := isShortFlags && strings.HasSuffix(arg, outputLetter)
		namesOutput := endsInOutput || slices.Contains([]string{"--output", "--output-document", "-OutFile"}, arg)
		if namesOutput && i+1 < len(c.Args) {
			return c.Args[i+1]
		}
		if isShortFlags && strings.Contains(arg, "O") {
			namedByURL = true
		}
	}
	if !namedByURL {
		return ""
	}
	return path.Base(url)
}
