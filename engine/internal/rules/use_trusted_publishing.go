package rules

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var useTrustedPublishing = Rule{
	ID: "use-trusted-publishing", Agent: record.SupplyChain,
	Title:   "A package is published with a long-lived token",
	Why:     "Anyone who steals the token can publish until it is changed. The registry can trust this workflow itself instead.",
	Advice:  "Set up trusted publishing at the registry, and give the job `id-token: write`.",
	Grading: "Low. It covers PyPI, npm, Cargo, RubyGems and NuGet. Other registries, and jobs that have `id-token: write`, are let pass.",
	step: func(p *pass, step *flow.Step) {
		report := func(at pipeline.Pos, what string) {
			p.report(hit{at: at, severity: record.Low, subject: what, message: code(what) + " signs in with a stored token."})
		}
		repository := cmp.Or(step.With.Get("repository-url"), step.With.Get("repository_url")).Text()
		if password := step.With.Get("password"); step.Uses.Name() == "pypa/gh-action-pypi-publish" && password != nil &&
			(repository == "" || hasWord(hostOf(repository), "pypi")) {
			report(password.Pos, step.Uses.Name())
		}
		if !step.Job.HasSecrets || step.Job.Token.Get("id-token").Text() == "write" {
			return
		}
		for _, c := range step.Commands() {
			if uploadsPackage(c) && !usesOtherRegistry(step.Job) {
				report(step.Script.Pos(c.Stmt.Pos()), c.Program+" "+c.Operands()[0])
			}
		}
	},
}

// trustedPublishCommands upload to a public registry that offers trusted publishing.
var trustedPublishCommands = sync.OnceValue(func() (commands [][]string) {
	for _, e := range ecosystem.All() {
		for _, command := range e.Packages.Publish.List() {
			if e.Packages.TrustedPublishing {
				commands = append(commands, strings.Fields(command))
			}
		}
	}
	return commands
})

func uploadsPackage(c *shell.Command) bool {
	publishes := slices.ContainsFunc(trustedPublishCommands(), func(words []string) bool { return c.Is(words[0], words[1:]...) })
	return publishes && !c.Has("--dry-run", "--registry", "--repository-url", "--publish-url", "--index", "--host")
}

func usesOtherRegistry(job *flow.Job) bool {
	return slices.ContainsFunc(revisit(job, job.Steps), func(step *flow.Step) bool {
		url := step.With.Get("registry-url")
		return url != nil && !hasWord(hostOf(url.Value), "npmjs")
	})
}
