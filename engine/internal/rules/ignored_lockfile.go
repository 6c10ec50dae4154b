package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var ignoredLockfile = Rule{
	ID: "ignored-lockfile", Agent: record.Dependency,
	Title:  "An install does not hold to the lockfile",
	Why:    "CI then tests versions that nobody committed, and passes when the lockfile and the manifest disagree.",
	Advice: "Install with the command that fails on a lockfile that is out of date.",
	Grading: "Medium when the lockfile is deleted or switched off, and low when it may be rewritten. The lockfile must be in the repository. " +
		"A job may delete it when another job of the workflow tests with it.",
	step: func(p *pass, step *flow.Step) {
		dir := step.Dir()
		for _, c := range step.Commands() {
			if c.Is("cd") {
				dir = within(dir, append(c.Operands(), "~")[0])
			}
			has := func(name string) bool { return p.Repo.Has(within(dir, name)) }
			lockfile, advice, severity := looseInstall(c, step, has)
			if lockfile == "" || !has(lockfile) || updatesDependencies(step) {
				continue
			}
			if isExtraJob := c.Is("rm") && p.testsWith(step.Job.Workflow, lockfile); !isExtraJob {
				p.report(hit{
					at: step.Script.Pos(c.Stmt.Pos()), severity: severity, subject: lockfile, advice: advice,
					message: code(strings.Join(c.Argv(), " ")) + " does not hold to " + code(within(dir, lockfile)) + ".",
				})
			}
		}
	},
}

// updatesDependencies reports whether a job's purpose is to try or record other versions.
func updatesDependencies(step *flow.Step) bool {
	names := strings.Join([]string{step.Name.Text(), step.Job.ID, step.Job.Name.Text(), step.Job.Workflow.Name.Text()}, " ")
	return hasWord(names, "update", "upgrade", "bump", "latest", "lockfile", "unlocked", "minimal", "lowest", "nightly", "renovate")
}

// testsWith reports whether a job of the workflow runs tests and leaves the lockfile alone.
func (p *pass) testsWith(workflow *pipeline.Workflow, lockfile string) bool {
	key := [2]string{workflow.File.Path, lockfile}
	if answer, known := p.testedLockfiles[key]; known {
		return answer
	}
	if p.testedLockfiles == nil {
		p.testedLockfiles = map[[2]string]bool{}
	}
	p.testedLockfiles[key] = slices.ContainsFunc(workflow.Jobs, func(job *pipeline.Job) bool {
		tests := false
		for _, step := range job.Steps {
			for _, argv := range shell.CommandsIn(step.Run.Text()) {
				if slices.Contains(argv, "rm") && slices.Contains(argv, lockfile) {
					return false
				}
				check, _ := ecosystem.Classify(argv)
				tests = tests || check.Kind == ecosystem.Test
			}
		}
		return tests
	})
	return p.testedLockfiles[key]
}

func looseInstall(c *shell.Command, step *flow.Step, has func(string) bool) (lockfile, advice string, severity record.Severity) {
	if !oneOf(c.Program, "rm", "npm", "yarn", "pnpm", "uv", "pipenv", "composer") {
		return "", "", ""
	}
	operands := c.Operands()
	npmInstalls := c.Is("npm", "install") || c.Is("npm", "i")
	yarnInstalls := len(c.Args) == 0 || c.Is("yarn", "install")
	switch {
	case c.Is("rm"):
		for _, name := range operands {
			if ecosystem.IsLockfile(name) {
				return name, "Keep the lockfile, and try newer versions in a job of their own.", record.Medium
			}
		}
	case npmInstalls && len(operands) == 1 && !c.Has("-g", "--global", "--package-lock-only"):
		return "package-lock.json", "Use `npm ci`.", severityIf(c.Has("--no-package-lock", "--package-lock=false"), record.Medium, record.Low)
	case c.Is("yarn") && yarnInstalls && !c.Has("--frozen-lockfile", "--immutable") && !has(".yarnrc.yml"):
		return "yarn.lock", "Add `--frozen-lockfile`.", severityIf(c.Has("--no-lockfile"), record.Medium, record.Low)
	case c.Is("pnpm") && c.Has("--no-frozen-lockfile", "--frozen-lockfile=false", "--no-lockfile"):
		return "pnpm-lock.yaml", "Remove the flag: in CI, pnpm holds to the lockfile by default.", record.Medium
	case c.Is("uv", "sync") && !c.Has("--locked", "--frozen", "--upgrade", "-U", "--resolution"):
		_, locked := step.Scope.Env("UV_LOCKED")
		if _, frozen := step.Scope.Env("UV_FROZEN"); !frozen && !locked {
			return "uv.lock", "Add `--locked`.", record.Low
		}
	case c.Is("pipenv", "install") && c.Has("--skip-lock"):
		return "Pipfile.lock", "Use `pipenv install --deploy`.", record.Medium
	case c.Is("composer", "update") && len(operands) == 1 && !c.Has("--prefer-lowest"):
		return "composer.lock", "Use `composer install`.", record.Medium
	}
	return "", "", ""
}
