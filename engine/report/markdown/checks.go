package markdown

import (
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
	d.addFindings(heading(change, "findings"), change.Findings, origin)
	d.add(fixed(change.Fixed))
	return d.String()
}

// heading calls findings new only where there is a base that lacks them.
func heading(run *record.Run, findings string) string {
	if run.Kind == record.KindCompare {
		return "New " + findings
	}
	return "All " + findings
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

// Comment is the content of the one comment on a pull request.
type Comment struct {
	// Dashboard is the address of the commit's page there, if it has one.
	Dashboard string
	Origin    Origin
	// Change compares the head with the base. It is nil until the audit is done.
	Change *record.Run
	// Attacking is set while an attack is still to come.
	Attacking bool
	// Proof is that of the change's tests, or nil.
	Proof *record.Run
	// Offers are verified fixes that cannot be pushed.
	Offers []*record.Repair
}

// hiccupRule is broken by nearly every pipeline, so its findings stay in the check.
const hiccupRule = "unretried-request"

func withoutHiccups(findings []record.Finding) []record.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f record.Finding) bool { return f.Rule == hiccupRule })
}

// HasNews reports whether the comment lists a finding or offers a fix.
func (c Comment) HasNews() bool {
	listsFinding := c.Change != nil && len(withoutHiccups(slices.Concat(c.Change.Findings, c.Change.Fixed, c.Change.Suppressed))) > 0
	findings, ignored := c.ofProof()
	return listsFinding || len(findings)+len(ignored) > 0 || c.Offers != nil
}

// ofProof returns what the proof adds to the change's findings. An untested line stays in its check.
func (c Comment) ofProof() (findings, ignored []record.Finding) {
	if c.Proof == nil {
		return nil, nil
	}
	isNoNews := func(f record.Finding) bool {
		attackHasIt := c.Change != nil && slices.ContainsFunc(slices.Concat(c.Change.Findings, c.Change.Suppressed), func(other record.Finding) bool {
			return other.Fingerprint == f.Fingerprint
		})
		return f.Rule == record.UntestedChange || attackHasIt
	}
	return slices.DeleteFunc(slices.Clone(c.Proof.Findings), isNoNews), slices.DeleteFunc(slices.Clone(c.Proof.Suppressed), isNoNews)
}

func (c Comment) String() string {
	var d document
	d.add("## Pipeproof at " + Code(Short(c.Origin.Commit)))
	if c.Dashboard != "" {
		d.add("[Open in the dashboard](" + c.Dashboard + ")")
	}
	if c.Change != nil {
		d.add(score(c.Change))
	}
	for _, offer := range c.Offers {
		d.add("### A verified fix for job "+Code(offer.Job), "Pipeproof pushes no branch for a fork or for Dependabot. Save the patch and run `git apply` on it.")
		d.addRepair(offer)
	}
	ofProof, ignored := c.ofProof()
	if c.Proof != nil {
		d.add(Text(c.Proof.ProofLine()) + ".")
	}
	if c.Change == nil {
		d.add(suppressed(ignored, c.Origin))
		d.addFindings("New findings", ofProof, c.Origin)
		return d.String()
	}
	switch {
	case c.Attacking:
		d.add("The attack is still running. This comment will be edited when it ends.")
	case len(c.Change.Experiments) > 0:
		d.add(Tally(c.Change.Experiments) + ".")
	}
	added := append(withoutHiccups(c.Change.Findings), ofProof...)
	switch {
	case len(c.Change.Findings)+len(ofProof)+len(c.Change.Skipped) == 0:
		d.add("This change adds no findings.")
	case len(added)+len(c.Change.Skipped) == 0:
		d.add("This change adds only minor findings, which are in the attack check.")
	}
	d.add(unread(c.Change.Skipped, c.Origin))
	d.add(suppressed(append(withoutHiccups(c.Change.Suppressed), ignored...), c.Origin))
	d.addFindings("New findings", added, c.Origin)
	d.add(fixed(withoutHiccups(c.Change.Fixed)))
	return d.String()
}
