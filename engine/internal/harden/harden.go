// Package harden writes the mechanical fixes for proved findings. It keeps a
// fix only if the experiment that proved the finding passes with the fix in place.
package harden

import (
	"errors"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Fault is a proved finding, placed so that it is found again after other fixes have moved its line.
type Fault struct {
	Finding record.Finding
	// Proofs are the experiments that proved it.
	Proofs []record.Experiment

	// seconds is how long the job took with no fault.
	seconds float64
	// fromEnd counts the job's steps from the finding's to the last, since fixes add
	// steps only at the top. It is 0 for a finding on the job as a whole.
	fromEnd int
	// scriptLine is the finding's line less that of its step's script.
	scriptLine int
}

// Change is one edit towards mending a fault. The zero value means that none is left to make.
type Change struct {
	Fix *record.Fix
	// Summary is a phrase such as "added `needs: build`".
	Summary string
}

// A site is where a fault stands after the edits so far.
type site struct {
	*Fault
	job *pipeline.Job
	// step may be nil.
	step    *pipeline.Step
	audited []record.Finding
}

// A fixer returns the zero Change when it has nothing, or nothing more, to do.
type fixer func(site) (Change, error)

var fixers = map[string][]fixer{
	"masked-exit-code":   {failWithPipe, dropFallback, failOnListing, dropContinueOnError},
	"ignored-lockfile":   {holdToLockfile},
	"template-injection": {moveToEnv},
	"missing-timeout":    {onGitHub(addTimeout)},
	"missing-needs":      {onGitHub(awaitProducer)},
	"unsound-gate":       {onGitHub(awaitUnguarded), runAlways, checkResults},
}

// ErrNoFix means that mending a fault takes someone who knows the project.
var ErrNoFix = errors.New("there is no mechanical fix for it in the workflow")

var errLayout = errors.New("the YAML here is shared through an anchor, or laid out in a way that cannot be edited safely")

// Place finds one of an attack's proved findings in a repository.
func Place(repo *pipeline.Repository, attack *record.Run, f record.Finding) (*Fault, error) {
	fault := &Fault{Finding: f}
	for _, e := range attack.Experiments {
		if e.Finding == f.Fingerprint && e.Verdict == record.Broke {
			fault.Proofs = append(fault.Proofs, e)
		}
	}
	for _, job := range attack.Jobs {
		if job.ID == f.Job {
			fault.seconds = max(fault.seconds, job.Seconds)
		}
	}
	job, _ := fault.In(repo)
	switch {
	case fixers[f.Rule] == nil:
		return nil, ErrNoFix
	case len(fault.Proofs) == 0:
		return nil, errors.New("the attack's record lacks the experiment that proved it")
	case job == nil:
		return nil, errors.New("it does not stand in a job of a workflow")
	case !strings.Contains(f.Source, record.Redacted) && !strings.HasPrefix(job.File.Line(f.Line), strings.TrimSuffix(f.Source, "…")):
		return nil, errors.New("its line has changed since the attack")
	case job.Node.Anchored:
		return nil, errLayout
	}
	for i, step := range job.Steps {
		if holds(step, f) {
			fault.fromEnd = len(job.Steps) - i
			if step.Run != nil {
				fault.scriptLine = f.Line - step.Run.Line
			}
		}
	}
	return fault, nil
}

// holds reports whether a finding's line is one of a step's.
func holds(step *pipeline.Step, f record.Finding) bool {
	last := 0
	step.Node.Walk(func(n *pipeline.Node) { last = max(last, n.PosAt(len(strings.TrimSpace(n.Value))-1).Line) })
	return step.File.Path == f.File && step.Line <= f.Line && f.Line <= last
}

// In returns the fault's job and step. Either may be nil.
func (f *Fault) In(repo *pipeline.Repository) (*pipeline.Job, *pipeline.Step) {
	for _, workflow := range repo.Workflows {
		job := workflow.Job(f.Finding.Job)
		if job == nil || job.File.Path != f.Finding.File {
			continue
		}
		if f.fromEnd == 0 || f.fromEnd > len(job.Steps) {
			return job, nil
		}
		return job, job.Steps[len(job.Steps)-f.fromEnd]
	}
	return nil, nil
}

// Next returns the next edit to the finding's file, given the repository and its
// audit as they are after the edits so far. An error says why it cannot be mended.
func (f *Fault) Next(repo *pipeline.Repository, audited []record.Finding) (Change, error) {
	s := site{Fault: f, audited: audited}
	s.job, s.step = f.In(repo)
	if s.job == nil || s.job.Err != nil {
		return Change{}, errors.New("the job cannot be read with the fix in it")
	}
	for _, next := range fixers[f.Finding.Rule] {
		if change, err := next(s); err != nil || change.Fix != nil {
			return change, err
		}
	}
	return Change{}, nil
}

// firstOf takes the first of some alternative edits that the file's layout allows.
func firstOf(summary string, alternatives ...edit.Edit) (Change, error) {
	for _, e := range alternatives {
		if fix := edit.Fix(e); fix != nil {
			return Change{fix, summary}, nil
		}
	}
	return Change{}, errLayout
}

// suspected are the audit's findings of the same rule in the same step.
func (s site) suspected() []record.Finding {
	return slices.DeleteFunc(slices.Clone(s.audited), func(f record.Finding) bool {
		return s.step == nil || f.Rule != s.Finding.Rule || !holds(s.step, f)
	})
}
