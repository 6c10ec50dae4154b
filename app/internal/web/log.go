package web

import (
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	maxLogLines     = 400
	maxLogLineBytes = 2000
)

type logView struct {
	Lines []logLine
	// Omitted counts the lines before the first one shown.
	Omitted int
}

type logLine struct {
	Number int
	// Kind is group, error, warning or empty.
	Kind, Text string
}

// logNoise matches a line's timestamp, and colour codes.
var logNoise = lazy.Regexp(`^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]|\r$`)

// parseLog keeps the end of a job's log, where its failure is.
func parseLog(log string) (view logView) {
	log = strings.TrimSuffix(log, "\n")
	view.Omitted = max(0, strings.Count(log, "\n")+1-maxLogLines)
	number := 0
	for text := range strings.SplitSeq(log, "\n") {
		number++
		if number <= view.Omitted {
			continue
		}
		line := logLine{Number: number, Text: logNoise().ReplaceAllString(markdown.Clip(text, maxLogLineBytes), "")}
		for _, kind := range []string{"group", "error", "warning"} {
			if rest, marked := strings.CutPrefix(line.Text, "##["+kind+"]"); marked {
				line.Kind, line.Text = kind, rest
			}
		}
		line.Text = visible(line.Text)
		if line.Text != "##[endgroup]" {
			view.Lines = append(view.Lines, line)
		}
	}
	return view
}
