package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/record"
)

// shownLogLines is how much of a failed job's log is shown unasked.
const shownLogLines = 25

// Jobs writes how each job of a run ended, with the end of each failed log, or with the run's progress and every log whole.
func Jobs(w io.Writer, run *record.Run, wholeLogs bool) error {
	t, workflow, counts := &terminal{}, "", map[record.Conclusion]int{}
	if wholeLogs {
		for _, event := range run.Events {
			t.line(0, Printable(event.Message))
		}
	}
	for _, job := range run.Jobs {
		if job.Workflow != workflow {
			workflow = job.Workflow
			t.line(0, Printable(workflow))
		}
		counts[job.Conclusion]++
		name := Printable(job.Name)
		if len(job.Steps) > 0 {
			name += fmt.Sprintf(" (%.1fs)", job.Seconds)
		}
		t.line(2, fmt.Sprintf("%-12s", job.Conclusion), name)
		if job.Reason != "" {
			t.line(15, Printable(job.Reason))
		}
		if wholeLogs {
			t.text(4, job.Log)
		} else if job.Conclusion != record.JobSuccess {
			t.text(4, failedPart(job.Log))
		}
	}
	t.gaps(run)
	t.line(0, fmt.Sprintf("%d passed, %d failed, %d skipped, %d inconclusive.",
		counts[record.JobSuccess], counts[record.JobFailure], counts[record.JobSkipped], counts[record.JobInconclusive]))
	_, err := io.WriteString(w, t.String())
	return err
}

// LogLine is one line of a running job's log, made safe for a terminal.
func LogLine(job, line string) string {
	var t terminal
	t.text(0, job+" | "+line+"\n")
	return t.String()
}

// failedPart is the lines that lead up to a log's last error, without their time stamps.
func failedPart(log string) string {
	end := strings.LastIndex(log, "##[error]")
	if end < 0 {
		return ""
	}
	lines := strings.Split(log[:end], "\n")
	lines = lines[max(0, len(lines)-1-shownLogLines) : len(lines)-1]
	var part strings.Builder
	for _, line := range lines {
		_, line, _ = strings.Cut(line, " ")
		if line == "##[endgroup]" {
			part.Reset()
		} else {
			part.WriteString(line + "\n")
		}
	}
	return part.String()
}

// text writes lines of output or code, and keeps their tabs.
func (t *terminal) text(indent int, text string) {
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, cell := range cells {
			cells[i] = Printable(colourCode().ReplaceAllString(cell, ""))
		}
		t.WriteString(strings.Repeat(" ", indent) + strings.Join(cells, "\t") + "\n")
	}
}

var colourCode = lazy.Regexp(`\x1b\[[0-9;]*m`)

// Printable keeps text from a repository or a log from driving the terminal.
func Printable(text string) string { return new(terminal).paint("", text) }
