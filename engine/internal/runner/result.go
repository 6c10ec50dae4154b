package runner

import (
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// Leg is one job with one combination of its matrix, and all that it was given.
type Leg struct {
	Job *pipeline.Job
	// Name is what GitHub shows for it.
	Name string
	// Caller is the job of the top workflow through which it was reached: Job
	// itself, unless that is in a reusable workflow.
	Caller *pipeline.Job
	// Steps are the job's, unless the settings give it a command.
	Steps []*pipeline.Step
	// MayFail is the job's continue-on-error.
	MayFail bool

	contexts *eval.Object
	event    *event
	// otherName is what it would be called if GitHub added its matrix values to a name that has an expression.
	otherName string
	origin    origin
	platform  platform
	start     running.Start
	storage   storage
	// caveats are assumptions under which a failure would prove nothing.
	caveats []string
}

func (l *Leg) github() *eval.Object { return l.contexts.Get("github").(*eval.Object) }

// Result is how one run of a leg ended.
type Result struct {
	Leg        *Leg
	Conclusion record.Conclusion
	Reason     string
	// Cause is set when the sandbox may be why a step failed. The conclusion is then inconclusive.
	Cause Cause
	Notes []string
	// Steps follow Leg.Steps as far as the job got. Post steps come after them.
	Steps []StepResult
	// Fetched are the artifacts and caches that it took.
	Fetched     []Handover
	FaultsFired []egress.Firing
	Refused     []egress.Refusal
	// Borrowed is set when the leg did not run, and this is what [Plan.Instead] gave for it.
	Borrowed bool
	// KeptOut is set for a job that GitHub would have run, and that was not started here.
	KeptOut bool

	outputs *eval.Object
	stored  storage
	// invention describes a made-up value that may be in what the job hands on.
	invention   string
	checkpoints map[int]*checkpoint
	// options are those that it ran with.
	options Options
	// missed are the extras that it turned out to need, and did not have.
	missed extras
}

// Cause is something about the sandbox that may explain a failure, which GitHub would then not have.
type Cause int

// The causes.
const (
	NoCause Cause = iota
	// CauseCap means that the step ran into a cap of the sandbox.
	CauseCap
	// CauseSecret means that it lacked a real secret.
	CauseSecret
	// CauseNetwork means that it was refused a request.
	CauseNetwork
	// CauseProgram means that it lacked a program that GitHub's runners have.
	CauseProgram
	// CauseSetUp means that the job ran with another toolchain, or without
	// something else that it asked for.
	CauseSetUp
	// CauseSlow means that the step outlasted [Options.Patience].
	CauseSlow
)

// StepResult is how one step ended.
type StepResult struct {
	// Step is nil for a post step.
	Step       *pipeline.Step
	Name       string
	Conclusion record.Conclusion
	// Failed is set also where continue-on-error made the conclusion a success.
	Failed   bool
	TimedOut bool
	// Throttled is set when the cap on the processor held it back.
	Throttled bool
	Duration  time.Duration
	// Timeout is the nearest that the workflow sets for it. Zero means none.
	Timeout  time.Duration
	Requests []egress.Request
	// Log has the form of GitHub's raw log.
	Log string
}

// Green reports whether the job ran and passed.
func (r *Result) Green() bool { return r.Conclusion == record.JobSuccess }

// UsedMadeUpValue reports whether the job computed anything from a value that only GitHub knows.
func (r *Result) UsedMadeUpValue() bool { return r.invention != "" }

// SameOutputs reports whether another run of the leg gave later jobs the same outputs.
func (r *Result) SameOutputs(other *Result) bool { return labelOf(r.outputs) == labelOf(other.outputs) }

// FailedStep returns the index of the step that turned the job red, or -1.
func (r *Result) FailedStep() int {
	return slices.IndexFunc(r.Steps, func(s StepResult) bool { return s.Conclusion == record.JobFailure })
}

// Log joins the steps' logs.
func (r *Result) Log() string {
	var log strings.Builder
	for _, step := range r.Steps {
		log.WriteString(step.Log)
	}
	return log.String()
}

// Record converts the result for a run's record.
func (r *Result) Record() record.Job {
	job := record.Job{
		Workflow: r.Leg.Job.Workflow.File.Path, ID: r.Leg.Job.ID, Name: r.Leg.Name, Line: r.Leg.Job.Line, MayFail: r.Leg.MayFail,
		Conclusion: r.Conclusion, Reason: r.Reason, Notes: r.Notes, Log: r.Log(), Needs: r.Leg.Job.Needs, TooSlow: r.Cause == CauseSlow,
	}
	if r.Leg.Job.Uses != nil {
		job.Calls = r.Leg.Job.Uses.Node.Text()
	}
	var total time.Duration
	for _, step := range r.Steps {
		entry := record.Step{Name: step.Name, Conclusion: step.Conclusion, Seconds: record.Seconds(step.Duration)}
		if step.Step != nil {
			entry.Line = step.Step.Line
		}
		job.Steps, total = append(job.Steps, entry), total+step.Duration
	}
	job.Seconds = record.Seconds(total)
	return job
}

// unsupported is something that cannot be run here. Its text says what the user can do.
type unsupported string

func (e unsupported) Error() string { return string(e) }
