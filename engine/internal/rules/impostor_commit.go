package rules

import (
	"maps"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxBranchSearches caps the requests spent on looking for one commit.
const maxBranchSearches = 100

var impostorCommit = Rule{
	ID: "impostor-commit", Agent: record.SupplyChain, Online: true,
	Title:   "A pinned commit is not in the repository that is named",
	Why:     "GitHub serves a fork's commits under the parent's name, so the pin can look official and hold anyone's code.",
	Advice:  "Pin a commit that one of the repository's own tags or branches holds.",
	Grading: "High. When a repository has too many refs to search, the rule is listed as not run.",
	uses: func(p *pass, uses *pipeline.Uses) {
		if uses.Pinned() && isImpostor(p, uses) {
			p.report(hit{
				at: uses.Node.Pos, severity: record.High, subject: repoOf(uses) + "@" + uses.Ref, exposes: true,
				message: "No branch or tag of " + code(repoOf(uses)) + " holds this commit.",
			})
		}
	},
}

func isImpostor(p *pass, uses *pipeline.Uses) bool {
	o, repo := p.online, repoOf(uses)
	refs, ok := o.refs(p.rule.ID, uses)
	if !ok {
		return false
	}
	commit, ok := o.commit(p.rule.ID, uses, refs)
	tips := tipsOf(refs)
	if !ok || slices.Contains(tips, commit) {
		return false
	}
	for _, tip := range tips[:min(len(tips), maxBranchSearches)] {
		holds, ok := ask(o, p.rule.ID, repo+"@"+commit+" in "+tip, func() (bool, error) { return o.source.Contains(o.ctx, repo, tip, commit) })
		if holds || !ok {
			return false
		}
	}
	if refs.Truncated || len(tips) > maxBranchSearches {
		o.incomplete(p.rule.ID, repo+" has too many branches and tags to search")
		return false
	}
	return true
}

// tipsOf lists the commits that refs point at, the likeliest to hold a release first.
func tipsOf(refs lookup.Refs) []string {
	tips := []string{refs.Branches["main"], refs.Branches["master"]}
	for _, commits := range []map[string]string{refs.Branches, refs.Tags} {
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(commits))) {
			tips = append(tips, commits[name])
		}
	}
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(tips, func(tip string) bool {
		repeated := seen[tip]
		seen[tip] = true
		return repeated
	})
}
