package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Plan says which of a workflow's jobs to run, and how.
type Plan struct {
	// Job is a job's id, or the name that GitHub shows for one leg. The jobs
	// that it needs run too. Empty means every job.
	Job string
	// OneLeg runs one leg of each matrix: one that can run and must pass, with a usual version.
	OneLeg bool
	// UsualLegFirst runs a matrix's legs in the order in which OneLeg prefers them. Instead implies it.
	UsualLegFirst bool
	// SkipUnusedNeeds takes a needed job to have passed, unless its outputs or artifacts are used.
	SkipUnusedNeeds bool
	// Event, when set, is the one that starts the workflow.
	Event string
	// Branch, when set, is the one that a push is for.
	Branch string
	// Instead, when set, may give the result of a run that stands for a leg's own.
	Instead func(context.Context, *Leg) (*Result, error)
	// Given, when set, may settle a job of the top workflow without running it.
	Given func(*pipeline.Job) *Given
	// Options, when set, is asked how to run each leg.
	Options func(*Leg) Options
	// Done, when set, is told each result as it comes, and may stop the rest.
	Done func(*Result) (stop bool)
	// Quiet keeps the results out of the progress messages.
	Quiet bool
}

// Given is how a job is taken to have ended.
type Given struct {
	// Results are those of an earlier run of it, whose outputs and artifacts stand.
	Results []*Result
	// As, when set, is failure or cancelled, and replaces how they ended.
	As string
}

// A schedule is one run of one workflow, or of one call of a reusable one.
type schedule struct {
	*Workspace
	plan     Plan
	workflow *pipeline.Workflow
	contexts *eval.Object
	event    *event
	origin   origin
	// caller is the leg that called this workflow, if any.
	caller  *Leg
	depth   int
	storage storage

	needs   map[*pipeline.Job]need
	results []*Result
}

// RunWorkflow runs jobs one after another, in an order that `needs` allows.
func (w *Workspace) RunWorkflow(ctx context.Context, workflow *pipeline.Workflow, plan Plan) ([]*Result, error) {
	s := &schedule{Workspace: w, plan: plan, workflow: workflow, storage: storage{}}
	s.contexts, s.event = w.topContexts(workflow, plan)
	if err := s.run(ctx); !errors.Is(err, errStopped) {
		return s.results, err
	}
	return s.results, nil
}

var errStopped = errors.New("stopped by the plan")

// report adds a result to the run's.
func (s *schedule) report(result *Result) error {
	s.results = append(s.results, result)
	if !result.Borrowed && !s.plan.Quiet {
		s.Progress(fmt.Sprintf("%s: %s", result.Leg.Name, result.Conclusion))
	}
	if s.plan.Done != nil && s.plan.Done(result) {
		return errStopped
	}
	return nil
}

