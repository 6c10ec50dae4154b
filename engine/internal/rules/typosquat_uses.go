package rules

import (
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var typosquatUses = Rule{
	ID: "typosquat-uses", Agent: record.SupplyChain,
	Title:   "An action's owner is one letter away from a well-known one",
	Why:     "Anyone can register the misspelt name, and their code then runs in this job.",
	Advice:  "Correct the name.",
	Grading: "High. The repository's name must be that of a well-known action, so a fork under an unrelated owner is let pass.",
	uses: func(p *pass, uses *pipeline.Uses) {
		owner, repo, _ := strings.Cut(repoOf(uses), "/")
		owners := wellKnownOwners()[repo]
		if slices.Contains(owners, owner) {
			return
		}
		for _, known := range owners {
			if oneSlipApart(owner, known) {
				p.report(hit{
					at: uses.Node.Pos, severity: record.High, subject: repoOf(uses), exposes: true,
					message: code(repoOf(uses)) + " is not " + code(known+"/"+repo) + ".",
				})
				return
			}
		}
	},
}

// wellKnownOwners maps a repository's name to its owners, from actionlint's list of popular actions.
var wellKnownOwners = sync.OnceValue(func() map[string][]string {
	owners := map[string][]string{}
	for spec := range actionlint.PopularActions {
		name, _, _ := strings.Cut(strings.ToLower(spec), "@")
		if parts := strings.Split(name, "/"); len(parts) > 1 && !slices.Contains(owners[parts[1]], parts[0]) {
			owners[parts[1]] = append(owners[parts[1]], parts[0])
			slices.Sort(owners[parts[1]])
		}
	}
	return owners
})

// oneSlipApart holds for a letter added, dropped or changed, and for two that are swapped.
func oneSlipApart(a, b string) bool {
	for i := 0; i+1 < len(a) && len(a) == len(b); i++ {
		if a[:i]+string([]byte{a[i+1], a[i]})+a[i+2:] == b {
			return true
		}
	}
	return levenshtein.ComputeDistance(a, b) == 1
}
