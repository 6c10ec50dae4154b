// Package repair turns a failed job green. It reproduces the failure, rules out a flake,
// tries patches from the cheapest source up, and verifies them in fresh sandboxes with no network.
package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Task is one failure to repair.
type Task struct {
	Workspace *runner.Workspace
	Workflows []*pipeline.Workflow
	// Job is an id or the name that GitHub shows. Empty means the first job that fails.
	Job string
	// Reported are the failed steps of CI's log. Without any, the failure is whatever the sandbox shows.
	Reported []record.Triage
	// LastGreen is the commit to compare with. It may be nil.
	LastGreen *worktree.Tree
	// GreenJobs must pass with a patch too. Nil means all that pass without it.
	GreenJobs []string
	// History holds the repository's earlier repairs, oldest first.
	History      []*record.Run
	Settings     config.Repair
	DiagnoseOnly bool
	// Models is called when nothing cheaper has helped. It may be nil.
	Models func(context.Context) (Models, error)
	// Agent, when set, is asked in place of the models.
	Agent *Agent
	// Patch, when set, is the only patch that is tried.
	Patch  string
	Budget time.Duration
}

// The fractions of the budget that a stage may use, so that the later ones get their turn.
const (
	rerunShare    = 1.0 / 15
	locateShare   = 1.0 / 30
	templateShare = 1.0 / 10
	shrinkShare   = 1.0 / 15
	countShare    = 1.0 / 6
	otherJobShare = 1.0 / 3
	releaseShare  = 1.0 / 3
	agentShare    = 1.0 / 2
)

type repairer struct {
	Task
	result *record.Repair
	// first is the failure on the unpatched code, and seen holds every run of that code.
	first *attempt
	seen  []*attempt
	// pastFailure is the failing job run on to its end, once that was needed.
	pastFailure *attempt
	// greenRun is the whole job on the last green commit, once that was needed.
	greenRun *attempt
	// wasRedBefore is set once the job has failed in the same way with the releases of the last green commit's day.
	wasRedBefore bool
	// commandRunsTests holds what [repairer.runsTests] has found out.
	commandRunsTests sync.Map
	// red is the failure that is left after the patches in chain.
	red   *attempt
	chain []candidate
	// tried holds the commits that were judged, and lastRejection says why the last one was not accepted.
	tried         map[string]bool
	lastRejection string
	// pending is the patch that is in the verifier, if any.
	pending *pendingPatch
	// forReview is the first patch that went green but that a person must judge.
	forReview *proof
	base      func() (baseState, error)
	// asked is set once the models have had their turn, and search is what they did.
	asked  bool
	search *record.Search
}

// ErrNoSuchJob means that the task's job is in none of its workflows.
var ErrNoSuchJob = errors.New("no such job")

var errBudget = errors.New("the budget ran out")

// Run repairs the failure if it can. It also returns the work of models, if any. An error means that it could not try.
func Run(ctx context.Context, task Task) (*record.Repair, *record.Search, error) {
	task.Settings = task.Settings.WithDefaults()
	if task.Patch != "" {
		if _, err := applyGiven(ctx, task.Workspace.Tree, task.Patch); err != nil {
			return nil, nil, err
		}
	}
	r := &repairer{Task: task, tried: map[string]bool{}}
	r.result = &record.Repair{Category: record.CategoryUnknown, Job: task.Job, Suspects: []record.Suspect{}}
	if len(task.Reported) > 0 {
		r.adopt(task.Reported[0])
	}
	r.dropUnreadableBase(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, task.Budget, errBudget)
	defer cancel()
	err := r.run(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errBudget) {
		r.endOutOfTime()
		err = nil
	}
	if r.actionFailsUnexplained() {
		r.result.BaseFails = false
		r.end(record.RepairInconclusive, "%s fails here with the change and without it, but the sandbox may be the cause: %s", r.first.Leg.Name, r.first.trouble())
		r.result.Advice = giveLog
	}
	if r.result.BaseFails {
		r.result.Reason += fmt.Sprintf("; the base commit, %.7s, already fails in the same way", r.LastGreen.Commit)
	}
	return r.result, r.search, err
}

const giveLog = "Give the failed job's log, so that the two failures can be compared."

// actionFailsUnexplained holds where an action fails on the base too, and neither a log, a pattern nor a release says why.
func (r *repairer) actionFailsUnexplained() bool {
	isUnexplained := r.result.Category == record.CategoryUnknown && len(r.Reported) == 0 && r.result.BrokenBy == nil
	if !isUnexplained || !r.result.BaseFails || r.result.Patch != "" || r.pending != nil {
		return false
	}
	step := r.first.Steps[r.first.FailedStep()].Step
	return step != nil && step.Uses != nil
}

// endOutOfTime says how far the repair got, so that a person can go on from there.
func (r *repairer) endOutOfTime() {
	switch {
	case r.forReview != nil:
		r.accept(r.forReview)
	case r.pending != nil:
		r.end(record.RepairInconclusive, "the failure was reproduced, and the budget of %s ran out while the patch from %s was being verified", r.Budget, r.pending.from)
		r.result.UnverifiedPatch = r.pending.diff
		r.result.Advice = "Give it a larger budget. What was left to do: " + r.pending.remains + "."
	case r.first != nil:
		r.end(record.RepairInconclusive, "the failure was reproduced, and the budget of %s ran out before a patch was found", r.Budget)
	default:
		r.end(record.RepairInconclusive, "the budget of %s ran out", r.Budget)
	}
}

