package baseline

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A Doubt is something that may run tests on GitHub, and that was not seen here.
type Doubt struct {
	Kind DoubtKind
	// Job is nil for another CI service, whose settings File names.
	Job  *pipeline.Job
	File string
	// Leg names the leg, where it is about one of a job's legs and not about all.
	Leg  string
	Text string
}

// DoubtKind says why it was not seen.
type DoubtKind int

// The kinds.
const (
	// Unseen is what could not be run, or depends on a value that only GitHub knows.
	Unseen DoubtKind = iota
	// OnRequest is what runs only for some pull requests, such as those with a label.
	OnRequest
	// AfterMerge is what no pull request starts, such as a nightly job.
	AfterMerge
	// Reporter is a step that was left out, and that can fail its job from a report of the tests.
	Reporter
)

// otherServices are the settings of CI services that Pipeproof does not run.
var otherServices = []string{
	".circleci", ".travis.yml", "azure-pipelines.yml", ".azure-pipelines", "Jenkinsfile", ".buildkite", ".drone.yml", "appveyor.yml", ".appveyor.yml",
	".cirrus.yml", ".woodpecker", ".woodpecker.yml", ".semaphore", "bitbucket-pipelines.yml", "cloudbuild.yaml", ".teamcity", ".zuul.yaml", "zuul.d",
}

var reporters = lazy.Regexp(`test-reporter|junit|test-result|surefire|test-summary`)

// IsReporter holds for an action that the sandbox leaves out, and that can fail a job from a report of its tests.
func IsReporter(step *pipeline.Step) bool { return reporters().MatchString(step.Uses.Name()) }

// doubtsAbout goes through what did not run. A step counts only if it may test, and is not the same as one that did run.
func (b *Baseline) doubtsAbout(results []*runner.Result, everyLeg bool) (doubts []Doubt) {
	seen := map[string]bool{}
	for _, result := range results {
		for _, step := range result.Leg.Outline().Steps {
			if ran := result.Green() && !isSkipped(result, step.Step); ran {
				seen[step.Key], seen[step.Script] = !everyLeg, true
			}
		}
	}
	for _, result := range results {
		stoppedEarly := !result.Green() && len(result.Steps) > 0
		unseen := slices.DeleteFunc(result.Leg.Outline().Steps, func(step runner.OutlinedStep) bool {
			if stoppedEarly && b.IsKnownToTest(result.Leg.Job) {
				return false
			}
			suspicious := mayTest(step.Step, step.Script) || stoppedEarly && runsOwnBuild(step.Script)
			return seen[step.Key] || !suspicious
		})
		if kind, why := doubtAbout(result, unseen, results); why != "" {
			doubt := Doubt{Kind: kind, Job: result.Leg.Job, Text: result.Leg.Name + " " + why}
			if len(result.Steps) > 0 || result.Leg.Foreign() {
				doubt.Leg = result.Leg.Name
			}
			doubts = append(doubts, doubt)
		}
		if result.Green() && slices.ContainsFunc(result.Leg.Steps, IsReporter) {
			doubts = append(doubts, Doubt{Kind: Reporter, Job: result.Leg.Job, Text: result.Leg.Name + " has a reporting step that was left out, and that may fail it"})
		}
	}
	return slices.Concat(doubts, b.doubtsBeyond(seen))
}

// StandingDoubts are those that any change will meet, as the control runs show. They are not known while a job is left out.
func (b *Baseline) StandingDoubts() []Doubt {
	if slices.Contains(slices.Collect(maps.Values(b.leftOut)), true) {
		return nil
	}
	var results []*runner.Result
	for _, control := range b.Controls {
		results = append(results, control.Result)
	}
	return b.doubtsAbout(results, false)
}

func isSkipped(result *runner.Result, step *pipeline.Step) bool {
	return slices.ContainsFunc(result.Steps, func(s runner.StepResult) bool {
		return s.Step != nil && s.Step.Index == step.Index && s.Conclusion == record.JobSkipped
	})
}

