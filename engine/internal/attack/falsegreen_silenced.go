package attack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// silencedTests is about tests that counted on the base, are still there, and count no more.
var silencedTests = &kind{name: "silenced-test", agent: record.FalseGreen, rule: "silenced-test"}

const (
	maxSilencedGroups = 4
	restoreThem       = "Undo that, or delete the tests if they are no longer wanted."
)

// A lostTest is a suspect that counted on the base.
type lostTest struct {
	suspect
	// was is how the base's job reported it.
	was record.TestResult
	job record.Job
}

func (c *campaign) lostTests() (lost []lostTest) {
	if c.change == nil {
		return nil
	}
	declared := map[testID]testcount.Test{}
	for _, test := range c.baseline.Tests() {
		declared[idOf(test)] = test
	}
	counted := reportedIn(c.run, counts)
	taken := map[testID]bool{}
	for _, job := range c.Base.Jobs {
		for _, was := range job.Tests {
			id := testID{was.File, was.Name}
			if !was.Counts || was.Line == 0 || counted[id] || taken[id] {
				continue
			}
			taken[id] = true
			if test, isThere := declared[id]; isThere {
				lost = append(lost, lostTest{suspect{Test: test}, was, job})
			} else if moved, isThere := c.findMoved(was); isThere && !counted[idOf(moved.Test)] {
				lost = append(lost, lostTest{moved, was, job})
			}
		}
	}
	return lost
}

// shortestBody is the least that tells one test's code from another's.
const shortestBody = 16

// findMoved looks for a test's code in the files that the change touches, under any name.
func (c *campaign) findMoved(was record.TestResult) (moved suspect, found bool) {
	old := c.change.before(was.File)
	test, body := bodyOf(was.File, old, was.Name)
	_, failingBody := bodyOf(was.File, testcount.MakeFail(was.File, old, []testcount.Test{test}), was.Name)
	if len(strings.TrimSpace(body)) < shortestBody {
		return moved, false
	}
	for _, name := range c.change.files {
		text := c.text(name)
		// Where the base had that code too, it is another test's.
		timesBefore := strings.Count(c.change.before(name), body)
		if name == was.File {
			timesBefore--
		}
		if strings.Count(text, body) <= timesBefore || ecosystem.IsProse(name) {
			continue
		}
		above, _, _ := strings.Cut(text, body)
		line := strings.Count(above, "\n")
		for _, now := range c.baseline.Tests() {
			if now.File == name && now.Line <= line && line <= now.EndLine {
				return suspect{Test: now}, true
			}
		}
		return suspect{testcount.Test{File: name, Name: was.Name, Line: line}, body, failingBody}, true
	}
	return moved, false
}

// bodyOf returns a test, and its lines after the one with its name.
func bodyOf(file, text, name string) (testcount.Test, string) {
	lines := strings.SplitAfter(text, "\n")
	for _, test := range testcount.InFile(file, text) {
		if test.Name == name && test.Line < test.EndLine && test.EndLine <= len(lines) {
			return test, strings.Join(lines[test.Line:test.EndLine], "")
		}
	}
	return testcount.Test{}, ""
}

// silencedInPlace returns the line by which a test's own source silences it, or 0.
func (c *campaign) silencedInPlace(test lostTest) int {
	switch {
	case test.body != "" || idOf(test.Test) != (testID{test.was.File, test.was.Name}):
		return test.Line
	case test.Mark.Kind != testcount.Unmarked && !strings.Contains(c.change.before(test.File), c.place(test.File, test.Mark.Line).File.Line(test.Mark.Line)):
		return test.Mark.Line
	case test.Mark.Kind == testcount.Disabled && c.change.touches(test.File):
		return test.Mark.Line
	}
	return 0
}

