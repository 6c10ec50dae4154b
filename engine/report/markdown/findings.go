package markdown

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

const maxLinkBytes = 400

// Origin is the commit that findings are about.
type Origin struct {
	// RepoURL is the repository's page. Empty gives no links.
	RepoURL string
	Commit  string
}

// Short abbreviates a commit.
func Short(commit string) string { return commit[:min(len(commit), 7)] }

func (o Origin) place(file string, line int) string {
	label, anchor := Code(file), ""
	if line > 0 {
		label, anchor = Code(fmt.Sprint(file, ":", line)), fmt.Sprint("#L", line)
	}
	path := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(file))
	if o.RepoURL == "" || file == "" || len(path) > maxLinkBytes || slices.Contains(strings.Split(file, "/"), "..") {
		return label
	}
	return fmt.Sprintf("[%s](%s/blob/%s/%s%s)", label, o.RepoURL, o.Commit, path, anchor)
}

func (o Origin) where(f record.Finding) string {
	if f.Job == "" {
		return o.place(f.File, f.Line)
	}
	return o.place(f.File, f.Line) + ", job " + Code(f.Job)
}

// WorstFirst returns findings by severity, with the proved ahead of the static.
func WorstFirst(findings []record.Finding) []record.Finding {
	return slices.SortedStableFunc(slices.Values(findings), func(a, b record.Finding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), cmp.Compare(a.Evidence, b.Evidence))
	})
}

// groups gathers the repeats of each rule, worst group first.
func groups(findings []record.Finding) [][]record.Finding {
	var grouped [][]record.Finding
	index := map[[3]string]int{}
	for _, f := range WorstFirst(findings) {
		key := [3]string{f.Rule, string(f.Severity), string(f.Evidence)}
		if _, ok := index[key]; !ok {
			index[key], grouped = len(grouped), append(grouped, nil)
		}
		grouped[index[key]] = append(grouped[index[key]], f)
	}
	return grouped
}

func groupTitle(group []record.Finding) string {
	f := group[0]
	title := fmt.Sprintf("%s (%s, %s)", Code(f.Rule), Text(string(f.Severity)), Text(string(f.Evidence)))
	if len(group) > 1 {
		title += " in " + Count(len(group), "place")
	}
	return title
}

// addFindings shows the first of each group in full and lists the others.
func (d *document) addFindings(heading string, findings []record.Finding, origin Origin) {
	if len(findings) > 0 {
		d.add("### " + heading)
	}
	for _, group := range groups(findings) {
		f, source := group[0], ""
		if text := strings.TrimSpace(f.Source); text != "" {
			source = block(Clip(text, maxTextBytes))
		}
		d.add(
			"#### "+groupTitle(group),
			origin.where(f)+": "+Text(f.Message),
			source,
			labelled("Path", flow(f.Flow, origin)),
			labelled("Proof", Text(f.Proof)),
			labelled("Fix", Text(f.Advice)),
			folded(Count(len(group)-1, "other place"), list(group[1:], func(f record.Finding) string {
				return origin.where(f) + ": " + Text(Clip(f.Message, maxCodeBytes))
			})),
		)
	}
}

func flow(hops []record.Hop, origin Origin) string {
	var steps []string
	for _, hop := range hops[:min(len(hops), maxListItems)] {
		steps = append(steps, Code(hop.Name)+" at "+origin.place(hop.File, hop.Line))
	}
	return strings.Join(steps, " → ")
}

// fixed has no links, since the lines are gone.
func fixed(findings []record.Finding) string {
	return section("Fixed", list(groups(findings), func(group []record.Finding) string {
		return groupTitle(group) + ", was at " + Origin{}.where(group[0]) + ": " + Text(group[0].Message)
	}))
}

func suppressed(findings []record.Finding, origin Origin) string {
	return section("Suppressed by this change", list(WorstFirst(findings), func(f record.Finding) string {
		return groupTitle([]record.Finding{f}) + " at " + origin.where(f) + ": " + Text(f.Message)
	}))
}

func unread(skipped []record.Skipped, origin Origin) string {
	return section("Could not be read", list(skipped, func(s record.Skipped) string {
		return origin.place(s.File, s.Line) + ": " + Text(s.Reason)
	}))
}

func score(run *record.Run) string {
	now, before := run.Score, run.BaseScore
	if now == nil {
		return ""
	}
	text := fmt.Sprintf("**Resilience score: %d (%s)**", now.Value, Text(now.Grade))
	switch {
	case before == nil:
	case now.Value < before.Value:
		text += fmt.Sprintf(", down %d from %d (%s)", before.Value-now.Value, before.Value, Text(before.Grade))
	case now.Value > before.Value:
		text += fmt.Sprintf(", up %d from %d (%s)", now.Value-before.Value, before.Value, Text(before.Grade))
	default:
		text += ", unchanged"
	}
	switch {
	case len(run.Skipped) > 0:
		return text + ". It leaves out what could not be read."
	case len(run.UnreadCalls) > 0:
		return text + ". Partial: " + Count(len(run.UnreadCalls), "workflow") + " of another repository could not be read."
	case now.StaticOnly:
		return text + ". From static rules only."
	case now.Partial:
		return text + ". Partial: some jobs or experiments could not run."
	}
	return text + "."
}

// Suggestion returns a review comment that offers a finding's fix, or "" if the
// fix cannot be shown exactly.
func Suggestion(f record.Finding) string {
	if f.Fix == nil || !survivesCopying(f.Fix.Text) || len(f.Fix.Text) > maxBlockBytes {
		return ""
	}
	// A suggestion with no line in it deletes the lines.
	change := "```suggestion\n```"
	if f.Fix.Text != "" {
		change = fence("suggestion", f.Fix.Text)
	}
	return paragraphsOf(groupTitle([]record.Finding{f})+": "+Text(f.Message), change)
}
