package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const maxShrinkTrials = 24

// A proof is a patch with all that was seen of it.
type proof struct {
	chain []candidate
	// review says why a person must judge it, if one must.
	patch, review              string
	green                      *record.Observation
	stayedGreen, added, limits []string
}

// A pendingPatch is what a person gets when the budget ends in the verifier.
type pendingPatch struct {
	from, diff string
	// remains lists the checks that it has not passed.
	remains string
}

// verify returns a proof, or else the run that failed, if one did.
func (r *repairer) verify(ctx context.Context, chain []candidate) (*proof, *attempt, error) {
	last := chain[len(chain)-1]
	r.Workspace.Progress(fmt.Sprintf("verifying the patch from %s in fresh sandboxes with no network", last.name))
	times, often := r.repeatsFor(chain)
	run, err := r.runPatched(ctx, r.first.Leg, last.tree, isUntrusted(chain), times)
	if err != nil || !run.Green() {
		if err == nil {
			r.lastRejection = fmt.Sprintf("with the patch from %s, %s", last.name, run.trouble())
		}
		return nil, run, err
	}
	r.pending.remains = "check that the job, which passed with the patch, still runs its tests, and run the other jobs"
	if run, err = r.shrink(ctx, chain, run, times); err != nil {
		return nil, nil, err
	}
	tests, err := r.checkTestCount(ctx, chain, run)
	if err != nil || tests.refusal != "" {
		r.lastRejection = fmt.Sprintf("with the patch from %s the job is green, but %s", last.name, tests.refusal)
		return nil, nil, err
	}
	p := &proof{chain: chain, review: cmp.Or(reviewOf(chain), tests.review), green: &record.Observation{
		Summary: fmt.Sprintf("With the patch, all of %s passed in a fresh sandbox with no network%s.", run.Leg.Name, often),
		Output:  stepList(run.Result),
	}}
	if tests.isUnknown {
		p.limits = append(p.limits, "The passing job does not say how many tests it ran.")
	}
	if isUntrusted(chain) && p.review == "" {
		if p.review, err = r.checkAlone(ctx, run); err != nil {
			return nil, nil, err
		}
	}
	if p.review == "" {
		if p.review, err = r.checkGuesses(ctx, chain, run); err != nil {
			return nil, nil, err
		}
	}
	if broken, err := r.keepGreen(ctx, p, run.tree); broken != nil || err != nil {
		return nil, broken, err
	}
	if p.patch, err = r.first.tree.Diff(ctx, run.tree); err != nil {
		return nil, nil, err
	}
	p.added, err = addedDependencies(ctx, r.first.tree, run.tree)
	return p, nil, err
}

// repeatsFor says how often a patched job must pass, as a number and as the end of a sentence. Only a test can pass by chance.
func (r *repairer) repeatsFor(chain []candidate) (int, string) {
	earlier := r.sameRun()
	switch {
	case earlier != nil && len(chain) == 1 && chain[0].cached == earlier:
		return 1, ", as in an earlier repair of this commit"
	case !isDeterministic(r.first.category()) || !isDeterministic(r.red.category()):
		return 3, ", and twice more from its state after the install"
	case onlyTidies(chain):
		return 1, ""
	}
	return 2, ", and once more from its state after the install"
}

func onlyTidies(chain []candidate) bool {
	return !slices.ContainsFunc(chain, func(c candidate) bool { return c.kind != tidies })
}

// runPatched runs a whole job several times with no network, and returns a run that failed, or else the first.
func (r *repairer) runPatched(ctx context.Context, leg *runner.Leg, tree *worktree.Tree, untrusted bool, times int) (*attempt, error) {
	changes, err := r.first.tree.Changes(ctx, tree)
	if err != nil {
		return nil, err
	}
	manifests := slices.DeleteFunc(changes, func(c worktree.Change) bool {
		return !ecosystem.ListsDependencies(c.Name) || ecosystem.IsSource(c.Name)
	})
	if len(manifests) == 0 {
		run, err := r.runOffline(ctx, leg, tree, times)
		if err != nil || !missedRecording(run) {
			return run, err
		}
	}
	// Steps after the one that failed, or a changed dependency, need downloads that were never recorded.
	r.Workspace.Progress("recording what the patched job downloads")
	options, mode := runner.Options{Tree: tree}, watched
	if untrusted {
		// A model's code never gets the network. So the recording is made on the old code with the new
		// manifests, and goes on past the failure.
		if options.Tree, err = r.first.tree.Changed(ctx, manifests); err != nil {
			return nil, err
		}
		options.KeepGoing, mode = true, unwatched
	}
	recorded, err := r.runLeg(ctx, leg, options, mode)
	patchFailed := !untrusted && !recorded.Green()
	if err != nil || patchFailed {
		return recorded, err
	}
	return r.runOffline(ctx, leg, tree, times)
}

