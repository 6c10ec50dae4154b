package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

var knownVulnerableActions = Rule{
	ID: "known-vulnerable-actions", Agent: record.SupplyChain, Online: true,
	Title:   "An action has a published weakness",
	Why:     "Attackers search public workflows for the versions that an advisory names.",
	Advice:  "Move to a version that mends it.",
	Grading: "The advisory's own severity. `audit.allow_advisories` exempts one. A ref that matches no exact version is not judged.",
	uses: func(p *pass, uses *pipeline.Uses) {
		o, action := p.online, lookup.Package{Ecosystem: lookup.Actions, Name: uses.Owner + "/" + uses.Repo, Version: exactVersion(p, uses)}
		if action.Version == "" {
			return
		}
		found, ok := ask(o, p.rule.ID, "advisories for "+action.Name+"@"+action.Version, func() ([][]lookup.Advisory, error) {
			return o.source.Advisories(o.ctx, []lookup.Package{action})
		})
		if ok {
			reportAdvisories(p, uses.Node.Pos, action, found[0])
		}
	},
}

// exactVersion resolves a hash, or a moving tag such as v4, to a version such as 4.2.2.
func exactVersion(p *pass, uses *pipeline.Uses) string {
	tag := uses.Ref
	if strings.Count(tag, ".") < 2 {
		refs, ok := p.online.refs(p.rule.ID, uses)
		commit := cmp.Or(refs.Tags[tag], refs.Branches[tag])
		if ok && uses.Pinned() {
			commit, _ = p.online.commit(p.rule.ID, uses, refs)
		}
		tag = bestTag(refs, commit)
	}
	if _, err := semver.NewVersion(tag); err != nil || !strings.Contains(tag, ".") {
		return ""
	}
	return strings.TrimPrefix(tag, "v")
}

func reportAdvisories(p *pass, at pipeline.Pos, pkg lookup.Package, advisories []lookup.Advisory) {
	for _, advisory := range advisories {
		if slices.Contains(p.Settings.Audit.AllowAdvisories, advisory.ID) {
			continue
		}
		h := hit{
			at: at, severity: record.Severity(cmp.Or(advisory.Severity, "medium")), subject: pkg.Name + " " + advisory.ID,
			message: strings.TrimSuffix(code(pkg.Name+" "+pkg.Version)+" has "+advisory.ID+": "+clip(advisory.Summary, 200), ": "),
		}
		if len(advisory.Fixed) > 0 {
			h.advice = "It is mended in " + strings.Join(advisory.Fixed, ", ") + "."
		}
		p.report(h)
	}
}
