package attack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// brokenSource asks of each part of the project whether a pull request that breaks it would be stopped. It needs
// no knowledge of the test runner, and so also finds tests that were lost to a filter, a condition or a deleted step.
var brokenSource = &kind{name: record.BrokenSource, agent: record.FalseGreen, rule: "unnoticed-defect"}

const (
	maxParts = 4
	// maxFilterGroups bounds the sets of files in one part that start different workflows.
	maxFilterGroups = 3
)

func (c *campaign) defectExperiments() (experiments []experiment) {
	// The order is by the seed and each part alone, so that a new part leaves the choice among the others as it was.
	rank := func(p *part) string { return record.Fingerprint(fmt.Sprint(c.Seed), p.dir, p.language) }
	parts := slices.SortedFunc(slices.Values(findParts(c.Workspace.Files)), func(a, b *part) int { return strings.Compare(rank(a), rank(b)) })
	tested := filter(parts, func(p *part) bool { return len(p.tests) > 0 })
	for _, p := range tested[:min(len(tested), maxParts)] {
		experiments = append(experiments, c.defectExperiment(p, fmt.Sprintf("the %s code in %s/ is broken", p.language, p.dir), c.breakCalled))
	}
	// Code with no counted test may be checked by what it prints, and an abort would be noticed without that check.
	uncounted := filter(parts, func(p *part) bool { return !c.testsRanIn(p.language) && !c.baseRanTestsIn(p.language) })
	for _, p := range uncounted[:min(len(uncounted), maxParts)] {
		experiments = append(experiments, c.defectExperiment(p, fmt.Sprintf("the %s code in %s/ has wrong constants", p.language, p.dir), c.changeConstants))
	}
	return experiments
}

// A breakage is the work on one part.
type breakage struct {
	*campaign
	part *part
	// baseNoticed is set when the same experiment held on the base.
	baseNoticed bool
}

func (c *campaign) defectExperiment(p *part, fault string, try func(context.Context, breakage) (observation, error)) experiment {
	b := breakage{campaign: c, part: p}
	b.baseNoticed = c.change != nil && slices.ContainsFunc(c.Base.Experiments, func(e record.Experiment) bool {
		return e.Kind == brokenSource.name && e.Fault == fault && e.Verdict == record.Held
	})
	e := c.wholeExperiment(brokenSource, fault, func(ctx context.Context) (observation, error) { return try(ctx, b) })
	e.againstBase = b.baseNoticed
	return e
}

func (c *campaign) testsRanIn(language string) bool { return ranTestsIn(c.run, language) }

func (c *campaign) baseRanTestsIn(language string) bool {
	return c.Base != nil && ranTestsIn(c.Base, language)
}

func ranTestsIn(run *record.Run, language string) bool {
	return len(reportedIn(run, func(test record.TestResult) bool { return ran(test) && ecosystem.LanguageOf(test.File) == language })) > 0
}

// breakCalled starts with the functions that tests call by name, since any other may be run by a mere import.
func (c *campaign) breakCalled(ctx context.Context, b breakage) (observation, error) {
	called := b.part.calledByTests(c.Workspace.Files)
	named := b.part.abort(c.Workspace.Files, func(function string) bool { return called[function] })
	all := sync.OnceValue(func() defect { return b.part.abort(c.Workspace.Files, func(string) bool { return true }) })
	seen, err := b.try(ctx, b.withFilteredFiles(named, all))
	ranItsTests := len(reportedIn(c.run, func(test record.TestResult) bool { return ran(test) && slices.Contains(b.part.tests, test.File) })) > 0
	if err != nil || !ranItsTests || seen.verdict == record.Held || seen.finding.job != nil {
		return seen, err
	}
	// Tests did run, so the names may have been those of other functions.
	wider, err := b.try(ctx, all())
	if wider.verdict == record.Broke && seen.notApplicable {
		return notApplicable, err
	}
	return wider, err
}

// withFilteredFiles adds the files that a job with tests read, and that start other workflows than any named one does.
// A path filter may leave out code that tests reach only through other code.
func (b breakage) withFilteredFiles(named defect, all func() defect) defect {
	covered := map[string]bool{}
	for name := range named.files {
		covered[b.startsOf(name)] = true
	}
	for _, name := range b.part.sources {
		isFilteredOut := len(covered) > 0 && !covered[b.startsOf(name)] && b.isReadWithTests(name)
		if isFilteredOut && all().files[name] != "" {
			named.files[name], named.functions[name] = all().files[name], all().functions[name]
		}
	}
	return named
}

func (c *campaign) isReadWithTests(name string) bool {
	// Of the legs that share their inputs, one lists the files for all.
	return slices.ContainsFunc(c.run.Jobs, func(reader record.Job) bool {
		return slices.Contains(reader.Read, name) &&
			slices.ContainsFunc(c.run.Jobs, func(job record.Job) bool { return job.Inputs == reader.Inputs && len(job.Tests) > 0 })
	})
}

// startsOf is the same for files whose change starts the same workflows.
func (c *campaign) startsOf(name string) string { return fmt.Sprint(c.baseline.StartsFor(name)) }

// changeConstants can find only what the base noticed. Code that has no check is no fault of the pipeline.
func (c *campaign) changeConstants(ctx context.Context, b breakage) (observation, error) {
	return b.tryAgainstBase(ctx, b.part.wrongConstants(c.Workspace.Files))
}