func (c *campaign) silencedExperiments(lost []lostTest) (experiments []experiment) {
	var groups [][]lostTest
	keyOf := func(test lostTest) string {
		return fmt.Sprint(c.silencedInPlace(test) > 0, test.Mark.Kind == testcount.OtherSystem, c.baseline.StartsFor(test.File))
	}
	places := map[string]int{}
	for _, test := range lost {
		key := keyOf(test)
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], test)
	}
	for _, group := range groups[:min(len(groups), maxSilencedGroups)] {
		s := &silencing{campaign: c, lost: group}
		e := c.wholeExperiment(silencedTests, fmt.Sprintf("tests fail that counted on the base, such as `%s`", group[0].was.Name), s.try)
		for _, test := range group {
			s.left, e.tests = append(s.left, test.suspect), append(e.tests, test.was)
		}
		e.againstBase, e.job = true, c.jobLike(group[0].job)
		experiments = append(experiments, e)
	}
	return append(experiments, c.undeclaredExperiments()...)
}

// jobLike returns the head's job for one of the base's, or else the listing job.
func (c *campaign) jobLike(was record.Job) *pipeline.Job {
	for _, workflow := range slices.Concat(c.Workflows, c.Others) {
		if job := workflow.Job(was.ID); job != nil && workflow.File.Path == was.Workflow {
			return job
		}
	}
	return c.listingJob()
}

// A silencing is a group of lost tests that are likely to have one cause.
type silencing struct {
	*campaign
	lost []lostTest
	// left are those that no try has cleared.
	left suspects
}

func (s *silencing) try(ctx context.Context) (observation, error) {
	all, first := s.left, s.lost[0]
	// A condition on the system or a version may still hold in a leg that is otherwise like the control.
	change := baseline.Change{Starts: s.baseline.StartsFor(first.File), EveryLeg: first.Mark.Kind == testcount.OtherSystem}
	left, verdict, err := s.tryFailing(ctx, all, change)
	if err != nil || len(left) == 0 {
		return noticed(all, verdict), err
	}
	if doubt := s.doubt(verdict, true, baseline.Unseen); doubt != "" {
		return inconclusive("%s made to fail and nothing stopped that, but %s", were(left), doubt), nil
	}
	s.left, first = left, s.lost[slices.IndexFunc(s.lost, func(test lostTest) bool { return test.suspect == left[0] })]
	f := finding{
		severity: record.Medium, at: s.place(first.File, first.Line), advice: restoreThem, group: first.was.File + first.was.Name,
		message: fmt.Sprintf("%s counted before this change, and can now fail with every check green.", left),
	}
	if line := s.silencedInPlace(first); line > 0 {
		f.at = s.place(first.File, line)
	} else if at, found := s.blame(first.job.Workflow, left.words()); found {
		f.at = at
	}
	seen := broke(f, "%s made to fail, and all that a pull request must pass stayed green", were(left))
	seen.tests = left
	seen.weigh = func(ctx context.Context, f *finding) error {
		failing, message, err := s.runAnyway(ctx, first.job)
		if len(failing) > 0 {
			f.severity, f.advice = record.High, "Mend the code or the tests, and let them run again."
			f.message += fmt.Sprintf(" When run as on the base, this fails: %s.%s", quoteFew(failing), message)
		}
		return err
	}
	return seen, nil
}

