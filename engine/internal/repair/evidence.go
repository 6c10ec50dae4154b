package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxProbes bounds the changed places that are each broken to see whether a test runs them.
const maxProbes = 6

// checkGuesses says why a person must judge a green patch, or returns "". A guess is verified
// only by a test that was red without it, runs the changed line, and is now green.
func (r *repairer) checkGuesses(ctx context.Context, chain []candidate, green *attempt) (review string, err error) {
	for _, c := range chain {
		if !c.isGuess {
			continue
		}
		places, err := guessedPlaces(ctx, c, green.tree)
		if err != nil {
			return "", err
		}
		// A lone edit that turns a test from red to green was run by that test.
		isProvedByItsEffect := len(places) == 1 && c.from.isTestFailure()
		if len(places) == 0 || isProvedByItsEffect {
			continue
		}
		if wereRed, err := r.testsWereRed(ctx, c.from); err != nil || !wereRed {
			return "it is a guess, and no test failed without it", err
		}
		if len(places) > maxProbes {
			return fmt.Sprintf("it changes %d places, too many to show that a test runs each", len(places)), nil
		}
		for _, place := range places {
			if isRun, err := r.testsRun(ctx, green, place, c.from); err != nil || !isRun {
				return fmt.Sprintf("no test was seen to run its change at %s:%d", place.file, place.line), err
			}
		}
	}
	return "", nil
}

// isTestFailure also holds for a script of the project's own, which no pattern knows.
func (a *attempt) isTestFailure() bool { return a.failsInTests() || !isDeterministic(a.category()) }

// guessedPlaces are the first lines, in the final tree, of a candidate's changes that are still there.
func guessedPlaces(ctx context.Context, c candidate, final *worktree.Tree) (places []spot, err error) {
	own, err := c.from.tree.Changes(ctx, c.tree)
	if err != nil {
		return nil, err
	}
	hunks, err := hunksBetween(ctx, c.from.tree, final)
	if err != nil {
		return nil, err
	}
	for _, h := range hunks {
		isOwn := slices.ContainsFunc(own, func(change worktree.Change) bool { return change.Name == h.Name })
		if !isOwn || ecosystem.ListsDependencies(h.Name) {
			continue
		}
		if onlyLayout, err := changesOnlyLayout(ctx, c.from.tree, h); err != nil {
			return nil, err
		} else if !onlyLayout {
			firstCode := slices.IndexFunc(h.added, func(line string) bool { return strings.TrimSpace(line) != "" })
			places = append(places, spot{h.Name, h.newAt + 1 + max(firstCode, 0)})
		}
	}
	return places, nil
}

func changesOnlyLayout(ctx context.Context, from *worktree.Tree, h hunk) (bool, error) {
	if h.whole {
		return false, nil
	}
	before, err := from.Read(ctx, h.Name)
	return template.SameCode(h.Name, before, h.applyTo(before)), err
}

// testsWereRed looks past a linter's or a type checker's failure. Code that does not compile passes no test.
func (r *repairer) testsWereRed(ctx context.Context, red *attempt) (bool, error) {
	if red.isTestFailure() || red.category() == record.CategoryCompile {
		return true, nil
	}
	if red.FailedStep() == len(red.Leg.Steps)-1 {
		return false, nil
	}
	run, err := r.runLeg(ctx, red.Leg, runner.Options{Tree: red.tree, KeepGoing: true, Offline: true}, unwatched)
	return err == nil && hasFailedTests(run), err
}

func hasFailedTests(run *attempt) bool {
	return slices.ContainsFunc(run.Steps, func(step runner.StepResult) bool {
		return step.Failed && (&attempt{failure: testlog.Of(step.Log)}).failsInTests()
	})
}

// testsRun makes the patched code fail at one place, and reports whether a test notices.
func (r *repairer) testsRun(ctx context.Context, green *attempt, place spot, red *attempt) (bool, error) {
	text, _ := green.tree.Read(ctx, place.file) // a file that was removed has no line to break
	broken, isInFunction := ecosystem.BreakLine(place.file, text, place.line)
	if !isInFunction {
		// What lies outside of functions runs when a test loads the file. An import only brings in a name.
		return red.isTestFailure() || ecosystem.IsSource(place.file) && isImportLine(place, text), nil
	}
	r.Workspace.Progress(fmt.Sprintf("checking that a test runs %s:%d", place.file, place.line))
	tree, err := green.tree.With(ctx, map[string]string{place.file: broken})
	if err != nil {
		return false, err
	}
	run, err := r.trial(ctx, r.first, runner.Options{Tree: tree, Offline: true, KeepGoing: true})
	if err != nil {
		return false, err
	}
	step := red.FailedStep()
	failsAsBefore := red.isTestFailure() && step < len(run.Steps) && run.Steps[step].Failed
	return failsAsBefore || hasFailedTests(run), nil
}

func isImportLine(place spot, text string) bool {
	return slices.ContainsFunc(template.Definitions(place.file, text), func(d template.Definition) bool { return d.IsImport && d.Line == place.line })
}
