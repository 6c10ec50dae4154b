// Package repair turns a failed job green: it reproduces the failure, runs the
// ecosystem's own fixer, and verifies the patch in a fresh sandbox with no network.
package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxRounds bounds the fixes in one patch. Mending one step often uncovers the next.
const maxRounds = 4

// Task is one failure to repair.
type Task struct {
	Workspace *runner.Workspace
	Workflows []*pipeline.Workflow
	// Job is an id or the name that GitHub shows. Empty means the first job that fails.
	Job string
	// Log is the failed job's, from CI. Without one, the failure is whatever the sandbox shows.
	Log    []byte
	Budget time.Duration
}

type repairer struct {
	Task
	result *record.Repair
}

// Run repairs the failure if it can. An error means that it could not try.
func Run(ctx context.Context, task Task) (*record.Repair, error) {
	r := &repairer{Task: task, result: &record.Repair{Category: record.CategoryUnknown, Job: task.Job, Suspects: []record.Suspect{}}}
	var reported *testlog.Failure
	if len(task.Log) > 0 {
		failure, err := testlog.Triage(bytes.NewReader(task.Log))
		if err != nil {
			return nil, err
		}
		r.result.Category, r.result.Triage, reported = failure.Category, &failure.Triage, &failure
		inside := func(step testlog.Failure) bool { return outsideCauses[step.Category] == "" }
		if advice := outsideCauses[failure.Category]; advice != "" && !slices.ContainsFunc(failure.Later, inside) {
			return r.end(record.Environment, "%s", advice), nil
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, task.Budget, errBudget)
	defer cancel()
	red, err := r.reproduce(ctx, reported)
	if red != nil {
		err = r.search(ctx, red)
	}
	if err != nil && errors.Is(context.Cause(ctx), errBudget) {
		return r.end(record.RepairInconclusive, "the budget of %s ran out", task.Budget), nil
	}
	return r.result, err
}

var errBudget = errors.New("the budget ran out")

// ErrNoSuchJob means that the task's job is in none of its workflows.
var ErrNoSuchJob = errors.New("no such job")

// outsideCauses are the categories that no patch can mend.
var outsideCauses = map[record.Category]string{
	record.CategoryPermission:     "the job was refused access; check its token's permissions and its secrets",
	record.CategoryNetwork:        "a request from the job failed; run it again, and add a retry if that recurs",
	record.CategoryInfrastructure: "the runner itself went away; run the job again",
}

func (r *repairer) end(outcome record.Outcome, format string, args ...any) *record.Repair {
	r.result.Outcome, r.result.Reason = outcome, fmt.Sprintf(format, args...)
	return r.result
}

// search applies fixers until the job is green, or none has more to offer.
func (r *repairer) search(ctx context.Context, red *attempt) error {
	var used []string
	for current := red; len(used) < maxRounds; {
		fix, err := r.fix(ctx, current)
		if err != nil {
			return err
		}
		if fix.tree == nil {
			r.end(record.Exhausted, "%s", describeDeadEnd(current, used, fix.failure))
			return nil
		}
		used = append(used, fix.names...)
		if current, err = r.verify(ctx, red.Leg, fix.tree); err != nil {
			return err
		}
		if current.Green() {
			return r.accept(ctx, red, current, used)
		}
		if current.FailedStep() < 0 || current.Doubt != runner.NoDoubt && current.Doubt != runner.DoubtSetUp {
			r.end(record.RepairInconclusive, "%s gave a patch that could not be verified: %s", strings.Join(used, " and "), current.Reason)
			return nil
		}
	}
	r.end(record.Exhausted, "the job still fails after %s", strings.Join(used, ", "))
	return nil
}

func describeDeadEnd(last *attempt, used []string, fixerFailure string) string {
	reason := "no fixer mends this failure"
	if fixerFailure != "" {
		reason = fixerFailure
	}
	if len(used) > 0 {
		return fmt.Sprintf("after %s, %s Beyond that, %s", strings.Join(used, " and "), last.Reason, reason)
	}
	return "the failure was reproduced, but " + reason
}

// verify runs the whole job on a patched tree in a fresh sandbox with no network.
func (r *repairer) verify(ctx context.Context, leg *runner.Leg, tree *worktree.Tree) (*attempt, error) {
	r.Workspace.Progress("verifying the patch in a fresh sandbox with no network")
	offline, err := r.attempt(ctx, leg, tree, true)
	if err != nil || offline.Green() || len(offline.Refused) == 0 {
		return offline, err
	}
	// Steps after the one that failed, or a changed dependency, need downloads that were never recorded.
	r.Workspace.Progress("recording what the patched job downloads")
	if online, err := r.attempt(ctx, leg, tree, false); err != nil || !online.Green() {
		return online, err
	}
	return r.attempt(ctx, leg, tree, true)
}

func (r *repairer) accept(ctx context.Context, red, green *attempt, used []string) error {
	after := testlog.Summarise(green.Log()).Passed
	before, err := r.testsBefore(ctx, red, green, after)
	if err != nil {
		return err
	}
	if after < before {
		r.end(record.RepairInconclusive, "the patched job is green, but it runs fewer tests, or one that failed without the patch now passes")
		return nil
	}
	patch, err := r.Workspace.Tree.Diff(ctx, green.tree)
	if err != nil {
		return err
	}
	used = slices.Compact(used)
	r.result.Patch, r.result.Source, r.result.Fixer = patch, "fixer", strings.Join(used, ", ")
	r.result.Green = &record.Observation{
		Summary: fmt.Sprintf("With the patch, all of %s passed in a fresh sandbox with no network.", green.Leg.Name),
		Output:  stepList(green.Result),
	}
	if r.result.AddsDependency, err = addsDependency(ctx, r.Workspace.Tree, green.tree); err != nil {
		return err
	}
	r.end(record.Verified, "%s turned %s from red to green", strings.Join(used, " and "), green.Leg.Name)
	return nil
}

// mayHoldTests matches the files whose change could remove a test.
var mayHoldTests = regexp.MustCompile(`(?i)test|spec|\.rs$`)

// testsBefore counts the tests that run without the patch. The failing job may
// have stopped before its tests, so where it matters it is run on past its failure.
func (r *repairer) testsBefore(ctx context.Context, red, green *attempt, after int) (int, error) {
	changed, err := red.tree.Git().ChangedFiles(ctx, red.tree.Commit, green.tree.Commit)
	if err != nil || after == 0 || !slices.ContainsFunc(changed, mayHoldTests.MatchString) {
		return testlog.Summarise(red.Log()).Passed, err
	}
	r.Workspace.Progress("counting the tests that run without the patch")
	whole, err := r.Workspace.Resume(ctx, red.Result, red.FailedStep(), runner.Options{KeepGoing: true})
	if err != nil {
		return 0, err
	}
	summary := testlog.Summarise(whole.Log())
	if summary.Failure != "" {
		return math.MaxInt, nil
	}
	return summary.Passed, nil
}

func stepList(result *runner.Result) string {
	var list strings.Builder
	for _, step := range result.Steps {
		fmt.Fprintf(&list, "%-8s %s\n", step.Conclusion, step.Name)
	}
	for _, note := range result.Notes {
		fmt.Fprintf(&list, "note: %s\n", note)
	}
	return list.String()
}
