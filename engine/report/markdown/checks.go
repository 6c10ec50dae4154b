package markdown

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Audit summarises the comparison of two audits.
func Audit(change *record.Run, origin Origin) string {
	var d document
	d.add(score(change), fmt.Sprintf("Read %s.", Count(len(change.Files), "pipeline file")))
	d.add(unread(change.Skipped, origin))
	d.add(suppressed(change.Suppressed, origin))
	d.add(notRun(change.NotRun))
	d.addFindings("New findings", change.Findings, origin)
	d.add(fixed(change.Fixed))
	return d.String()
}

// notRun names each reason once.
func notRun(rules []record.NotRun) string {
	var reasons []string
	byReason := map[string][]string{}
	for _, rule := range rules {
		if byReason[rule.Reason] == nil {
			reasons = append(reasons, rule.Reason)
		}
		byReason[rule.Reason] = append(byReason[rule.Reason], Code(rule.Rule))
	}
	return folded(Count(len(rules), "rule")+" not run", list(reasons, func(reason string) string {
		return strings.Join(byReason[reason], ", ") + ": " + Text(reason)
	}))
}

// Attack summarises the comparison of two attacks.
func Attack(change *record.Run, origin Origin) string {
	var d document
	d.add(score(change), Tally(change.Experiments)+".")
	d.addFindings("New proved findings", change.Findings, origin)
	d.add(fixed(change.Fixed))
	d.add(section("Broke", experiments(change.Experiments, record.Broke)))
	d.add(section("Inconclusive", experiments(change.Experiments, record.Inconclusive)))
	d.add(folded("Held", experiments(change.Experiments, record.Held)))
	return d.String()
}

func withVerdict(all []record.Experiment, verdict record.Verdict) []record.Experiment {
	return slices.DeleteFunc(slices.Clone(all), func(e record.Experiment) bool { return e.Verdict != verdict })
}

func experiments(all []record.Experiment, verdict record.Verdict) string {
	return list(withVerdict(all, verdict), func(e record.Experiment) string {
		return fmt.Sprintf("Job %s, %s: %s %s", Code(cmp.Or(e.Job, "?")), Code(string(e.Agent)), sentence(e.Fault), sentence(e.Reason))
	})
}

// Tally counts experiments by verdict, in plain text.
func Tally(all []record.Experiment) string {
	if len(all) == 0 {
		return "No experiment applied"
	}
	var counts []string
	for _, verdict := range []record.Verdict{record.Broke, record.Held, record.Inconclusive} {
		if n := len(withVerdict(all, verdict)); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", verdict))
		}
	}
	return Count(len(all), "experiment") + ": " + strings.Join(counts, ", ")
}

// Comment is the content of the one comment on a pull request.
type Comment struct {
	Origin Origin
	// Change compares the head with the base. It is nil until the audit is done.
	Change *record.Run
	// Attacking is set while an attack is still to come.
	Attacking bool
	// Offers are verified fixes that cannot be pushed.
	Offers []*record.Repair
}

func (c Comment) String() string {
	var d document
	d.add("## Pipeproof at " + Code(Short(c.Origin.Commit)))
	if c.Change != nil {
		d.add(score(c.Change))
	}
	for _, offer := range c.Offers {
		d.add("### A verified fix for job "+Code(offer.Job), "Pipeproof pushes no branch for a fork or for Dependabot. Save the patch and run `git apply` on it.")
		d.addRepair(offer)
	}
	if c.Change == nil {
		return d.String()
	}
	switch {
	case c.Attacking:
		d.add("The attack is still running. This comment will be edited when it ends.")
	case len(c.Change.Experiments) > 0:
		d.add(Tally(c.Change.Experiments) + ".")
	}
	if len(c.Change.Findings)+len(c.Change.Skipped) == 0 {
		d.add("This change adds no findings.")
	}
	d.add(unread(c.Change.Skipped, c.Origin))
	d.add(suppressed(c.Change.Suppressed, c.Origin))
	d.addFindings("New findings", c.Change.Findings, c.Origin)
	d.add(fixed(c.Change.Fixed))
	return d.String()
}
