package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/rules/lockfile"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

var vulnerableDependency = Rule{
	ID: "vulnerable-dependency", Agent: record.Dependency, Online: true,
	Title:  "A change adds a dependency that has a published weakness",
	Why:    "It is cheapest to choose another version before the change is merged.",
	Advice: "Move to a version that mends it.",
	Grading: "The advisory's own severity, from OSV. Only a comparison runs it, on the versions that the change adds to `package-lock.json`, " +
		"`yarn.lock`, `pnpm-lock.yaml`, `go.mod`, `Cargo.lock`, `uv.lock`, `poetry.lock`, `pdm.lock`, `Gemfile.lock` or a requirements file. " +
		"Their names and versions are sent to OSV.",
	repository: func(p *pass) {
		if p.Base == nil {
			return
		}
		added, err := lockfile.Added(p.Base, p.FS, p.Repo.Paths)
		if err != nil {
			p.online.incomplete(p.rule.ID, err.Error())
		}
		if len(added) == 0 {
			return
		}
		packages := make([]lookup.Package, len(added))
		for i, locked := range added {
			packages[i] = locked.Package
		}
		o := p.online
		found, _ := ask(o, p.rule.ID, "the added dependencies", func() ([][]lookup.Advisory, error) { return o.source.Advisories(o.ctx, packages) })
		for i, advisories := range found {
			reportAdvisories(p, added[i].Pos, packages[i], advisories)
		}
	},
}