// doubtAbout says why one leg might do more on GitHub. The reason is empty if it would not.
func doubtAbout(result *runner.Result, unseen []runner.OutlinedStep, all []*runner.Result) (DoubtKind, string) {
	job := result.Leg.Job
	calledJobsAreListed := slices.ContainsFunc(all, func(other *runner.Result) bool {
		return strings.HasPrefix(other.Leg.Name, result.Leg.Name+" / ")
	})
	callsUnseen := job.Uses != nil && !calledJobsAreListed
	switch {
	case result.Green():
		return doubtAboutSteps(result)
	case len(unseen) == 0 && !callsUnseen:
		return Unseen, ""
	case result.Conclusion == record.JobInconclusive, result.KeptOut:
		return Unseen, "could not be run: " + result.Reason
	case result.Conclusion == record.JobFailure && result.Leg.MayFail:
		return Unseen, ""
	case result.Conclusion == record.JobFailure:
		return Unseen, "failed, but not in a way that shows the fault: " + result.Reason
	case job.Workflow.Platform == pipeline.GitLab:
		return Unseen, "was skipped by rules that may hold for a real merge request"
	}
	// A job is also skipped when one that it needs is.
	conditions, fromMadeUp := job.If.Text(), false
	for _, other := range all {
		if slices.Contains(other.Leg.Job.Dependents(), job) {
			fromMadeUp = fromMadeUp || other.UsedMadeUpValue() || other.Conclusion == record.JobInconclusive
			if other.Conclusion == record.JobSkipped {
				conditions += " " + other.Leg.Job.If.Text()
			}
		}
	}
	if kind, open := mayHold(conditions, fromMadeUp); open {
		return kind, "was skipped on a condition that may hold for a real pull request"
	}
	return Unseen, ""
}

func doubtAboutSteps(result *runner.Result) (DoubtKind, string) {
	for _, step := range result.Leg.Steps {
		kind, open := mayHold(step.If.Text(), result.UsedMadeUpValue())
		if open && isSkipped(result, step) && mayTest(step, step.Run.Text()) {
			return kind, fmt.Sprintf("skipped step \"%s\" on a condition that may hold for a real pull request", step.Title())
		}
	}
	return Unseen, ""
}

var (
	readsRepository = lazy.Regexp(`\b(vars|secrets)[.\[]|github\.repository(_owner)?\s*[=!]=\s*'|github\.event\.repository\.`)
	readsComputed   = lazy.Regexp(`\b(needs|steps|env|inputs)[.\[]`)
	readsRequest    = lazy.Regexp(`github\.(actor|triggering_actor|head_ref|event\.(action|label|sender|head_commit|commits|pull_request))`)
)

// mayHold reports whether a condition that was false here can be true on GitHub.
func mayHold(condition string, computedFromMadeUp bool) (DoubtKind, bool) {
	readsMadeUp := computedFromMadeUp && readsComputed().MatchString(condition)
	if readsMadeUp || readsRepository().MatchString(condition) {
		return Unseen, true
	}
	return OnRequest, readsRequest().MatchString(condition)
}

var namesTests = lazy.Regexp(`(?i)(\b|_)(tests?|specs?|ci|check|verify|e2e|cover(age)?)(\b|_)`)

// chosenByLeg matches a word of a script that may be any task.
var chosenByLeg = lazy.Regexp(`\$\{\{\s*(matrix|inputs)\.[^}]*\}\}`)

// mayTest goes by the text of a step that was not seen to run, which is all that there is.
func mayTest(step *pipeline.Step, script string) bool {
	if runner.LeavesOut(step) {
		return false
	}
	if step.Uses != nil {
		return step.Uses.Kind != pipeline.Remote || namesTests().MatchString(step.Uses.Name()+fmt.Sprint(step.With.Any()))
	}
	script = chosenByLeg().ReplaceAllString(script, "test")
	return slices.ContainsFunc(shell.CommandsIn(script), func(argv []string) bool {
		if check, known := ecosystem.Classify(argv); known {
			return check.Kind == ecosystem.Test
		}
		argv = ecosystem.Unwrap(argv)
		installs := len(argv) > 1 && ecosystem.Words("ci install i").Has(argv[1])
		runsProject := strings.Contains(argv[0], "/") || ecosystem.ToolOf(argv).Takes != 0
		return runsProject && !installs && namesTests().MatchString(strings.Join(argv, " ")+" "+step.Name.Text())
	})
}

