package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	log       *stepLog
	deadline  time.Time
	timedOut  bool
	throttled bool
	// timeout is the nearest one that the workflow sets, if any.
	timeout time.Duration
	cap     sandbox.Cap
	// secrets are the names of the secrets that it was given, and of the variables that held them.
	secrets []string
}

// A call is one step about to run, with its expressions' scope.
type call struct {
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
		if f.depth > 0 && !strings.HasPrefix(r.Path, "github.") || strings.HasPrefix(r.Path, "env.") {
			return r.Value
		}
		r.Step = len(j.results)
		return j.options.Hooks.Value(r)
	}
	return &expander{read: read, scope: eval.Scope{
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
	began, wasGreen, refusedBefore, requestsBefore := time.Now(), !j.top.failed, len(j.session.Refused()), len(j.session.Requests())
	j.current = &activeStep{index: index, log: newStepLog(j.mask), deadline: began.Add(j.timeLeft), timeout: j.timeout}
	failure, err := run()
	result.Requests, result.Throttled, result.Timeout = j.session.Requests()[requestsBefore:], j.current.throttled, j.current.timeout
	result.Duration, result.Log, result.TimedOut = time.Since(began), j.current.log.String(), j.current.timedOut
	j.timeLeft -= result.Duration
	if err == nil {
		if wasGreen && j.top.failed {
			j.failure = j.diagnose(result, failure, j.session.Refused()[refusedBefore:])
		}
		err = then()
	} else if _, byHook := errors.AsType[hookError](err); !byHook {
		result.Conclusion, err = record.JobInconclusive, fmt.Errorf("step %q could not run: %w", result.Name, err)
	}
	j.results = append(j.results, *result)
	return err
}

// runStep runs a step in its frame if its condition holds. It returns why the
// step failed, if it did. An error means that the job cannot go on.
func (j *jobRun) runStep(ctx context.Context, f *frame, step *pipeline.Step, result *StepResult) (failure string, err error) {
	c := &call{jobRun: j, frame: f, step: step, outputs: &eval.Object{}, saved: &eval.Object{}}
	x := j.expander(ctx, f, nil)
	c.stepEnv = f.env.With(x.texts(step.Env))
	c.x = j.expander(ctx, f, c.stepEnv)
	outcome := "success"
	if holds := c.x.holds(step.If); c.x.err == nil && (!holds || j.timeLeft <= 0 && j.top.failed) {
		outcome, result.Conclusion = "skipped", record.JobSkipped
	} else if reason := leftOut(step); reason != "" {
		j.note("step %q was left out, as %s", step.Title(), reason)
		result.Conclusion = record.JobSkipped
	} else {
		if err = cmp.Or(x.err, c.x.err); err == nil {
			err = c.execute(ctx)
		}
		if failure, err = j.judge(err); err != nil {
			return "", err
		}
		result.Conclusion, result.Failed = record.JobSuccess, failure != ""
	}
	conclusion := outcome
	if result.Failed {
		if outcome = "failure"; !c.x.flag(step.ContinueOnError) && !j.options.KeepGoing || !time.Now().Before(j.current.deadline) {
			conclusion, result.Conclusion, f.failed = outcome, record.JobFailure, true
		}
	}
	if step.ID != "" {
		f.steps.Set(step.ID, eval.ObjectOf("outputs", c.outputs, "outcome", outcome, "conclusion", conclusion))
	}
	return failure, nil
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
	if c.with = c.x.texts(c.step.With); c.x.err != nil {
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