func missedRecording(run *attempt) bool {
	return !run.Green() && slices.ContainsFunc(run.Refused, func(refusal egress.Refusal) bool { return refusal.Reason == egress.NotRecorded })
}

// runOffline runs the job once from nothing. Its repeats start from that run's state after the install.
func (r *repairer) runOffline(ctx context.Context, leg *runner.Leg, tree *worktree.Tree, times int) (*attempt, error) {
	options := runner.Options{Tree: tree, Offline: true}
	first, err := r.runLeg(ctx, leg, options, watched)
	if err != nil || !first.Green() {
		return first, err
	}
	from := r.first.FailedStep()
	if tests := first.firstTestStep(""); tests >= 0 {
		from = min(from, tests)
	}
	repeats := make([]*runner.Result, times-1)
	group, together := safely.NewGroup(ctx, atOnce())
	for i := range repeats {
		group.Go(func() (err error) {
			repeats[i], err = r.Workspace.Resume(together, first.Result, from, options)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(repeats, func(repeat *runner.Result) bool { return !repeat.Green() }) {
		// A failure that comes and goes is nothing to build on.
		return &attempt{Result: &runner.Result{Leg: leg, Reason: "the job passed only in some of its runs"}, tree: tree}, nil
	}
	return first, nil
}

// shrink drops the hunks that the job passes without: halves of the patch first, then smaller parts.
func (r *repairer) shrink(ctx context.Context, chain []candidate, green *attempt, times int) (*attempt, error) {
	if !slices.ContainsFunc(chain, func(c candidate) bool { return !c.exact }) {
		return green, nil
	}
	hunks, err := hunksBetween(ctx, r.first.tree, green.tree)
	// A generated file is right only as a whole.
	if slices.ContainsFunc(chain, func(c candidate) bool { return c.kind == generates }) {
		for i := range hunks {
			hunks[i].whole = true
		}
		hunks = slices.CompactFunc(hunks, func(a, b hunk) bool { return a.Name == b.Name })
	}
	if err != nil || len(hunks) < 2 {
		return green, err
	}
	r.Workspace.Progress(fmt.Sprintf("finding which of the patch's %d parts are needed", len(hunks)))
	smallest, trials, until := green.tree, 0, r.allowance(shrinkShare)
	for size := len(hunks) / 2; size > 0; size /= 2 {
		for at := 0; at < len(hunks) && len(hunks) > size && trials < maxShrinkTrials && time.Now().Before(until); {
			end := min(at+size, len(hunks))
			// A lockfile must go on matching its manifest, also where the job does not look.
			if slices.ContainsFunc(hunks[at:end], func(h hunk) bool {
				isDependency := ecosystem.ListsDependencies(h.Name) || ecosystem.IsVendored(h.Name)
				return isDependency && chain[0].kind == changesDependencies
			}) {
				at = end
				continue
			}
			fewer := slices.Delete(slices.Clone(hunks), at, end)
			tree, err := withHunks(ctx, r.first.tree, fewer)
			if err != nil {
				return nil, err
			}
			run, err := r.trial(ctx, r.first, runner.Options{Tree: tree, Offline: true})
			trials++
			if err != nil {
				return nil, err
			}
			if run.Green() {
				hunks, smallest = fewer, tree
			} else {
				at = end
			}
		}
	}
	if smallest == green.tree {
		return green, nil
	}
	// Half of an honest patch can be a cheat, such as a test that was to move and is only removed.
	if passes, err := r.passesGateWhole(ctx, chain, smallest); !passes || err != nil {
		return green, err
	}
	if run, err := r.runPatched(ctx, r.first.Leg, smallest, isUntrusted(chain), times); err != nil || run.Green() {
		return run, err
	}
	return green, nil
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
