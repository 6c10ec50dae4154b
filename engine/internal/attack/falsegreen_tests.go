package attack

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxFolders bounds the test folders that get a failing test in one job. Each costs a run of the tests.
const maxFolders = 6

// A probe tells which test folders a job runs, from a passing test added to each.
type probe struct {
	green bool
	// ran holds the steps that ran each site's test.
	ran map[string][]int
}

func (t *target) probeFolders(ctx context.Context) (probe, error) {
	return t.probe.get(func() (probe, error) {
		planted := &planting{sites: t.sites(), steps: t.testSteps(), pass: true}
		last := planted.steps[len(planted.steps)-1]
		result, err := t.resume(ctx, planted.steps[0], runner.Options{Hooks: planted.hooks(), Steps: last + 1})
		return probe{green: err == nil && result.Green(), ran: planted.ran}, err
	})
}

// sites are those in a language that the job tests.
func (t *target) sites() []site {
	tests := t.tests()
	return slices.DeleteFunc(slices.Clone(t.campaign.sites()), func(s site) bool {
		return !slices.ContainsFunc(tests, func(test check) bool { return cmp.Or(languageOf(test), s.language) == s.language })
	})
}

func (t *target) testExperiments() []experiment {
	steps := t.testSteps()
	if len(steps) == 0 {
		return nil
	}
	var experiments []experiment
	for _, s := range t.sites() {
		experiments = append(experiments, t.experiment(failingTest, steps[0], "a test in "+s.folder()+" fails",
			func(ctx context.Context, _ string) (observation, error) {
				p, err := t.probeFolders(ctx)
				run := slices.DeleteFunc(t.sites(), func(s site) bool { return p.ran[s.file] == nil })
				if err != nil || !slices.Contains(sample(t.campaign, run, maxFolders), s) {
					return notApplicable, err
				}
				return t.failTest(ctx, s, t.testFor(s, p.ran[s.file][0]))
			}))
	}
	for _, step := range steps {
		if summary := testlog.Summarise(t.Steps[step].Log); summary.None || summary.Failure != "" {
			experiments = append(experiments, t.experiment(emptyRun, step, fmt.Sprintf("none: what step %q prints", t.Leg.Steps[step].Title()),
				func(ctx context.Context, _ string) (observation, error) { return t.readTestLog(ctx, step) }))
		}
	}
	return experiments
}

// testFor picks the step's test command that most likely runs a site.
func (t *target) testFor(s site, step int) check {
	tests := slices.DeleteFunc(t.tests(), func(test check) bool { return test.Step != step })
	return slices.MaxFunc(tests, func(a, b check) int { return t.closeness(a, s.file) - t.closeness(b, s.file) })
}

func (t *target) failTest(ctx context.Context, s site, test check) (observation, error) {
	planted := &planting{sites: []site{s}, steps: t.testSteps()}
	result, err := t.resume(ctx, planted.steps[0], runner.Options{Hooks: planted.hooks()})
	if err != nil || planted.ran[s.file] == nil {
		return inconclusive("the failing test added to %s did not run", s.file), err
	}
	return t.notices(result, test, "a failing test added to "+s.file+" ran"), nil
}

// confirmWithTests tries the few folders nearest to a test command. One that the job overlooks is enough.
func (t *target) confirmWithTests(ctx context.Context, test check) (seen observation, err error) {
	p, err := t.probeFolders(ctx)
	sites := slices.DeleteFunc(t.sites(), func(s site) bool { return !slices.Contains(p.ran[s.file], test.Step) })
	slices.SortStableFunc(sites, func(a, b site) int { return t.closeness(test, b.file) - t.closeness(test, a.file) })
	for _, s := range sites[:min(len(sites), 3)] {
		if err == nil && seen.verdict != record.Broke {
			seen, err = t.failTest(ctx, s, test)
		}
	}
	return seen, err
}

// readTestLog judges a green step whose own log says that no test ran, or that some failed.
func (t *target) readTestLog(ctx context.Context, step int) (observation, error) {
	result, err := t.resume(ctx, step, runner.Options{})
	if err != nil || !result.Green() {
		return inconclusive("the job was not green a second time"), err
	}
	test, summary := t.testFor(site{}, step), testlog.Summarise(result.Steps[step].Log)
	if summary.Failure != "" {
		// The tests of a test tool print such lines on purpose. So the job must also be seen to ignore a failing exit code.
		seen, err := t.failCall(ctx, test)
		if seen.verdict != record.Broke {
			return notApplicable, err
		}
		seen.finding.rule, seen.finding.message = maskedExitCode, fmt.Sprintf("Tests are failing now, and the job is green: `%s`.", summary.Failure)
		return broke(seen.finding, "with no fault, the step printed %q and the job stayed green", summary.Failure), err
	}
	// A command that only builds tests, or runs benchmarks, is meant to run none.
	words := strings.Join(test.Tool(), " ")
	if !summary.None || testlog.Summarise(t.Log()).Passed > 0 || runsNoneOnPurpose().MatchString(words) {
		return notApplicable, nil
	}
	// A summary can mislead, as with `go test -json`, so an added test must also fail to run.
	p, err := t.probeFolders(ctx)
	if err != nil || len(p.ran) > 0 {
		return notApplicable, err
	}
	severity := record.High
	if len(t.sites()) == 0 {
		severity = record.Low
	}
	return broke(finding{
		severity: severity, at: test.At, message: fmt.Sprintf("`%s` runs no test, and the job is green.", test),
		advice: "Point the command at the tests, and have it fail when it finds none.",
	}, "with no fault, the runner reported no test run and the job stayed green"), nil
}