// tryAgainstBase is for a defect that a sound pipeline may miss. It breaks only if the base noticed it.
func (b breakage) tryAgainstBase(ctx context.Context, d defect) (observation, error) {
	seen, err := b.try(ctx, d)
	if seen.verdict != record.Held && !b.baseNoticed {
		return notApplicable, err
	}
	return seen, err
}

// try judges a pull request for each group of the defect's files that starts the same workflows.
func (b breakage) try(ctx context.Context, whole defect) (observation, error) {
	if len(whole.files) == 0 {
		return notApplicable, nil
	}
	groups := whole.split(b.startsOf)
	var noticed, doubt observation
	for _, d := range groups[:min(len(groups), maxFilterGroups)] {
		seen, err := b.tryOne(ctx, d)
		switch {
		case err != nil || seen.finding.job != nil:
			return seen, err
		case seen.verdict == record.Held:
			noticed = seen
		case seen.verdict == record.Inconclusive:
			doubt = seen
		}
	}
	switch {
	case noticed.verdict == record.Held:
		return noticed, nil
	case doubt.reason != "":
		return doubt, nil
	case len(groups) > maxFilterGroups:
		return inconclusive("its files start too many different sets of workflows"), nil
	}
	f := finding{
		severity: record.High, at: b.listingJob().Pos, group: b.part.dir + b.part.language,
		message: fmt.Sprintf("No job notices %s.", whole),
		advice:  "Make a job run its tests, and see that no filter, condition or skip keeps them from counting.",
	}
	if b.baseNoticed {
		f.message += " One did before this change."
		if at, found := b.blame(b.listingJob().File.Path, nil); found {
			f.at = at
		}
	}
	return broke(f, "with %s, all that a pull request starts stayed green", whole), nil
}

// stopEarly spares the time in which a runner would go on after a failure, or describe thousands of them.
var stopEarly = withEnv(0, func(env map[string]string) {
	for _, e := range ecosystem.All() {
		if name, flag, has := strings.Cut(e.Language.StopEarly, "="); has {
			env[name] = strings.TrimSpace(env[name] + " " + flag)
		}
	}
})

// tryOne judges one pull request. Its finding has a job only if that job noticed the defect, and could not stop it.
func (b breakage) tryOne(ctx context.Context, d defect) (observation, error) {
	starts := b.baseline.StartsFor(d.fileNames()[0])
	gate, err := b.baseline.Try(ctx, baseline.Change{Files: d.files, Starts: starts, Hooks: stopEarly})
	heeded := []baseline.DoubtKind{baseline.Unseen}
	if !b.baseNoticed {
		heeded = append(heeded, baseline.OnRequest)
	}
	if b.anyTestRan() {
		heeded = append(heeded, baseline.Reporter)
	}
	switch doubt := b.doubt(gate, b.baseNoticed, heeded...); {
	case err != nil:
		return observation{}, err
	case gate.Blocker != nil:
		return held("with %s, %s went red", d, gate.Blocker.Leg.Name), nil
	case b.hidesFailures.Load():
		return observation{}, errExplained
	case doubt != "":
		return inconclusive("nothing stopped %s, but %s", d, doubt), nil
	case gate.Tolerated != nil:
		return broke(toleratedFinding(gate.Tolerated.Leg.Job, d), "with %s, only %s went red, which is allowed to", d, gate.Tolerated.Leg.Name), nil
	}
	others := filter(b.baseline.Starts, func(s baseline.Start) bool { return !slices.Contains(starts, s) })
	later, err := b.baseline.Try(ctx, baseline.Change{Files: d.files, Starts: others, Hooks: stopEarly})
	if err != nil || later.Blocker == nil {
		return broke(finding{}, "nothing noticed"), err
	}
	job := later.Blocker.Leg.Caller
	isStarted := slices.ContainsFunc(starts, func(s baseline.Start) bool { return s.Workflow == job.Workflow })
	return broke(notStartedFinding(job, d, isStarted), "%s notices %s, and does not do so for a pull request", later.Blocker.Leg.Name, d), nil
}

func notStartedFinding(job *pipeline.Job, d defect, workflowStarts bool) finding {
	f := finding{
		severity: record.High, at: job.Pos, job: job,
		message: fmt.Sprintf("`%s` would notice %s, but not before the merge.", job.ID, d),
		advice:  "Have `pull_request` start the workflow, with branch and path filters that cover this code.",
	}
	if workflowStarts {
		f.advice = "Let the job and its tests run for pull requests too."
		conditions := []*pipeline.Node{job.If}
		for _, step := range job.Steps {
			conditions = append(conditions, step.If)
		}
		if i := slices.IndexFunc(conditions, func(n *pipeline.Node) bool { return strings.Contains(n.Text(), "github.") }); i >= 0 {
			f.at = conditions[i].Pos
		}
		return f
	}
	for _, event := range []string{"push", "pull_request"} {
		if trigger := job.Workflow.Trigger(event); trigger != nil {
			f.at = trigger.Pos
			config := trigger.Config
			if filter := cmp.Or(config.Get("paths"), config.Get("paths-ignore"), config.Get("types"), config.Get("branches")); filter != nil {
				f.at = filter.Pos
			}
		}
	}
	return f
}

func toleratedFinding(job *pipeline.Job, d defect) finding {
	f := finding{
		severity: record.High, at: job.Pos, job: job,
		message: fmt.Sprintf("Only `%s` notices %s, and it is allowed to fail.", job.ID, d),
		advice:  "Remove its `continue-on-error`, or run these tests in a job that must pass.",
	}
	if job.ContinueOnError != nil {
		f.at = job.ContinueOnError.Pos
	}
	return f
}