func (r *repairer) run(ctx context.Context) (err error) {
	r.first, err = r.reproduce(ctx)
	if r.first == nil {
		return err
	}
	r.red = r.first
	if hasOutsideCause(r.first.failure) {
		blameEnvironment(r.result, r.first.failure.Category)
		return nil
	}
	// Reruns are wasted on a failure that the sandbox causes, so a doubtful one waits for the base's answer.
	isDoubtful := r.mayBeSandboxsFault()
	if !isDoubtful {
		if flaky, err := r.ruleOutFlake(ctx); flaky || err != nil {
			return err
		}
	}
	// The base is run meanwhile, since only the later stages wait for its answer.
	baseCtx, stop := context.WithCancel(ctx)
	r.base = sync.OnceValues(func() (state baseState, err error) {
		err = safely.Call(func() (err error) {
			state, err = r.checkBase(baseCtx)
			return err
		})
		return state, err
	})
	go r.base() //nolint:errcheck // the call below returns the same error
	defer func() {
		if err != nil {
			stop()
		}
		base, baseErr := r.base() // what could not be seen is not claimed
		if _, panicked := errors.AsType[*safely.PanicError](baseErr); panicked {
			err = baseErr
		}
		r.result.BaseFails = base == baseFails && !r.mayBeSandboxsFault()
		stop()
	}()
	if isDoubtful {
		if ended, err := r.ruleOutSandbox(); ended || err != nil {
			return err
		}
		if flaky, err := r.ruleOutFlake(ctx); flaky || err != nil {
			return err
		}
	}
	if r.DiagnoseOnly {
		return r.diagnose(ctx)
	}
	return r.findPatch(ctx)
}

// mayBeSandboxsFault holds where the job ran without something that it asked for, and no log shows the same failure on GitHub.
func (r *repairer) mayBeSandboxsFault() bool {
	return r.first.Cause == runner.CauseSetUp && len(r.Reported) == 0
}

// ruleOutSandbox ends the repair unless the base passes in the same sandbox, which shows that the change is the cause.
func (r *repairer) ruleOutSandbox() (ended bool, err error) {
	if base, err := r.base(); base == basePasses || err != nil {
		return false, err
	}
	r.end(record.RepairInconclusive, "%s fails here, but the sandbox may be the cause: %s", r.first.Leg.Name, r.first.Reason)
	r.result.Advice = giveLog
	return true, nil
}

func (r *repairer) diagnose(ctx context.Context) error {
	if _, err := r.suspects(ctx); err != nil {
		return err
	}
	for _, search := range []releaseSearch{r.sinceLastGreen, r.amongNamedPackages} {
		if _, err := r.findBreakingRelease(ctx, search); err != nil {
			return err
		}
	}
	r.end(record.Diagnosed, "the failure was reproduced, and no patch was asked for")
	return nil
}

func (r *repairer) adopt(failure record.Triage) {
	r.result.Category, r.result.Triage, r.result.Cause = failure.Category, &failure, failure.Cause
}

func (r *repairer) end(outcome record.Outcome, format string, args ...any) {
	r.result.Outcome, r.result.Reason = outcome, fmt.Sprintf(format, args...)
}

// limit records something that the evidence does not show.
func (r *repairer) limit(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.result.Limits, text) {
		r.result.Limits = append(r.result.Limits, text)
	}
}

func (r *repairer) share(fraction float64) time.Duration {
	return time.Duration(float64(r.Budget) * fraction)
}

// allowance returns the time by which a stage with this fraction of the budget should end.
func (r *repairer) allowance(fraction float64) time.Time { return time.Now().Add(r.share(fraction)) }

// outsideCauses are the categories that no patch can mend, each with its reason and advice.
var outsideCauses = map[record.Category][2]string{
	record.CategoryPermission: {
		"the job was refused access, or lacks a secret",
		"Check the job's `permissions:` and that its secrets are set and have not expired. Runs for forks and for Dependabot get no secrets.",
	},
	record.CategoryNetwork:        {"a request from the job failed", "Run the job again once the service is back, and add a retry if this recurs."},
	record.CategoryInfrastructure: {"the runner failed, not the code", "Run the job again."},
	record.CategoryResource:       {"the job ran out of memory or disk", "Use a larger runner, free some space first, or do less at once."},
}

func hasOutsideCause(failure record.Triage) bool {
	return outsideCauses[failure.Category] != [2]string{}
}

func blameEnvironment(result *record.Repair, category record.Category) {
	texts := outsideCauses[category]
	result.Outcome, result.Category, result.Reason, result.Advice = record.Environment, category, texts[0], texts[1]
}

// Declare settles a failure whose log alone shows that no patch can mend it, and otherwise
// returns nil. Failed tests are reproduced first, since a bug can make them print anything.
func Declare(reported []record.Triage) *record.Repair {
	if len(reported) == 0 || slices.ContainsFunc(reported, func(step record.Triage) bool { return !hasOutsideCause(step) || len(step.Tests) > 0 }) {
		return nil
	}
	failure := reported[0]
	result := &record.Repair{Triage: &failure, Cause: failure.Cause, Job: failure.Job, Suspects: []record.Suspect{}}
	blameEnvironment(result, failure.Category)
	return result
}
