package markdown

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

const maxPatchBytes = 30000

// Repairs summarises the attempts on a failed run's jobs, and names the failed
// jobs that were not tried.
func Repairs(repairs []*record.Repair, untried []string) string {
	var d document
	for _, repair := range repairs {
		d.add(fmt.Sprintf("### Job %s: %s", Code(repair.Job), repair.Outcome))
		d.addRepair(repair)
	}
	d.add(section("Also failed, and not tried", list(untried, Code)))
	return d.String()
}

// FixTitle returns the plain-text title of a fix's pull request and commit.
func FixTitle(repair *record.Repair) string {
	title := "Fix the " + harmless(repair.Job) + " job"
	if repair.Fixer != "" {
		title += " with " + harmless(repair.Fixer)
	}
	return title
}

// harmless keeps a name from mentioning anyone, closing an issue or skipping CI
// in a title or commit message, where nothing can be escaped.
func harmless(name string) string {
	const maxNameBytes = 60
	return strings.NewReplacer("@", "＠", "#", "＃", "[", "(", "]", ")", "://", ": ", "GH-", "GH ", "gh-", "gh ").Replace(oneLine(name, maxNameBytes))
}

// Fix describes a fix's pull request. runURL is the page of the failed run.
func Fix(repair *record.Repair, origin Origin, runURL string) string {
	var d document
	d.add(fmt.Sprintf("Job %s in %s [failed](%s) at %s. This patch turns it green.",
		Code(repair.Job), origin.place(repair.Workflow, 0), runURL, Code(Short(origin.Commit))))
	d.addDiagnosis(repair)
	d.addEvidence(repair)
	caveats := append(slices.Clone(repair.Limits), "The jobs ran in Pipeproof's sandbox, not on GitHub's runners. Review the change before you merge it.")
	d.add(section("Limits", list(caveats, sentence)))
	return d.String()
}

func (d *document) addRepair(repair *record.Repair) {
	d.addDiagnosis(repair)
	d.add(patch(repair.Patch))
	if repair.UnverifiedPatch != "" {
		d.add(folded("The patch that there was no time to verify", patch(repair.UnverifiedPatch)))
	}
	d.addEvidence(repair)
	d.add(limits(repair.Limits))
}

func limits(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return paragraphsOf("**Limits:**", list(texts, sentence))
}

func codes(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxListItems)] {
		shown = append(shown, Code(name))
	}
	if rest := len(names) - len(shown); rest > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(shown, ", ")
}

func (d *document) addDiagnosis(repair *record.Repair) {
	facts := []string{labelled("Kind of failure", Text(string(repair.Category)))}
	if triage := repair.Triage; triage != nil {
		facts = append(facts, labelled("Failed step", Code(triage.FailedStep)), labelled("Failed tests", codes(triage.Tests)))
	}
	// A log's line is shown as code, and a model's sentences as text.
	cause := Code(repair.Cause)
	if repair.ModelCalls > 0 {
		cause = Text(repair.Cause)
	}
	var suspects []string
	for _, suspect := range repair.Suspects[:min(len(repair.Suspects), 3)] {
		suspects = append(suspects, fmt.Sprintf("%s:%d", suspect.File, suspect.Line))
	}
	facts = append(facts, labelled("Cause", cause), labelled("Suspect lines", codes(suspects)), labelled("Same failure in", codes(repair.SameCause)))
	if repair.Patch != "" {
		facts = append(facts, labelled("Patch from", Text(repair.Provenance())+", "+Code(repair.Fixer)))
	}
	if repair.AddsDependency {
		facts = append(facts, strings.TrimSpace("**The patch adds a dependency.** Check that it is the one you meant: "+codes(repair.AddedDependencies)))
	}
	if repair.Outcome == record.NeedsReview {
		facts = append(facts, "**This is not a verified fix.**")
	}
	facts = append(facts, labelled("What to do", sentence(repair.Advice)))
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	reason := repair.Reason
	if rest, ok := strings.CutPrefix(reason, repair.Fixer+" "); ok {
		reason = "`" + repair.Fixer + "` " + rest
	}
	d.add(sentence(reason), list(facts, func(fact string) string { return fact }))
}

func (d *document) addEvidence(repair *record.Repair) {
	d.add(observation("Red", repair.Red))
	if repair.Flake != nil {
		d.add(labelled("Reruns", sentence(repair.Flake.Summary())))
	}
	d.add(observation("Green", repair.Green), labelled("Still green", codes(repair.StayedGreen)))
	if repair.Triage == nil {
		return
	}
	var lines []string
	for _, line := range repair.Triage.Excerpt {
		lines = append(lines, line.Text)
	}
	if excerpt := strings.Join(lines, "\n"); excerpt != "" && (repair.Red == nil || !strings.Contains(repair.Red.Output, excerpt)) {
		d.add(folded("From the failed job's log", block(excerpt)))
	}
}

func observation(label string, seen *record.Observation) string {
	if seen == nil {
		return ""
	}
	if strings.TrimSpace(seen.Output) == "" {
		return labelled(label, sentence(seen.Summary))
	}
	return paragraphsOf(labelled(label, sentence(seen.Summary)), block(seen.Output))
}

// patch shows a diff exactly or not at all, since part of one does not apply.
func patch(diff string) string {
	const lineLength = 76
	switch {
	case diff == "":
		return ""
	case len(diff) <= maxPatchBytes && survivesCopying(diff):
		return fence("diff", strings.TrimSuffix(diff, "\n"))
	case base64.StdEncoding.EncodedLen(len(diff)) <= maxPatchBytes:
		var lines []string
		for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(diff))), lineLength) {
			lines = append(lines, string(line))
		}
		return paragraphsOf("The patch has bytes that a page cannot carry. Pass this to `base64 -d | git apply`:", fence("", strings.Join(lines, "\n")))
	}
	return fmt.Sprintf("The patch is too large to show here (%d KiB). Run `pipeproof fix --apply`, or for a hardening `pipeproof harden --apply`, on this commit to make it again.", len(diff)>>10)
}
