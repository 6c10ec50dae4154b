package harden

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

var errOutOfTime = errors.New("the budget ran out before the fix was verified")

// verify runs the experiments behind each trial on the patched tree, and refuses those that do not hold.
func (h *hardener) verify(ctx context.Context, tree *worktree.Tree, trials []*trial) error {
	files, err := tree.Git().Tree(ctx, tree.Commit)
	if err != nil {
		return err
	}
	defer files.Close()
	repo := pipeline.Load(files)
	var only []record.Experiment
	for _, t := range trials {
		for _, proof := range t.Proofs {
			if proof.Agent != record.SupplyChain {
				only = append(only, anyStep(proof))
			}
		}
	}
	again, timeLeft := &record.Run{}, time.Until(h.deadline)
	if len(only) > 0 && timeLeft > 0 {
		if again, err = h.Repeat(ctx, tree.Commit, only, timeLeft); err != nil {
			return err
		}
	}
	for _, t := range trials {
		switch {
		case timeLeft <= 0:
			t.refusal = errOutOfTime.Error()
		case t.Proofs[0].Agent == record.SupplyChain:
			if err := h.injectAgain(ctx, tree.Commit, t); err != nil {
				return err
			}
		default:
			t.refusal = h.controlProblem(again, t)
			for _, proof := range t.Proofs {
				t.after = append(t.after, t.repeatOf(proof, again, repo))
			}
		}
		t.judge()
	}
	return nil
}

// anyStep widens an experiment whose name quotes a script, which another fix may have changed.
func anyStep(proof record.Experiment) record.Experiment {
	if proof.Kind == "hung-step" {
		proof.ID = ""
	}
	return proof
}

// controlProblem says what is wrong with the control runs of the workflow that a fix changed.
func (h *hardener) controlProblem(again *record.Run, t *trial) string {
	green := func(run *record.Run, id string) bool {
		return slices.ContainsFunc(run.Jobs, func(job record.Job) bool {
			return job.Workflow == t.Proofs[0].Workflow && job.ID == id && job.Conclusion == record.JobSuccess
		})
	}
	for _, job := range again.Jobs {
		if job.Workflow == t.Proofs[0].Workflow && green(h.Attack, job.ID) && !green(again, job.ID) {
			return fmt.Sprintf("with the fix and no fault, the job %s is no longer green: %s", job.ID, job.Reason)
		}
	}
	switch {
	case green(again, t.Finding.Job):
		return ""
	case slices.ContainsFunc(again.Experiments, func(e record.Experiment) bool { return e.OutOfBudget }):
		return errOutOfTime.Error()
	default:
		return "the job had no green control run with the fix"
	}
}

// repeatOf finds what became of an experiment in the attack on the patched tree.
func (t *trial) repeatOf(proof record.Experiment, again *record.Run, repo *pipeline.Repository) record.Experiment {
	for _, e := range again.Experiments {
		sameKindInJob := e.Kind == proof.Kind && e.Workflow == proof.Workflow && e.Job == proof.Job
		standsIn := anyStep(proof).ID == "" && sameKindInJob
		if e.ID == proof.ID || standsIn {
			return e
		}
	}
	proof.Verdict, proof.Reason = record.Inconclusive, "the experiment could not be made again"
	proof.Finding, proof.From, proof.Seconds = "", "", 0
	if job, _ := t.In(repo); proof.Kind == "job-order" {
		producers := t.Producers(job.Workflow)
		notAwaited := func(producer *pipeline.Job) bool { return !slices.Contains(producer.Dependents(), job) }
		if len(producers) > 0 && !slices.ContainsFunc(producers, notAwaited) {
			proof.Verdict, proof.Reason = record.Held, "`needs` now rules that order out, and the job is green in the one that is left"
		}
	}
	return proof
}

func (h *hardener) injectAgain(ctx context.Context, commit string, t *trial) error {
	ctx, cancel := context.WithDeadlineCause(ctx, h.deadline, errOutOfTime)
	defer cancel()
	after, err := h.InjectAgain(ctx, commit, t.Fault)
	t.after = []record.Experiment{after}
	if errors.Is(context.Cause(ctx), errOutOfTime) {
		t.refusal = errOutOfTime.Error()
		return nil
	}
	return err
}

func (t *trial) judge() {
	for _, e := range t.after {
		switch {
		case t.refusal != "":
		case e.Verdict == record.Broke:
			t.refusal, t.final = "the fix is not enough: "+e.Reason, true
		case e.Verdict == record.Inconclusive:
			t.refusal = "the fix could not be verified: " + e.Reason
		}
	}
}
