package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// experiments lists those that need attention, and counts the rest.
func (t *terminal) experiments(experiments []record.Experiment) {
	if len(experiments) == 0 {
		return
	}
	t.line(0, t.paint(ansiBold, "Experiments"))
	held, reused := map[record.Agent]int{}, map[record.Agent]int{}
	for _, e := range experiments {
		if e.Verdict != record.Held || t.All {
			t.experiment(e)
		} else if held[e.Agent]++; e.From != "" {
			reused[e.Agent]++
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(held)) {
		text := fmt.Sprintf("%s: %d", agent, held[agent])
		if reused[agent] > 0 {
			text += fmt.Sprintf(" (%d reused or retired)", reused[agent])
		}
		t.line(2, t.paint(ansiGreen, fmt.Sprintf("%-12s", record.Held)), t.paint("", text))
	}
	t.line(0)
}

func (t *terminal) experiment(e record.Experiment) {
	color := map[record.Verdict]string{record.Held: ansiGreen, record.Broke: ansiRed, record.Inconclusive: ansiYellow}[e.Verdict]
	note := e.ID
	if e.Retired {
		note += " (retired; as in run " + e.From + ")"
	} else if e.From != "" {
		note += " (reused from run " + e.From + ")"
	}
	t.line(2, t.paint(color, fmt.Sprintf("%-12s", e.Verdict)), t.paint("", fmt.Sprintf("%s, job %s: %s", e.Agent, e.Job, e.Fault)), t.paint(ansiDim, note))
	if e.Reason != "" {
		t.line(15, t.paint(ansiDim, e.Reason))
	}
	if t.All && e.Log != "" {
		t.text(15, e.Log)
	}
}

func (t *terminal) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, t.String())
	return err
}

// Hardening writes each verified fix with its evidence, what was left out, and the patch.
func Hardening(w io.Writer, h *record.Hardening) error {
	t := &terminal{}
	place := func(f record.Finding) string { return Printable(f.Rule + " at " + terminalPlace(f.File, f.Line) + ":") }
	for _, fix := range h.Fixes {
		t.line(0, "Fixed", place(fix.Finding), Printable(fix.Change))
		for _, e := range slices.Concat(fix.Before, fix.After) {
			t.line(2, fmt.Sprintf("%-6s", e.Verdict), Printable(e.Reason))
		}
	}
	for _, left := range h.LeftOut {
		t.line(0, "Left out", place(left.Finding), Printable(left.Reason))
	}
	t.line(0, fmt.Sprintf("Proved findings: %d fixed, %d left out.", len(h.Fixes), len(h.LeftOut)))
	if warning := markdown.GraveFindingsLeft(h); warning != "" {
		t.line(0, Printable(warning))
	}
	t.text(0, h.Patch)
	return t.writeTo(w)
}

// Threats writes the verdict on each threat of a model.
func Threats(w io.Writer, run *record.Run) error {
	t, counts := &terminal{}, map[record.ThreatVerdict]int{}
	for _, threat := range run.Threats {
		counts[threat.Verdict]++
		t.line(0, fmt.Sprintf("%-8s", threat.Verdict), Printable(strings.TrimPrefix(threat.Element+": "+threat.Title, ": ")))
		t.line(9, Printable(threat.Reason))
	}
	t.gaps(run)
	t.line(0, fmt.Sprintf("Threats: %d pass, %d fail, %d untested.", counts[record.ThreatPass], counts[record.ThreatFail], counts[record.ThreatUntested]))
	return t.writeTo(w)
}

// Replay writes whether each result held.
func Replay(w io.Writer, results []record.Replayed) error {
	t := &terminal{}
	for _, result := range results {
		if result.Same {
			t.line(0, "The result held:")
		} else {
			t.line(0, fmt.Sprintf("The result did not hold; the record says %s:", result.Recorded))
		}
		t.experiment(result.Experiment)
	}
	return t.writeTo(w)
}

// Table writes a row for each item, under headings that tabs separate.
func Table[T any](w io.Writer, headings string, items []T, row func(T) []any) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, headings)
	for _, item := range items {
		var cells []string
		for _, cell := range row(item) {
			cells = append(cells, Printable(fmt.Sprint(cell)))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
