package markdown

import (
	"fmt"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Hardening summarises the fixes for an attack's findings, with their patch.
func Hardening(h *record.Hardening, origin Origin) string {
	var d document
	d.add(patch(h.Patch))
	d.addHardening(h, origin)
	return d.String()
}

// HardeningTitle returns the plain-text title of a hardening's pull request and commit.
func HardeningTitle(h *record.Hardening) string {
	return "Harden CI against " + Count(len(h.Fixes), "proved finding")
}

// HardeningPull describes a hardening's pull request.
func HardeningPull(h *record.Hardening, origin Origin) string {
	var d document
	d.add(fmt.Sprintf("This patch mends what an attack on %s proved. With it the control run stays green, and each fault below is handled.", Code(Short(origin.Commit))))
	d.addHardening(h, origin)
	d.add(section("Limits", "The fixes were verified in Pipeproof's sandbox, not on GitHub's runners. Review the change before you merge it."))
	return d.String()
}

// GraveFindingsLeft says in plain text how many findings that fail the gate are not fixed. It is "" if there are none.
func GraveFindingsLeft(h *record.Hardening) string {
	left := 0
	for _, finding := range h.LeftOut {
		if finding.Finding.Severity.Blocks() {
			left++
		}
	}
	if left == 0 {
		return ""
	}
	return "Still to be mended by hand: " + Count(left, "high or critical finding") + "."
}

func (d *document) addHardening(h *record.Hardening, origin Origin) {
	if warning := GraveFindingsLeft(h); warning != "" {
		d.add("**" + warning + "**")
	}
	for _, fix := range h.Fixes {
		d.add(
			"### "+Code(fix.Finding.Rule)+" at "+origin.where(fix.Finding),
			sentence(fix.Change),
			labelled("Before", firstReason(fix.Before)),
			labelled("After", firstReason(fix.After)),
		)
	}
	d.add(section("Not fixed", list(h.LeftOut, func(left record.LeftOut) string {
		return Code(left.Finding.Rule) + " at " + origin.where(left.Finding) + ": " + sentence(left.Reason)
	})))
}

func firstReason(all []record.Experiment) string {
	switch len(all) {
	case 0:
		return ""
	case 1:
		return sentence(all[0].Reason)
	}
	return fmt.Sprintf("%s %s ended alike.", sentence(all[0].Reason), Count(len(all)-1, "other experiment"))
}
