package harden

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
)

// A timeout is generous, since only one leg of the job was timed, and on another machine.
const (
	leastTimeoutMinutes = 30
	timeoutFactor       = 5
	githubsLimitMinutes = 360
)

// onGitHub keeps a fixer that writes GitHub's keys away from other pipelines.
func onGitHub(fix fixer) fixer {
	return func(s site) (Change, error) {
		if s.job.Workflow.Platform != pipeline.GitHub || s.job.Uses != nil {
			return Change{}, ErrNoFix
		}
		return fix(s)
	}
}

func (s site) addKey(entry string) (Change, error) {
	job := s.job.Node
	return firstOf("added `"+entry+"`", edit.AddAfter(job, job.Entry("runs-on"), entry), edit.AddBefore(job, job.Entry("steps").Key, entry))
}

func addTimeout(s site) (Change, error) {
	if s.job.TimeoutMinutes != nil {
		return Change{}, nil
	}
	minutes := min(max(leastTimeoutMinutes, timeoutFactor*int(math.Ceil(s.seconds/60))), githubsLimitMinutes)
	return s.addKey(fmt.Sprintf("timeout-minutes: %d", minutes))
}

// awaitProducer makes a job wait for those whose work it takes.
func awaitProducer(s site) (Change, error) { return s.await(s.Producers(s.job.Workflow)) }

// Producers are the jobs that the experiments made the finding's job overtake.
func (f *Fault) Producers(workflow *pipeline.Workflow) (jobs []*pipeline.Job) {
	for _, job := range workflow.Jobs {
		for _, proof := range f.Proofs {
			if strings.Contains(proof.Fault, "`"+job.ID+"`") {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs
}

// awaitUnguarded makes a gate wait for the jobs whose failure went unnoticed.
func awaitUnguarded(s site) (Change, error) {
	var failed []*pipeline.Job
	for _, proof := range s.Proofs {
		job := s.job.Workflow.Job(proof.Job)
		if job == nil || job == s.job {
			return Change{}, errors.New("no required job of its workflow could wait for it; require it in the branch's rules")
		}
		failed = append(failed, job)
	}
	return s.await(failed)
}

func (s site) await(jobs []*pipeline.Job) (Change, error) {
	i := slices.IndexFunc(jobs, func(job *pipeline.Job) bool { return !slices.Contains(job.Dependents(), s.job) })
	if i < 0 {
		return Change{}, nil
	}
	id, needs := jobs[i].ID, s.job.Node.Get("needs")
	summary := fmt.Sprintf("added `%s` to `needs`", id)
	switch {
	case slices.Contains(s.job.Dependents(), jobs[i]):
		return Change{}, fmt.Errorf("`%s` waits for `%s`, so they cannot also go the other way round", id, s.job.ID)
	case needs == nil:
		return s.addKey("needs: " + id)
	case needs.IsScalar() && needs.Style == pipeline.Plain:
		return firstOf(summary, edit.ReplaceValue(needs, "["+id+", "+needs.Value+"]"))
	default:
		return firstOf(summary, edit.Prepend(needs, id))
	}
}

var afterFailure = lazy.Regexp(`^(\$\{\{)?\s*(always\(\)|!\s*cancelled\(\))\s*(\}\})?\s*$`)

func runAlways(s site) (Change, error) {
	switch {
	case afterFailure().MatchString(s.job.If.Text()):
		return Change{}, nil
	case s.job.If != nil:
		return Change{}, errors.New("the job has a condition of its own, which `always()` would override")
	case slices.ContainsFunc(s.job.Needs, s.mayBeSkipped):
		return Change{}, errors.New("a job that it needs has a condition, so it is not known whether it should run when that one is skipped")
	}
	return s.addKey("if: always()")
}

// mayBeSkipped reports whether a job can be skipped on purpose, by its own condition or by that of one before it.
func (s site) mayBeSkipped(id string) bool {
	need := s.job.Workflow.Job(id)
	return slices.ContainsFunc(s.job.Workflow.Jobs, func(job *pipeline.Job) bool {
		isConditional := job.If != nil && !afterFailure().MatchString(job.If.Text())
		leadsToNeed := job == need || slices.Contains(job.Dependents(), need)
		return isConditional && leadsToNeed
	})
}

const gateStepName = "Fail unless the needed jobs succeeded"

// checkResults comes first in the job, so that no other step runs after a failure that used to skip it.
func checkResults(s site) (Change, error) {
	if slices.ContainsFunc(s.job.Steps, func(step *pipeline.Step) bool { return step.Name.Text() == gateStepName }) {
		return Change{}, nil
	}
	var failed []string
	for _, id := range s.job.Needs {
		if s.mayBeSkipped(id) {
			failed = append(failed, fmt.Sprintf("needs.%s.result == 'failure' || needs.%[1]s.result == 'cancelled'", id))
		} else {
			failed = append(failed, fmt.Sprintf("needs.%s.result != 'success'", id))
		}
	}
	condition, steps := strings.Join(failed, " || "), s.job.Node.Get("steps")
	return firstOf("added a step that checks the results of `needs`",
		edit.Prepend(steps, "name: "+gateStepName, "if: "+condition, "run: exit 1"),
		edit.Prepend(steps, fmt.Sprintf("{name: %s, if: %q, run: exit 1}", gateStepName, condition)))
}
