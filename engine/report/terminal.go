package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/pipeproof/pipeproof/engine/record"
)

// shownPerGroup is how many low or medium findings of one rule are shown.
const shownPerGroup = 3

// TerminalOptions change how [Terminal] writes.
type TerminalOptions struct {
	Color bool
	// All shows every finding, where repeats would be counted.
	All bool
}

// Terminal writes a run for a person: its findings by rule, worst first, then
// its experiments, what could not be read or run, and the score.
func Terminal(w io.Writer, run *record.Run, options TerminalOptions) error {
	t := &terminal{TerminalOptions: options}
	faults, nuisances := run.SplitNuisances()
	for _, group := range groupByRule(faults) {
		t.group(group)
	}
	if len(nuisances) > 0 {
		t.line(0, t.paint(ansiBold, "These cost time, and hide nothing:"))
	}
	for _, group := range groupByRule(nuisances) {
		t.group(group)
	}
	t.brief("Fixed", run.Fixed)
	if run.Kind == record.KindCompare || run.Kind == record.KindProve {
		t.brief("Newly ignored by a comment", run.Suppressed)
	} else if options.All {
		t.brief("Ignored by a comment", run.Suppressed)
	}
	t.experiments(run.Experiments)
	t.gaps(run)
	if run.Kind == record.KindProve {
		t.proof(run)
	} else {
		t.summary(run)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

type terminal struct {
	strings.Builder
	TerminalOptions
}

// Colours, as ANSI codes.
const (
	ansiBold   = "1"
	ansiDim    = "2"
	ansiRed    = "1;31"
	ansiGreen  = "32"
	ansiYellow = "33"
	ansiCyan   = "36"
)

// paint also keeps text from a repository from driving the terminal.
func (t *terminal) paint(color, text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
	if !t.Color || color == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

func (t *terminal) line(indent int, parts ...string) {
	t.WriteString(strings.TrimRight(strings.Repeat(" ", indent)+strings.Join(parts, " "), " ") + "\n")
}

// groupByRule puts the worst group first, and the worst finding first in each.
func groupByRule(findings []record.Finding) [][]record.Finding {
	sorted := slices.Clone(findings)
	slices.SortStableFunc(sorted, func(a, b record.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	var groups [][]record.Finding
	indexes := map[string]int{}
	for _, f := range sorted {
		if _, ok := indexes[f.Rule]; !ok {
			indexes[f.Rule], groups = len(groups), append(groups, nil)
		}
		groups[indexes[f.Rule]] = append(groups[indexes[f.Rule]], f)
	}
	return groups
}

func (t *terminal) severity(s record.Severity) string {
	return t.paint([...]string{"", ansiCyan, ansiYellow, ansiRed, ansiRed}[s.Rank()], string(s))
}

func (t *terminal) group(group []record.Finding) {
	title, why := About(group[0])
	if len(group) > 1 {
		title += fmt.Sprintf(" (%d)", len(group))
	}
	t.line(0, t.severity(group[0].Severity), t.paint(ansiBold, group[0].Rule+":"), t.paint("", title))
	var advice []string
	for i, f := range group {
		if i >= shownPerGroup && !t.All && !f.Severity.Blocks() {
			t.line(2, t.paint(ansiDim, fmt.Sprintf("and %d more; --all lists them", len(group)-i)))
			break
		}
		t.finding(f, f.Severity != group[0].Severity)
		if f.Advice != "" && !slices.Contains(advice, f.Advice) {
			advice = append(advice, f.Advice)
		}
	}
	t.line(2, t.paint(ansiBold, "Why:"), why)
	for _, text := range advice {
		t.line(2, t.paint(ansiBold, "Fix:"), t.paint("", text))
	}
	t.line(0)
}

func terminalPlace(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

func (t *terminal) finding(f record.Finding, withSeverity bool) {
	head := []string{t.paint(ansiBold, terminalPlace(f.File, f.Line))}
	if f.Job != "" {
		head = append(head, t.paint(ansiDim, "in job "+f.Job))
	}
	if withSeverity {
		head = append(head, "("+t.severity(f.Severity)+")")
	}
	t.line(2, head...)
	if source := strings.TrimSpace(f.Source); source != "" {
		t.line(4, t.paint(ansiDim, "|"), t.paint("", source))
	}
	t.line(4, t.paint("", f.Message))
	for i, hop := range f.Flow {
		word := "then"
		if i == 0 {
			word = "from"
		}
		t.line(4, t.paint(ansiDim, word), t.paint("", hop.Name), t.paint(ansiDim, "at "+terminalPlace(hop.File, hop.Line)))
	}
	if f.Evidence == record.Proved {
		t.line(4, t.paint(ansiRed, "Proved:"), t.paint("", f.Proof))
	}
}

func (t *terminal) brief(heading string, findings []record.Finding) {
	if len(findings) == 0 {
		return
	}
	t.line(0, t.paint(ansiBold, heading))
	for _, group := range groupByRule(findings) {
		for i, f := range group {
			if i >= shownPerGroup && !t.All && !f.Severity.Blocks() {
				t.line(2, t.paint(ansiDim, fmt.Sprintf("and %d more %s", len(group)-i, f.Rule)))
				break
			}
			t.line(2, t.severity(f.Severity), t.paint("", f.Rule+" at "+terminalPlace(f.File, f.Line)))
		}
	}
	t.line(0)
}

// gaps lists what the run could not judge, so that silence is not read as a pass.
func (t *terminal) gaps(run *record.Run) {
	for _, skipped := range run.Skipped {
		t.line(0, t.paint(ansiRed, "Could not read"), t.paint("", terminalPlace(skipped.File, skipped.Line)+": "+skipped.Reason))
	}
	for _, call := range run.UnreadCalls {
		t.line(0, t.paint(ansiDim, "Not read, so the score is partial: "+terminalPlace(call.File, call.Line)+": "+call.Reason))
	}
	var reasons []string
	rules := map[string][]string{}
	for _, notRun := range run.NotRun {
		if rules[notRun.Reason] == nil {
			reasons = append(reasons, notRun.Reason)
		}
		rules[notRun.Reason] = append(rules[notRun.Reason], notRun.Rule)
	}
	for _, reason := range reasons {
		t.line(0, t.paint(ansiDim, "Not run ("+reason+"): "+strings.Join(rules[reason], ", ")))
	}
}

func (t *terminal) summary(run *record.Run) {
	var counts []string
	for _, severity := range []record.Severity{record.Critical, record.High, record.Medium, record.Low} {
		if n := countFindings(run.Findings, func(f record.Finding) bool { return f.Severity == severity }); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, t.severity(severity)))
		}
	}
	label := "Findings"
	if run.Kind == record.KindCompare {
		label = "New findings"
	}
	text := fmt.Sprintf("%s: %s. Files read: %d.", label, cmp.Or(strings.Join(counts, ", "), "none"), len(run.Files))
	if len(run.Suppressed) > 0 {
		text += fmt.Sprintf(" Ignored by a comment: %d.", len(run.Suppressed))
	}
	if n := countFindings(run.Findings, func(f record.Finding) bool { return f.Fix != nil }); n > 0 {
		text += fmt.Sprintf(" `pipeproof audit --fix` mends %d.", n)
	}
	t.line(0, text)
	if run.Score != nil {
		t.score(run)
	}
}

func (t *terminal) score(run *record.Run) {
	score := run.Score
	notes := []string{t.paint(ansiBold, fmt.Sprintf("Score: %d (%s)", score.Value, score.Grade))}
	if run.BaseScore != nil {
		notes = append(notes, fmt.Sprintf("was %d (%s)", run.BaseScore.Value, run.BaseScore.Grade))
	}
	if score.StaticOnly {
		notes = append(notes, "static only")
	}
	if score.Partial {
		notes = append(notes, "partial")
	}
	if len(run.Skipped) > 0 {
		notes = append(notes, "for what could be read")
	}
	parts := score.Parts
	t.line(0, strings.Join(notes, ", ")+".", t.paint(ansiDim, fmt.Sprintf(
		"Survival %.0f/40, containment %.0f/25, recovery %.0f/20, coverage %.0f/15.", parts.Survival, parts.Containment, parts.Recovery, parts.Coverage)))
}

func countFindings(findings []record.Finding, matches func(record.Finding) bool) int {
	n := 0
	for _, f := range findings {
		if matches(f) {
			n++
		}
	}
	return n
}
