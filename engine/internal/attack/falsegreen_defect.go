package attack

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// brokenSource asks of each part that has tests whether a pull request that breaks it would be stopped. It needs
// no knowledge of the test runner, and so also finds tests that were lost to a filter, a condition or a deleted step.
var brokenSource = &kind{name: "broken-source", agent: record.FalseGreen, rule: "unnoticed-defect"}

const (
	maxParts = 4
	// maxFilterGroups bounds the sets of files in one part that start different workflows.
	maxFilterGroups = 3
)

// otherServices are the settings of CI services that Pipeproof does not run. The tests may run there.
var otherServices = []string{
	".circleci", ".travis.yml", "azure-pipelines.yml", ".azure-pipelines", "Jenkinsfile", ".buildkite", ".drone.yml", "appveyor.yml", ".appveyor.yml",
	".cirrus.yml", ".woodpecker", ".woodpecker.yml", ".semaphore", "bitbucket-pipelines.yml", "cloudbuild.yaml", ".teamcity", ".zuul.yaml", "zuul.d",
}

func (c *campaign) defectExperiments() (experiments []experiment) {
	starts := pullRequestStarts(c.Workflows)
	if len(starts) == 0 || len(starts[0].workflow.Jobs) == 0 || !c.seesWholeGate() {
		return nil
	}
	for _, p := range sample(c, findParts(c.Workspace.Files), maxParts) {
		experiments = append(experiments, experiment{
			kind: brokenSource, job: c.testingJob(starts), fault: fmt.Sprintf("the %s code in %s/ is broken", p.language.Name, p.dir),
			try: func(ctx context.Context, _ string) (observation, error) { return c.breakPart(ctx, p, starts) },
		})
	}
	return experiments
}

// seesWholeGate is false when something that is not run here could stop a pull request.
func (c *campaign) seesWholeGate() bool {
	limited := c.Job != "" || c.run.Plan.Workflow != ""
	usesOtherService := slices.ContainsFunc(otherServices, func(name string) bool {
		_, err := fs.Stat(c.Workspace.Files, name)
		return err == nil
	})
	return !limited && !usesOtherService && len(c.run.Skipped) == 0 && !slices.ContainsFunc(c.Others, mayTestPullRequests)
}

func mayTestPullRequests(workflow *pipeline.Workflow) bool {
	followsPullRequests := workflow.Trigger("pull_request_target") != nil || workflow.Trigger("workflow_run") != nil
	return followsPullRequests && slices.ContainsFunc(workflow.Jobs, func(job *pipeline.Job) bool {
		return job.Uses != nil || slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool { return step.Uses.Name() == "actions/checkout" })
	})
}

// testingJob is the job under which the experiment is listed. It goes by the files alone, so that it is the same when other results are reused.
func (c *campaign) testingJob(starts []start) *pipeline.Job {
	for _, s := range starts {
		if i := slices.IndexFunc(s.workflow.Jobs, func(job *pipeline.Job) bool { return namesTests().MatchString(job.ID) }); i >= 0 {
			return s.workflow.Jobs[i]
		}
	}
	return starts[0].workflow.Jobs[0]
}

var namesTests = lazy.Regexp(`(?i)test|spec|unit`)