// runsOwnBuild holds for a script that starts a task runner or a script of the project, which may test whatever it is called.
func runsOwnBuild(script string) bool {
	return slices.ContainsFunc(shell.CommandsIn(script), func(argv []string) bool {
		check, _ := ecosystem.Classify(argv)
		argv = ecosystem.Unwrap(argv)
		mayDoAnything := check.Kind == "" || check.Kind == ecosystem.Build
		return mayDoAnything && len(argv) > 0 && (strings.HasPrefix(argv[0], "./") || ecosystem.ToolOf(argv).Takes == ecosystem.Tasks)
	})
}

// IsKnownToTest reports whether a job was seen to start a test runner, now or in an earlier run.
func (b *Baseline) IsKnownToTest(job *pipeline.Job) bool {
	isJob := func(workflow, id string) bool { return workflow == job.Workflow.File.Path && id == job.ID }
	return slices.ContainsFunc(b.Earlier, func(was record.Job) bool { return isJob(was.Workflow, was.ID) && len(was.Tests) > 0 }) ||
		slices.ContainsFunc(b.Controls, func(c *Control) bool { return isJob(c.Leg.Job.Workflow.File.Path, c.Leg.Job.ID) && len(c.Tests()) > 0 })
}

// MayTest reports whether any step of a job looks like one that tests.
func MayTest(job *pipeline.Job) bool {
	return job.Uses != nil || slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool { return mayTest(step, step.Run.Text()) })
}

var namesOtherWork = lazy.Regexp(`(?i)lint|autofix|semver|msrv|format|fmt|style|spell|docs?\b|codeql|audit|type-?check|\btypes\b|clippy|mypy|pre-commit|zizmor|label|secur|scan|links?\b`)

// OnlyReadsCode holds for a job that is named after a static check, that seems to run no test, and that no other waits for.
func (b *Baseline) OnlyReadsCode(job *pipeline.Job) bool {
	title := strings.ToLower(job.ID + " " + job.Name.Text() + " " + path.Base(job.File.Path))
	isNamedSo := namesOtherWork().MatchString(title) && !strings.Contains(strings.ToLower(job.ID), "build")
	return isNamedSo && !MayTest(job) && !b.IsKnownToTest(job) && len(job.Dependents()) == 0
}

// doubtsBeyond looks at what is never run here: workflows that check no change, and other CI services.
func (b *Baseline) doubtsBeyond(seen map[string]bool) (doubts []Doubt) {
	for _, job := range jobsOf(b.others) {
		workflow := job.Workflow
		onlyCalled := len(workflow.Triggers) == 1 && workflow.Trigger("workflow_call") != nil
		callsTests := job.Uses != nil && namesTests().MatchString(job.ID+" "+job.Uses.Node.Text())
		testsMore := callsTests || slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool {
			hasOwnSetting := cmp.Or(step.WorkingDirectory, step.Env, job.Env, workflow.Env, job.Defaults.WorkingDirectory, workflow.Defaults.WorkingDirectory) != nil
			wasSeen := step.Run != nil && seen[step.Run.Text()] && !hasOwnSetting
			return !wasSeen && mayTest(step, step.Run.Text())
		})
		if onlyCalled || !testsMore {
			continue
		}
		doubt := Doubt{Kind: AfterMerge, Job: job, Text: fmt.Sprintf("%s in %s may run tests, and is not run here", job.ID, workflow.File.Path)}
		if workflow.Trigger("pull_request_target") != nil || workflow.Trigger("workflow_run") != nil {
			doubt.Kind = Unseen
		}
		doubts = append(doubts, doubt)
	}
	for _, name := range otherServices {
		if _, err := fs.Stat(b.Workspace.Files, name); err == nil {
			doubts = append(doubts, Doubt{File: name, Text: "tests may also run on the CI service that reads " + name})
		}
	}
	return doubts
}