func (s *schedule) run(ctx context.Context) error {
	s.needs = map[*pipeline.Job]need{}
	// Where `needs` leaves it open, a job that downloads artifacts goes last, as it must on a day when it passes.
	jobs := slices.SortedStableFunc(slices.Values(s.workflow.Jobs), func(a, b *pipeline.Job) int {
		return downloads(a) - downloads(b)
	})
	for _, job := range jobs {
		if s.plan.Job == "" || s.selects(job) {
			if err := s.visit(ctx, job, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func downloads(job *pipeline.Job) int {
	if slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool {
		return usesOneOf(step.Uses, []string{"actions/download-artifact", "actions/cache/restore"})
	}) {
		return 1
	}
	return 0
}

// visit runs a job after those that it needs. waiting are the jobs that led here.
func (s *schedule) visit(ctx context.Context, job *pipeline.Job, waiting []*pipeline.Job) error {
	if _, done := s.needs[job]; done {
		return nil
	}
	for _, id := range job.Needs {
		needed := s.workflow.Job(id)
		if needed == nil || needed == job || slices.Contains(waiting, needed) {
			return s.passOver(job, record.JobInconclusive, fmt.Sprintf("it needs %q, which is no job or waits for this one; mend `needs`", id))
		}
		if s.plan.SkipUnusedNeeds && !s.feeds(needed, cmp.Or(append(waiting, job)...)) && !s.feeds(needed, job) {
			continue
		}
		if err := s.visit(ctx, needed, append(waiting, job)); err != nil {
			return err
		}
	}
	return s.runJob(ctx, job)
}

func (s *schedule) runJob(ctx context.Context, job *pipeline.Job) error {
	if s.plan.Given != nil && s.caller == nil {
		if given := s.plan.Given(job); given != nil {
			s.settle(job, given.Results, given.As)
			return nil
		}
	}
	x := s.expanderFor(job)
	skipped := s.skipReason(job, x)
	conclusion, reason := s.refusal(job)
	// That a job lacks its inputs does not matter if it is skipped anyway.
	refusalMatters := skipped == "" || conclusion == record.JobSkipped || job.Err != nil
	if reason != "" && refusalMatters {
		err := s.passOver(job, conclusion, reason)
		// GitHub would have run it, so the jobs after it must not see it as skipped.
		if skipped == "" {
			s.needs[job] = need{result: "success", assumed: true, nothingRan: true}
			s.results[len(s.results)-1].KeptOut = true
		}
		return err
	} else if skipped != "" {
		return s.passOver(job, record.JobSkipped, skipped)
	}
	legs, err := s.legsOf(job, x)
	if err != nil {
		return s.passOver(job, record.JobInconclusive, err.Error())
	}
	var results []*Result
	for _, leg := range s.chooseLegs(legs) {
		// Legs run side by side on GitHub, so none counts on another's cache. They do share the names of artifacts.
		for _, sibling := range results {
			leg.storage.add(sibling.stored, running.Artifact)
		}
		result, err := s.runLeg(ctx, leg)
		if err == nil {
			err = s.report(result)
		}
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	s.settle(job, results, "")
	someStoodIn := len(legs) > 1 && slices.ContainsFunc(results, func(r *Result) bool { return r.Borrowed })
	if summary := s.needs[job]; len(results) < len(legs) || someStoodIn {
		summary.assumed = true
		s.needs[job] = summary
	}
	return nil
}

// settle shows a finished job to later ones.
func (s *schedule) settle(job *pipeline.Job, results []*Result, as string) {
	for _, result := range results {
		maps.Copy(s.storage, result.stored)
	}
	summary := summarise(slices.DeleteFunc(slices.Clone(results), func(r *Result) bool { return r.Leg.Job != job }))
	if len(results) == 0 {
		summary.result = "success"
	}
	summary.result = cmp.Or(as, summary.result)
	s.needs[job] = summary
}

// refusal gives the reason, if any, that a job must not or cannot be started.
func (s *schedule) refusal(job *pipeline.Job) (record.Conclusion, string) {
	if job.Err != nil {
		return record.JobInconclusive, "it could not be read: " + job.Err.Error()
	}
	settings := s.settingsFor(job)
	if settings.Skip {
		return record.JobSkipped, "the settings keep it out of the sandbox"
	}
	if what := publishes(job); what != "" && settings.Command == "" {
		return record.JobSkipped, "publishing and deploy jobs never run, and it " + what
	}
	for _, id := range job.Needs {
		if needed := s.workflow.Job(id); s.needs[needed].nothingRan && s.takesFrom(job, needed) {
			return record.JobInconclusive, fmt.Sprintf("it uses outputs or artifacts, and %s, which it needs, could not run", id)
		}
	}
	return record.JobInconclusive, ""
}

func (s *schedule) skipReason(job *pipeline.Job, x *expander) string {
	switch start := s.platformOf(job).Start(job, nil, x.scope.Status); {
	case start.SkipReason != "":
		return start.SkipReason
	case start.Regardless, x.holds(job.If), x.err != nil:
		return ""
	case job.If == nil:
		return "a job that it needs did not succeed"
	default:
		return fmt.Sprintf("its condition, %s, is false", strings.Join(strings.Fields(job.If.Text()), " "))
	}
}

func (s *schedule) runLeg(ctx context.Context, leg *Leg) (*Result, error) {
	if leg.Job.Uses != nil {
		return s.call(ctx, leg)
	}
	if s.plan.Instead != nil {
		if other, err := s.plan.Instead(ctx, leg); err != nil {
			return nil, err
		} else if other != nil {
			borrowed := *other
			borrowed.Leg, borrowed.Borrowed = leg, true
			return &borrowed, nil
		}
	}
	mayLearn := s.isFirstRun(leg)
	for starts := 1; ; starts++ {
		var options Options
		if s.plan.Options != nil {
			options = s.plan.Options(leg)
		}
		result, err := s.Run(ctx, leg, options)
		if err != nil || !mayLearn || starts == maxStarts || !s.learnFrom(result) {
			return result, err
		}
		s.Progress(leg.Name + ": starting again, with " + strings.Join(s.learnedAbout(leg).names(), ", "))
	}
}

// maxStarts bounds how often a job starts, each time with an extra that the last start lacked.
const maxStarts = 5

// passOver settles a job without running it.
func (s *schedule) passOver(job *pipeline.Job, conclusion record.Conclusion, reason string) error {
	name := job.ID
	if !job.Name.HasExpr() {
		name = cmp.Or(job.Name.Text(), name)
	}
	result := &Result{Leg: s.newLeg(job, name), Conclusion: conclusion, Reason: reason}
	s.settle(job, []*Result{result}, "")
	return s.report(result)
}