func (c *campaign) breakPart(ctx context.Context, p *part, starts []start) (observation, error) {
	whole := p.defect(c.Workspace.Files)
	if len(whole.files) == 0 {
		return notApplicable, nil
	}
	groups := whole.byStarts(starts)
	var noticed, doubt observation
	for _, d := range groups[:min(len(groups), maxFilterGroups)] {
		seen, err := c.tryDefect(ctx, d, startsFor(starts, d.fileNames()[0]))
		switch {
		case err != nil || seen.finding.at.File != nil:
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
		severity: record.High, at: c.testingJob(starts).Pos, group: p.dir + p.language.Name,
		message: fmt.Sprintf("No job notices when %s fail, although tests call them.", whole),
		advice:  "Make a job run these tests, and see that no filter, condition or skip keeps them from running.",
	}
	return broke(f, "%s were made to fail, and all that a pull request starts stayed green", whole), nil
}

// byStarts cuts a defect into the groups of files that start the same workflows.
func (d defect) byStarts(starts []start) (groups []defect) {
	var started [][]start
	for _, name := range d.fileNames() {
		own := startsFor(starts, name)
		i := slices.IndexFunc(started, func(other []start) bool { return slices.Equal(other, own) })
		if i < 0 {
			i, started, groups = len(groups), append(started, own), append(groups, defect{map[string]string{}, map[string][]string{}})
		}
		groups[i].files[name], groups[i].functions[name] = d.files[name], d.functions[name]
	}
	return groups
}

// tryDefect judges one pull request. Its finding has a place only if some job noticed the defect, and could not stop it.
func (c *campaign) tryDefect(ctx context.Context, d defect, starts []start) (observation, error) {
	// Most defects are noticed by a job that was seen to test, which can start from its snapshot.
	var notStarted *target
	for _, t := range c.targets {
		if len(t.tests()) == 0 || t.Leg.MayFail {
			continue
		}
		noticed, err := t.noticesDefect(ctx, d)
		isStarted := slices.ContainsFunc(starts, func(s start) bool { return s.workflow == t.Leg.Caller.Workflow })
		switch {
		case err != nil:
			return observation{}, err
		case noticed && isStarted:
			return held("%s were made to fail, and %s went red", d, t.Leg.Name), nil
		case noticed:
			notStarted = t
		}
	}
	tree, err := c.Workspace.Tree.With(ctx, d.files)
	if err != nil {
		return observation{}, err
	}
	gate, err := c.runGate(ctx, starts, tree)
	switch {
	case err != nil:
		return observation{}, err
	case gate.blocker != nil:
		return held("%s were made to fail, and %s went red", d, gate.blocker.Leg.Name), nil
	case gate.doubt != "":
		return inconclusive("%s were made to fail and nothing stopped them, but %s", d, gate.doubt), nil
	case notStarted != nil:
		return broke(notStartedFinding(notStarted.Leg.Caller, d), "%s were made to fail, which %s notices, and a pull request with them does not start it", d, notStarted.Leg.Name), nil
	case gate.tolerated != nil:
		return broke(toleratedFinding(gate.tolerated.Leg.Job, d), "%s were made to fail, and only %s went red, which is allowed to", d, gate.tolerated.Leg.Name), nil
	}
	return broke(finding{}, "nothing noticed"), nil
}

func (t *target) noticesDefect(ctx context.Context, d defect) (bool, error) {
	steps := t.testSteps()
	write := during(steps[:1], func(ctx context.Context, m *runner.Machine, _ int) {
		for name, text := range d.files {
			commitFile(ctx, m, name, text)
		}
	}, nil)
	result, err := t.resume(ctx, steps[0], runner.Options{Hooks: write})
	return err == nil && t.campaign.failsByDefect(result), err
}

func notStartedFinding(job *pipeline.Job, d defect) finding {
	f := finding{
		severity: record.High, at: job.Pos, job: job,
		message: fmt.Sprintf("A pull request that breaks %s does not start `%s`, which would notice.", d, job.ID),
		advice:  "Have `pull_request` start the workflow, with path filters that cover this code.",
	}
	for _, event := range []string{"push", "pull_request"} {
		if trigger := job.Workflow.Trigger(event); trigger != nil {
			f.at = trigger.Pos
			if filter := cmp.Or(trigger.Config.Get("paths"), trigger.Config.Get("paths-ignore")); filter != nil {
				f.at = filter.Pos
			}
		}
	}
	return f
}

func toleratedFinding(job *pipeline.Job, d defect) finding {
	f := finding{
		severity: record.High, at: job.Pos, job: job,
		message: fmt.Sprintf("Only `%s` notices when %s fail, and it is allowed to fail.", job.ID, d),
		advice:  "Remove its `continue-on-error`, or run these tests in a job that must pass.",
	}
	if job.ContinueOnError != nil {
		f.at = job.ContinueOnError.Pos
	}
	return f
}

// weighDefects settles what depends on the other experiments. An unnoticed defect is high only if no
// defect was noticed, and is left out where a hidden failure has been proved that already explains it.
func weighDefects(plan []experiment, outcomes []outcome) {
	anyNoticed, explained := false, false
	for i, o := range outcomes {
		if plan[i].kind == brokenSource {
			anyNoticed = anyNoticed || o.verdict == record.Held
		} else if plan[i].kind.agent == record.FalseGreen && plan[i].kind != failedJob && o.verdict == record.Broke {
			explained = explained || o.finding.severity == record.High
		}
	}
	for i := range outcomes {
		if o := &outcomes[i]; plan[i].kind == brokenSource && o.verdict == record.Broke {
			o.notApplicable = explained
			if anyNoticed {
				o.finding.severity = record.Medium
			}
		}
	}
}
