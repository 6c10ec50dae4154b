package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

// A frame is the scope of a list of steps: the job's own, or a composite action's.
type frame struct {
	steps  *eval.Object
	failed bool
	origin origin
	// The rest is set only inside an action. env is that of the step that uses it.
	inputs, env *eval.Object
	actionPath  string
	depth       int
}

// An activeStep is what the job's current step, with all that it calls, has done so far.
type activeStep struct {
	index     int
	name      string
	log       *stepLog
	deadline  time.Time
	timedOut  bool
	throttled bool
	// timeout is the nearest one that the workflow sets, if any.
	timeout time.Duration
	cap     sandbox.Cap
	// secrets are the names of the secrets that it was given, and of the variables that held them.
	secrets []string
	// requestsBefore counts the job's requests before it began.
	requestsBefore int
	// scripts are those that it ran, with their expressions filled in.
	scripts string
}

// A call is one step about to run, with its expressions' scope.
type call struct {
	// container, when set, is where the step's program runs.
	container *sandbox.Container
	*jobRun
	frame *frame
	step  *pipeline.Step
	x     *expander
	// stepEnv is the step's own env, over that of the steps around it.
	stepEnv *eval.Object
	with    *eval.Object
	outputs *eval.Object
	// saved is what an action keeps for its post step.
	saved *eval.Object
	// disabledCommand is a workflow command that it printed, and that GitHub fails a step for.
	disabledCommand string
}

var runnerContext = eval.ObjectOf(
	"name", "Pipeproof", "os", "Linux", "arch", running.Arch,
	"temp", running.TempDir, "tool_cache", running.ToolRoot, "environment", "github-hosted", "workspace", running.WorkRoot,
)

func (j *jobRun) expander(ctx context.Context, f *frame, stepEnv *eval.Object) *expander {
	status := "success"
	if j.top.failed {
		status = "failure"
	}
	contexts := j.leg.contexts.With(eval.ObjectOf(
		"env", j.env.With(f.env, stepEnv), "steps", f.steps, "runner", runnerContext,
		"job", eval.ObjectOf("status", status, "services", j.services),
	))
	if f.inputs != nil {
		github := contexts.Get("github").(*eval.Object).With(eval.ObjectOf(
			"action_path", f.actionPath, "action_repository", f.origin.repository, "action_ref", f.origin.ref,
		))
		contexts = contexts.With(eval.ObjectOf("inputs", f.inputs, "github", github))
	}
	read := func(r Read) any {
		// Inside an action these names are its own, and what it was given has been seen.
		isActionsOwn := f.depth > 0 && !strings.HasPrefix(r.Path, "github.")
		if isActionsOwn || strings.HasPrefix(r.Path, "env.") {
			return r.Value
		}
		r.Step = len(j.results)
		return j.options.Hooks.Value(r)
	}
	return &expander{read: read, event: j.leg.event, scope: eval.Scope{
		Contexts:  contexts,
		Status:    eval.Status{Success: !f.failed, Failure: f.failed},
		HashFiles: func(patterns []string) (string, error) { return j.hashFiles(ctx, patterns) },
	}}
}

// runJobStep runs one of the job's own steps and records its result.
func (j *jobRun) runJobStep(ctx context.Context, index int, step *pipeline.Step) error {
	title := pipeline.NewString(step.Pos, step.Title())
	result := StepResult{Step: step, Name: j.mask(j.expander(ctx, &j.top, nil).text(title))}
	return j.track(index, &result, func() (string, error) {
		return j.runStep(ctx, &j.top, step, &result)
	}, func() error {
		if result.Conclusion == record.JobSkipped {
			return nil
		}
		return fromHook(j.options.Hooks.After(ctx, j.Machine, index, &result))
	})
}

func (j *jobRun) runPost(ctx context.Context, p post) error {
	if p.condition != nil && !j.expander(ctx, &j.top, nil).holds(p.condition) {
		return nil
	}
	result := StepResult{Name: "Post " + p.name, Conclusion: record.JobSuccess}
	return j.track(len(j.results), &result, func() (string, error) {
		j.announce()
		j.current.log.line("Post job cleanup.")
		failure, err := j.judge(p.run(ctx, j))
		if failure != "" {
			result.Conclusion, result.Failed, j.top.failed = record.JobFailure, true, true
		}
		return failure, err
	}, func() error { return nil })
}

// track gives a step its log and its share of the job's time, and explains its failure.
func (j *jobRun) track(index int, result *StepResult, run func() (failure string, err error), then func() error) error {
	began, wasGreen := time.Now(), !j.top.failed
	j.current = &activeStep{
		index: index, name: result.Name, log: newStepLog(j.mask), deadline: began.Add(j.timeLeft), timeout: j.timeout,
		requestsBefore: len(j.session.Requests()),
	}
	j.current.log.live = j.options.Output
	failure, err := run()
	result.Requests, result.Throttled, result.Timeout = j.session.Requests()[j.current.requestsBefore:], j.current.throttled, j.current.timeout
	result.Duration, result.Log, result.TimedOut = time.Since(began), j.current.log.String(), j.current.timedOut
	j.timeLeft -= result.Duration
	if err == nil {
		j.noteToolchainWrites(ownOutput(result.Log))
		if wasGreen && j.top.failed {
			j.noteSystemCause(result)
			j.noteMissedTools(ownOutput(result.Log))
			j.noteProxyInTheWay(result)
			j.failure = j.diagnose(result, failure)
		} else if wasGreen {
			j.noteMissedDownload(result)
		}
		err = then()
	} else if _, byHook := errors.AsType[hookError](err); !byHook {
		result.Conclusion, err = record.JobInconclusive, fmt.Errorf("step \"%s\" could not run: %w", result.Name, err)
	}
	j.results = append(j.results, *result)
	return err
}

