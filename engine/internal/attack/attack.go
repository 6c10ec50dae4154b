// Package attack injects faults into a running pipeline to see whether it does
// the right thing: go red for a defect, and survive a hiccup.
//
// A finding needs a green control run, proof that the fault fired, and the same
// result on a repeat. Anything less is inconclusive. Each agent has a file of its
// own, and plans its experiments from what the control runs showed.
package attack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Campaign is an attack on some of a project's jobs.
type Campaign struct {
	Workspace *runner.Workspace
	// Workflows check changes. Others are run only to prove an injection.
	Workflows, Others []*pipeline.Workflow
	// Job, Agents, Kinds and Only limit the attack. Empty means all.
	Job    string
	Agents []record.Agent
	Kinds  []string
	Only   []record.Experiment
	Seed   uint64
	Budget time.Duration
	// History is the repository's earlier attacks, oldest first.
	History []*record.Run
	// Base, when set, is the attack on the commit that this one changes.
	Base *record.Run
	// CountBase, when set, is for a proof whose Base has only its commit. It is called if the base's tests turn out to matter.
	CountBase func(context.Context) (*record.Run, error)
	// Ignored says whether a comment hides a rule at a place.
	Ignored func(rule string, at pipeline.Pos) bool
}

// A campaign is a Campaign under way.
type campaign struct {
	Campaign
	run      *record.Run
	baseline *baseline.Baseline
	// targets are the green controls.
	targets []*target
	// change is nil without a base.
	change *change
	// text reads the project's files, and edits says what the change did to its tests.
	text  func(name string) string
	edits func() pairedTests
	// proving is set when only the change's own tests and lines are judged.
	proving bool
	fitness map[string]record.Fitness
	// hidesFailures is set once a job is proved to hide a failure, as it did not on the base.
	hidesFailures atomic.Bool
}

var agents = map[record.Agent]func(*campaign) []experiment{
	record.SupplyChain: supplyChain,
	record.FalseGreen:  falseGreen,
	record.Timing:      eachTarget(timing),
	record.Env:         eachTarget(env),
	record.Reorder:     eachTarget(reorder),
	record.Network:     eachTarget(network),
	record.Dependency:  eachTarget(dependency),
}

func eachTarget(plan func(*target) []experiment) func(*campaign) []experiment {
	return func(c *campaign) (experiments []experiment) {
		for i, t := range c.targets {
			// One leg of a job is enough for all but the search for hidden failures.
			if !slices.ContainsFunc(c.targets[:i], func(earlier *target) bool { return baseline.SameJob(earlier.Leg, t.Leg) }) {
				experiments = append(experiments, plan(t)...)
			}
		}
		return experiments
	}
}

// Agents lists the agents that can be asked for.
func Agents() []record.Agent { return slices.Sorted(maps.Keys(agents)) }

// Kinds lists the kinds of fault that can be asked for.
func Kinds() []string {
	var names []string
	for _, k := range allKinds() {
		names = append(names, k.name)
	}
	return names
}

func allKinds() []*kind {
	all := []*kind{
		injection, failingExit, failingTest, compileError, formatViolation, emptyRun, unrunTests, silencedTests, brokenSource, failedJob,
		slowStart, squeezedCPU, hungStep, otherZone, otherDate, slowBackend, failingBackend,
		jobOrder, missingArtifact, missingCache, staleCache, reversedTests, shuffledTests,
		lowestVersions, highestVersions, withdrawnVersion, staleLockfile,
	}
	for _, s := range spoilers {
		all = append(all, s.kind)
	}
	for _, h := range hiccups {
		all = append(all, h.kind)
	}
	return all
}

var errBudget = errors.New("the budget ran out")

// maxWorkers bounds the sandboxes of one campaign, since each may use several cores.
const maxWorkers = 4

// Run adds jobs, experiments and proved findings to an audit's run, and scores it.
func (c Campaign) Run(ctx context.Context, run *record.Run) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Budget, errBudget)
	defer cancel()
	active := newCampaign(c, run)
	if err := active.openChange(ctx); err != nil {
		return err
	}
	defer active.change.close()
	if err := active.runControls(ctx, time.Duration(float64(c.Budget)*controlShare)); err != nil {
		return err
	}
	plan := active.plan()
	outcomes, err := active.conductAll(ctx, plan)
	if err != nil {
		return err
	}
	active.weigh(plan, outcomes)
	var tried []experiment
	for i, o := range outcomes {
		if active.enter(plan[i], o) && o.entry.From == "" {
			tried = append(tried, plan[i])
		}
	}
	active.sortResults()
	run.Score = record.ScoreOf(run.Findings, run.Experiments)
	return active.runShadows(ctx, tried)
}