var (
	runsNoneOnPurpose = lazy.Regexp(`-bench|-fuzz|--no-run|--doc\b|-run[= ]['"]?\^?\$|skipTests|test\.skip|\s-c\b|install|package`)
	// sideFolders hold tests that a project seldom means to run with each change.
	sideFolders = lazy.Regexp(`(?i)(^|/)(_?examples?|samples?|demos?|docs?|bench\w*|perf\w*|e2e|manual|scripts|tools|templates?|fuzz\w*|typing|type_check|stubs|\.\w+)(/|$)`)
	// optIn marks a file of tests that runs only on request, or on some systems.
	optIn = lazy.Regexp(`//go:build|\+build|[sS]kip|pytestmark|^$`)
)

// untestedFolders looks for tests that no job runs. That can be known only when every job ran.
func (c *campaign) untestedFolders() []experiment {
	testers := slices.DeleteFunc(slices.Clone(c.targets), func(t *target) bool { return len(t.testSteps()) == 0 })
	candidates := slices.DeleteFunc(slices.Clone(c.sites()), func(s site) bool {
		return !s.newTest().FoundByFolder || sideFolders().MatchString(path.Dir(s.file)) || optIn().MatchString(s.source) || c.mentions(s)
	})
	if !c.whole || len(testers) == 0 || len(candidates) == 0 || slices.ContainsFunc(testers, (*target).splitsTestsOverLegs) {
		return nil
	}
	first := testers[0]
	return []experiment{first.experiment(untestedFolder, first.testSteps()[0], "a test fails in each folder that no job seems to run",
		func(ctx context.Context, _ string) (observation, error) {
			unrun, err := neverRun(ctx, testers, candidates)
			if err != nil || len(unrun) == 0 {
				return notApplicable, err
			}
			return failUnrunTests(ctx, testers, unrun)
		})}
}

// neverRun keeps the sites that no probe reached, in languages where a probe reached some other.
func neverRun(ctx context.Context, testers []*target, candidates []site) ([]site, error) {
	ran, works := map[string]bool{}, map[*ecosystem.Ecosystem]bool{}
	for _, t := range testers {
		p, err := t.probeFolders(ctx)
		if err != nil || !p.green {
			return nil, err
		}
		for _, s := range t.sites() {
			if p.ran[s.file] != nil {
				ran[s.file], works[s.language] = true, true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(s site) bool { return ran[s.file] || !works[s.language] }), nil
}

func failUnrunTests(ctx context.Context, testers []*target, sites []site) (observation, error) {
	var files []string
	for _, s := range sites {
		files = append(files, s.file)
	}
	for _, t := range testers {
		planted := &planting{sites: sites, steps: t.testSteps()}
		result, err := t.resume(ctx, planted.steps[0], runner.Options{Hooks: planted.hooks()})
		if err != nil || !result.Green() || !planted.written {
			return inconclusive("%s was not green with the failing tests in place, or they could not be added", t.Leg.Name), err
		}
	}
	return broke(finding{
		severity: record.Medium, at: testers[0].tests()[0].At, message: fmt.Sprintf("No job runs the tests in %s.", quoteFew(files)),
		advice: "Add them to a test command, or name their folder in the test settings as one to leave out.",
	}, "failing tests were added to %s, and every job stayed green", quoteFew(files)), nil
}

// splitsTestsOverLegs reports whether legs that did not run may run other tests.
func (t *target) splitsTestsOverLegs() bool {
	return t.Leg.Job.Strategy.Matrix != nil && slices.ContainsFunc(t.Leg.Steps, func(step *pipeline.Step) bool {
		return step.Run != nil && strings.Contains(fmt.Sprint(step.Node.Any(), t.Leg.Job.Env.Any(), t.Leg.Job.Defaults.WorkingDirectory.Text()), "matrix.")
	})
}

// mentions reports whether a pipeline or the test settings name a site's folder, to run it elsewhere or leave it out.
func (c *campaign) mentions(s site) bool {
	var texts []string
	for _, workflow := range slices.Concat(c.Workflows, c.Others) {
		texts = append(texts, workflow.File.Text)
	}
	entries, _ := fs.ReadDir(c.Workspace.Files, ".") // what cannot be read names no folder
	for _, entry := range entries {
		if ecosystem.DecidesChecks(entry.Name()) {
			data, _ := pipeline.ReadFile(c.Workspace.Files, entry.Name())
			texts = append(texts, string(data))
		}
	}
	folder := regexp.MustCompile(`\b` + regexp.QuoteMeta(strings.ToValidUTF8(path.Base(path.Dir(s.file)), "?")) + `\b`)
	return path.Dir(s.file) == "." || slices.ContainsFunc(texts, folder.MatchString)
}