// announce says that the current step starts.
func (j *jobRun) announce() {
	if j.options.StepStarts != nil {
		j.options.StepStarts(j.current.name)
	}
}

// runStep runs a step in its frame if its condition holds. It returns why the
// step failed, if it did. An error means that the job cannot go on.
func (j *jobRun) runStep(ctx context.Context, f *frame, step *pipeline.Step, result *StepResult) (failure string, err error) {
	c := &call{jobRun: j, frame: f, step: step, outputs: &eval.Object{}, saved: &eval.Object{}}
	x := j.expander(ctx, f, nil)
	c.stepEnv = f.env.With(x.texts(step.Env))
	c.x = j.expander(ctx, f, c.stepEnv)
	conditionHolds := c.x.holds(step.If)
	jobTimedOut := j.timeLeft <= 0 && j.top.failed
	isDue := conditionHolds && !jobTimedOut
	// A condition that cannot be computed fails the step.
	if !isDue && c.x.err == nil {
		result.Conclusion = record.JobSkipped
		c.show("skipped", "skipped")
		return "", nil
	}
	if reason := leftOut(step); reason != "" {
		j.note("step \"%s\" was left out, as %s", step.Title(), reason)
		result.Conclusion = record.JobSkipped
		c.show("success", "success")
		return "", nil
	}
	if err = cmp.Or(x.err, c.x.err); err == nil {
		err = c.execute(ctx)
	}
	if failure, err = j.judge(err); err != nil {
		return "", err
	}
	if used := slices.Concat(x.inventions, c.x.inventions); len(used) > 0 && !onlyPrints(step.Run.Text()) {
		j.noteInventions(used)
	}
	result.Conclusion, result.Failed = record.JobSuccess, failure != ""
	c.settle(result)
	return failure, nil
}

// settle decides whether a step that has ended fails its frame.
func (c *call) settle(result *StepResult) {
	if !result.Failed {
		c.show("success", "success")
		return
	}
	isTolerated := c.x.flag(c.step.ContinueOnError) || c.options.KeepGoing
	isOutOfTime := !time.Now().Before(c.current.deadline)
	if isTolerated && !isOutOfTime {
		c.show("failure", "success")
		return
	}
	result.Conclusion, c.frame.failed = record.JobFailure, true
	c.show("failure", "failure")
}

// show puts a step in the steps context.
func (c *call) show(outcome, conclusion string) {
	if c.step.ID != "" {
		c.frame.steps.Set(c.step.ID, eval.ObjectOf("outputs", c.outputs, "outcome", outcome, "conclusion", conclusion))
	}
}

// judge tells a step's own failure, which it logs, from an error that ends the job.
func (j *jobRun) judge(err error) (failure string, fatal error) {
	failed, ok := errors.AsType[running.Failure](err)
	if !ok {
		return "", err
	}
	j.current.log.line("##[error]" + string(failed))
	return string(failed), nil
}

func (c *call) execute(ctx context.Context) error {
	if c.timeLeft <= 0 {
		c.current.timedOut = true
		return running.Failure("The job has timed out.")
	}
	if c.frame.depth == 0 {
		c.announce()
		if err := c.options.Hooks.Before(ctx, c.Machine, c.current.index); err != nil {
			return hookError{err}
		}
	}
	if limit := minutes(c.x.value(c.step.TimeoutMinutes)); limit > 0 && time.Until(c.current.deadline) > limit {
		defer func(outer time.Time) { c.current.deadline = outer }(c.current.deadline)
		c.current.deadline, c.current.timeout = time.Now().Add(limit), limit
	}
	if c.step.Uses == nil {
		return c.runScript(ctx)
	}
	if c.step.Background {
		c.Caveat(fmt.Sprintf("the action %s ran to its end before the next step, and not in the background", c.step.Uses.Node.Text()))
	}
	c.with = c.x.texts(c.step.With)
	if c.x.err != nil {
		return c.x.err
	}
	c.current.log.header(c.step.Uses.Node.Text(), section("with", c.with), section("env", c.env.With(c.stepEnv)))
	if action, ok := builtin.For(c.step.Uses); ok {
		return action.Run(ctx, c)
	}
	return c.runAction(ctx)
}

func minutes(value any) time.Duration {
	if n := eval.Number(value); n > 0 && n < 1e6 {
		return time.Duration(n * float64(time.Minute))
	}
	return 0
}

func section(title string, values *eval.Object) string {
	var text strings.Builder
	for name, value := range values.All {
		fmt.Fprintf(&text, "\n  %s: %s", name, eval.Text(value))
	}
	if text.Len() == 0 {
		return ""
	}
	return title + ":" + text.String()
}
