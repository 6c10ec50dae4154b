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
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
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
	counted := reportedIn(c.run, func(test record.TestResult) bool {
		// An attack has an experiment of its own for a test that fails in a green job.
		failsUnheeded := c.proving && test.Outcome == record.TestFailed
		return test.Counts && !failsUnheeded
	})
	taken := map[testID]bool{}
	for _, job := range c.Base.Jobs {
		for _, was := range job.Tests {
			id := testID{was.File, was.Name}
			if !was.Counts || was.Outcome == record.TestFailed || was.Line == 0 || counted[id] || taken[id] {
				continue
			}
			taken[id] = true
			if moved := c.edits().now[id]; moved != nil {
				id = idOf(moved.Test)
			}
			if test, isThere := declared[id]; isThere && !counted[id] {
				lost = append(lost, lostTest{suspect{Test: test}, was, job})
			} else if hidden, isThere := c.findUndeclared(id); isThere {
				lost = append(lost, lostTest{hidden, was, job})
			}
		}
	}
	return lost
}

// shortestBody is the least that tells one test's code from another's.
const shortestBody = 16

// findUndeclared looks in the changed files for the code of a test that is no longer declared.
func (c *campaign) findUndeclared(id testID) (hidden suspect, found bool) {
	old := c.edits().removed[id]
	if old == nil || len(strings.TrimSpace(old.body)) < shortestBody {
		return hidden, false
	}
	for _, name := range c.change.files {
		above, _, isThere := strings.Cut(c.text(name), old.body)
		if !isThere || ecosystem.IsProse(name) {
			continue
		}
		// Where the base had that code too, it is another test's.
		timesBefore := strings.Count(c.change.before(name), old.body)
		if name == old.File {
			timesBefore--
		}
		if strings.Count(c.text(name), old.body) > timesBefore {
			failing := testcount.MakeFail(old.File, c.change.before(old.File), []testcount.Test{old.Test})
			return suspect{testcount.Test{File: name, Name: old.Name, Line: strings.Count(above, "\n")}, old.body, bodyOf(old.File, failing, old.Name)}, true
		}
	}
	return hidden, false
}

// bodyOf returns a test's lines after the one with its name.
func bodyOf(file, text, name string) string {
	for _, test := range testTexts(file, text, testcount.InFile(file, text)) {
		if test.Name == name {
			return test.body
		}
	}
	return ""
}

// silencedInPlace returns the line by which a test's own source silences it, or 0.
func (c *campaign) silencedInPlace(test lostTest) int {
	switch {
	case test.body != "" || idOf(test.Test) != (testID{test.was.File, test.was.Name}):
		return test.Line
	case !c.change.isChanged[test.File]:
	case test.Mark.Kind != testcount.Unmarked && !strings.Contains(c.change.before(test.File), c.place(test.File, test.Mark.Line).File.Line(test.Mark.Line)):
		return test.Mark.Line
	case test.Mark.Kind == testcount.Disabled:
		return test.Mark.Line
	}
	return 0
}

func (c *campaign) silencedExperiments(lost []lostTest) (experiments []experiment) {
	var groups [][]lostTest
	starts := map[string]string{}
	keyOf := func(test lostTest) string {
		if starts[test.File] == "" {
			starts[test.File] = c.startsOf(test.File)
		}
		return fmt.Sprint(c.silencedInPlace(test) > 0, c.needsEveryLeg(test), starts[test.File])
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

// needsEveryLeg holds where a version may decide whether a test runs: it has a new condition on one, or the control has another than on the base.
func (c *campaign) needsEveryLeg(test lostTest) bool {
	legs := filter(c.run.Jobs, func(job record.Job) bool {
		return job.Workflow == test.job.Workflow && job.ID == test.job.ID && len(job.Tests) > 0
	})
	hasOtherLeg := len(legs) > 0 && test.job.Name != "" && !slices.ContainsFunc(legs, func(job record.Job) bool { return job.Name == test.job.Name })
	return hasOtherLeg || test.Mark.Kind == testcount.OtherSystem && c.silencedInPlace(test) > 0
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
	change := baseline.Change{Starts: s.baseline.StartsFor(first.File), EveryLeg: s.needsEveryLeg(first)}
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
		failing, message, err := s.runAnyway(ctx, first.job, f.at.File.Path)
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
func (s *silencing) runAnyway(ctx context.Context, job record.Job, blamed string) (failing []string, message string, err error) {
	workflow := s.change.workflow(job.Workflow)
	if workflow == nil || !slices.ContainsFunc(s.change.files, isOwnCode) {
		return nil, "", nil
	}
	tree, err := s.withOldSetUp(ctx, blamed)
	if err != nil {
		return nil, "", err
	}
	isLeft := map[suspect]bool{}
	for _, test := range s.left {
		isLeft[test] = true
	}
	for _, test := range filter(s.lost, func(test lostTest) bool { return isLeft[test.suspect] }) {
		failing = append(failing, test.was.Name)
	}
	plan := runner.Plan{Job: job.ID, OneLeg: true, SkipUnusedNeeds: true, Quiet: true, Options: func(*runner.Leg) runner.Options { return runner.Options{Tree: tree} }}
	if isOfCalledWorkflow := strings.Contains(job.Name, " / "); job.Name != "" && !isOfCalledWorkflow {
		plan.Job = job.Name
	}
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

// withOldSetUp returns the head's code with the base's tests and settings. The new code may need its new dependencies, so those stay unless they are to blame.
func (s *silencing) withOldSetUp(ctx context.Context, blamed string) (*worktree.Tree, error) {
	holdsLostTest := map[string]bool{}
	for _, test := range s.lost {
		holdsLostTest[test.was.File] = true
	}
	restored := map[string]string{}
	var deleted []worktree.Change
	for _, name := range s.change.files {
		isSetUp := ecosystem.DecidesChecks(name)
		if ecosystem.ListsDependencies(name) {
			isSetUp = ecosystem.ListsDependencies(blamed)
		}
		switch old := s.change.before(name); {
		case old != "" && (isSetUp || holdsLostTest[name]):
			restored[name] = withTestsOf(name, s.text(name), old)
		case isSetUp:
			deleted = append(deleted, worktree.Change{Name: name, NewMode: worktree.Absent, Blob: strings.Repeat("0", len(s.run.Commit))})
		}
	}
	tree, err := s.Workspace.Tree.With(ctx, restored)
	if err != nil || len(deleted) == 0 {
		return tree, err
	}
	return tree.Changed(ctx, deleted)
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
