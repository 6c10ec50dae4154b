package repair

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// declaring adds a package that the code imports and no manifest lists.
func declaring(a *attempt, sources *sourceFiles) (fixers []fixer) {
	for _, e := range ecosystem.All() {
		undeclared := e.Packages.Undeclared
		if undeclared == nil {
			continue
		}
		match := undeclared.Missing().FindStringSubmatch(a.output())
		if match == nil {
			continue
		}
		// The name comes from a log, so the code must be seen to import it, and it must not be one of the project's own modules.
		module := match[1]
		importers := sources.grep(strings.ReplaceAll(undeclared.Import, "NAME", regexp.QuoteMeta(module)))
		if len(importers) == 0 || sources.hasModule(module) {
			continue
		}
		job, calls := a.describeJob(sources)
		job.OnlyTestsImport = !slices.ContainsFunc(importers, func(file string) bool { return ecosystem.IsSource(file) && !ecosystem.HoldsExpectations(file) })
		if added, ok := undeclared.Add(job, module); ok {
			fixers = append(fixers, fixer{
				candidate: candidate{kind: changesDependencies, partial: true},
				commands:  []command{inShell(added.Name, calls[added.Call], added.Text, added.Args...)},
			})
		}
	}
	return fixers
}

// describeJob lists the calls up to the failed step, as an ecosystem takes them and as they were watched.
func (a *attempt) describeJob(sources *sourceFiles) (job ecosystem.Job, calls []*watch.Call) {
	job = ecosystem.Job{Root: a.root, Has: sources.has}
	for _, call := range a.calls {
		if call.Step > a.FailedStep() {
			break
		}
		dir, _ := a.inRepo(call.Dir, ".")
		job.Calls = append(job.Calls, ecosystem.Call{Dir: dir, Argv: call.Argv, Program: call.Program(), Args: call.Tool()[1:], Manager: managerOf(call)})
		calls = append(calls, call)
	}
	return job, calls
}