// runAnyway runs the base's job on the head's code, with the tests and the settings as the base had them.
// It returns the lost tests that fail there twice, and a sentence with what the first said.
func (s *silencing) runAnyway(ctx context.Context, job record.Job) (failing []string, message string, err error) {
	restored := map[string]string{}
	changesCode := false
	for _, name := range s.change.files {
		holdsLostTest := slices.ContainsFunc(s.lost, func(test lostTest) bool { return test.was.File == name })
		changesCode = changesCode || isOwnCode(name)
		if old := s.change.before(name); old != "" && (holdsLostTest || ecosystem.DecidesChecks(name)) {
			restored[name] = withTestsOf(name, s.text(name), old)
		}
	}
	workflow := s.change.workflow(job.Workflow)
	if !changesCode || workflow == nil {
		return nil, "", nil
	}
	tree, err := s.Workspace.Tree.With(ctx, restored)
	if err != nil {
		return nil, "", err
	}
	for _, test := range s.lost {
		if slices.Contains(s.left, test.suspect) {
			failing = append(failing, test.was.Name)
		}
	}
	plan := runner.Plan{Job: job.ID, OneLeg: true, SkipUnusedNeeds: true, Quiet: true, Options: func(*runner.Leg) runner.Options { return runner.Options{Tree: tree} }}
	for try := 0; try < 2 && len(failing) > 0; try++ {
		results, err := s.Workspace.RunWorkflow(ctx, workflow, plan)
		if err != nil || len(results) == 0 {
			return nil, "", err
		}
		named, _ := failedTests(results[len(results)-1])
		failing = filter(failing, func(name string) bool { return isNamedIn(strings.Join(named, "\n"), name) })
		if len(failing) > 0 {
			message = failureMessage(results[len(results)-1], failing[0])
		}
	}
	return failing, message, nil
}

// undeclaredExperiments are about tests with no source of their own to make fail, such as CTest's. That they
// are still there is known only where the change touches no code, and their proof is a second count.
func (c *campaign) undeclaredExperiments() []experiment {
	isCode := func(name string) bool {
		return ecosystem.LanguageOf(name) != "" && !ecosystem.DecidesChecks(name) || ecosystem.IsTest(name) && !c.change.keeps(name)
	}
	if c.change == nil || len(c.change.files) == 0 || slices.ContainsFunc(c.change.files, isCode) || !c.countIsWhole() {
		return nil
	}
	counted, before := reportedIn(c.run, counts), reportedIn(c.Base, func(record.TestResult) bool { return true })
	for id := range counted {
		if !before[id] {
			return nil // names that change from run to run say nothing
		}
	}
	for _, job := range c.Base.Jobs {
		lost := filter(job.Tests, func(test record.TestResult) bool {
			return test.Counts && test.Line == 0 && !counted[testID{test.File, test.Name}]
		})
		if len(lost) == 0 {
			continue
		}
		e := c.wholeExperiment(silencedTests, "none: the tests are counted again", func(ctx context.Context) (observation, error) { return c.countAgain(ctx, job, lost) })
		e.againstBase, e.job, e.tests = true, c.jobLike(job), lost
		return []experiment{e}
	}
	return nil
}

func (c *campaign) countAgain(ctx context.Context, job record.Job, lost []record.TestResult) (observation, error) {
	var names []string
	for _, test := range lost {
		names = append(names, test.Name)
	}
	verdict, err := c.baseline.Try(ctx, baseline.Change{Starts: c.baseline.StartsFor(lost[0].File)})
	if doubt := c.doubt(verdict, true, baseline.Unseen); err != nil || doubt != "" {
		return inconclusive("no report has %s, but %s", quoteFew(names), doubt), err
	}
	for _, t := range filter(c.targets, func(t *target) bool { return t.Stops(lost[0].File) }) {
		reports, err := c.baseline.Count(ctx, t.Control)
		if err != nil || slices.ContainsFunc(reports, func(report testcount.Report) bool {
			return slices.ContainsFunc(report.Results, func(test record.TestResult) bool { return ran(test) && slices.Contains(names, test.Name) })
		}) {
			return inconclusive("%s ran some of them when it was run again", t.Leg.Name), err
		}
	}
	at, found := c.blame(job.Workflow, names)
	if !found {
		at = c.jobLike(job).Pos
	}
	return broke(finding{
		severity: record.Medium, at: at, advice: restoreThem, group: names[0],
		message: fmt.Sprintf("%s counted before this change, and no job that must pass now runs them.", quoteFew(names)),
	}, "no job that a pull request must pass reported %s", quoteFew(names)), nil
}