func (c *campaign) sortResults() {
	record.SortFindings(c.run.Findings)
	slices.SortStableFunc(c.run.Experiments, func(a, b record.Experiment) int {
		return cmp.Or(cmp.Compare(a.Workflow, b.Workflow), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Fault, b.Fault))
	})
}

func (c *campaign) wants(agent record.Agent) bool {
	if len(c.Only) > 0 {
		return slices.ContainsFunc(c.Only, func(e record.Experiment) bool { return e.Agent == agent })
	}
	hasWantedKind := len(c.Kinds) == 0 || slices.ContainsFunc(allKinds(), func(k *kind) bool { return k.agent == agent && slices.Contains(c.Kinds, k.name) })
	return hasWantedKind && (len(c.Agents) == 0 || slices.Contains(c.Agents, agent))
}

// wantsKind reports whether any experiment of a kind may be planned.
func (c *campaign) wantsKind(k *kind) bool {
	wantsAll := len(c.Kinds)+len(c.Only) == 0
	return c.wants(k.agent) && (wantsAll || c.namesKind(k))
}

// namesKind reports whether the request asks for a kind by its name.
func (c *campaign) namesKind(k *kind) bool {
	return slices.Contains(c.Kinds, k.name) || slices.ContainsFunc(c.Only, func(e record.Experiment) bool { return e.Kind == k.name })
}

// plan puts first what a maintainer would act on: hidden failures, and last a hang or a download that
// is not retried. In between go what the audit suspects, then the fittest kinds, then the quickest.
func (c *campaign) plan() []experiment {
	var plan []experiment
	for _, agent := range Agents() {
		if c.wants(agent) {
			plan = append(plan, agents[agent](c)...)
		}
	}
	seen := map[string]bool{}
	plan = slices.DeleteFunc(plan, func(e experiment) bool {
		repeated := seen[e.id()]
		seen[e.id()] = true
		return repeated || !c.asksFor(e)
	})
	for i := range plan {
		plan[i].variant = c.variantOf(plan[i])
	}
	slices.SortStableFunc(plan, func(a, b experiment) int {
		return cmp.Or(c.priority(b)-c.priority(a), cmp.Compare(a.cost, b.cost))
	})
	return plan
}

func (c *campaign) asksFor(e experiment) bool {
	byName := len(c.Only) == 0 || slices.ContainsFunc(c.Only, e.askedBy)
	byKind := len(c.Kinds) == 0 || slices.Contains(c.Kinds, e.kind.name)
	return byName && byKind
}

func (c *campaign) priority(e experiment) int {
	priority := record.UntriedFitness
	if f, tried := c.fitness[e.kind.name]; tried {
		priority = f.Value
	}
	switch {
	case e.againstBase:
		priority += 400
	case e.kind.agent == record.FalseGreen:
		priority += 200
	case record.IsNuisance(e.kind.rule):
		priority -= 200
	}
	if slices.ContainsFunc(c.run.Findings, func(f record.Finding) bool { return f.Rule == e.kind.rule && f.Job == e.job.ID }) {
		priority += 50
	}
	return priority
}

func (c *campaign) conductAll(ctx context.Context, plan []experiment) ([]outcome, error) {
	outcomes, progress := make([]outcome, len(plan)), c.progress(len(plan))
	// One more than the cores, since delays, hangs and squeezes mostly wait.
	group, ctx := safely.NewGroup(ctx, min(runtime.GOMAXPROCS(0)+1, maxWorkers))
	for i, e := range plan {
		group.Go(func() (err error) {
			if kept, retired := c.lastVerdict(e); retired {
				outcomes[i] = kept
			} else {
				outcomes[i], err = e.conduct(ctx)
			}
			if e.hidesFailure(outcomes[i]) && (c.Base == nil || !brokeIn(c.Base, outcomes[i].entry)) {
				c.hidesFailures.Store(true)
			}
			progress(outcomes[i])
			return err
		})
	}
	return outcomes, group.Wait()
}

// sample keeps at most n items, in their order, by the seed.
func sample[T any](c *campaign, items []T, n int) []T {
	order := rand.New(rand.NewPCG(c.Seed, uint64(len(items)))).Perm(len(items))
	var kept []T
	for i, item := range items {
		if order[i] < n {
			kept = append(kept, item)
		}
	}
	return kept
}

// filter returns a new slice of the items that are wanted.
func filter[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}
